"""Queue decoded messages until their write, and batch them round-robin across nodes."""

import time
from collections import deque

from hazecut_stream.ingest.nodes import Node, PendingMessage

_MAX_PENDING_READINGS = 50_000
_MAX_BATCH_READINGS = 10_000
# Half of the broker's in-flight window, so that one batch arrives while another is written.
_MAX_BATCH_MESSAGES = 2_500
# Batch writes: one costs as much as hundreds of readings. A stock Mosquitto sends at most 20
# messages before an ack, so a larger minimum would stall it.
_MIN_BATCH_SIZE = 20
_LINGER_SECONDS = 0.2
_IDLE_FLUSH_SECONDS = 0.015


class MessageBuffer:
    def __init__(self) -> None:
        self._ready_nodes: deque[Node] = deque()
        self._pending_count = 0  # In readings.
        self._flush_at = self._last_arrival = 0.0
        self.enqueued_count = 0  # Messages since the start.

    def __bool__(self) -> bool:
        return bool(self._ready_nodes)

    @property
    def is_full(self) -> bool:
        return self._pending_count >= _MAX_PENDING_READINGS

    def should_flush(self, *, is_receiving: bool) -> bool:
        """Return whether a batch is due. While `is_receiving`, it grows to its maximum first."""
        if self._pending_count >= (_MAX_BATCH_MESSAGES if is_receiving else _MIN_BATCH_SIZE):
            return True
        deadline = min(self._flush_at, self._last_arrival + _IDLE_FLUSH_SECONDS)
        return self._pending_count > 0 and time.monotonic() >= deadline

    def request_flush(self) -> None:
        """Make the queued messages due now."""
        self._flush_at = 0.0

    def enqueue_message(self, message: PendingMessage, monotonic_time: float) -> None:
        """Append `message`, which arrived at `monotonic_time`, to its node's queue."""
        self._last_arrival = monotonic_time
        if not self._pending_count:
            self._flush_at = monotonic_time + _LINGER_SECONDS
        node = message.node
        if not node.pending:
            self._ready_nodes.append(node)
        node.pending.append(message)
        self._pending_count += message.weight
        self.enqueued_count += 1

    def list_messages(self) -> list[PendingMessage]:
        """List the queued messages without removing them."""
        return [message for node in self._ready_nodes for message in node.pending]

    def dequeue_batch(self) -> list[PendingMessage]:
        """Take one message from each node in turn, so that a backlog delays no other node."""
        batch: list[PendingMessage] = []
        weight = 0
        while (
            self._ready_nodes and weight < _MAX_BATCH_READINGS and len(batch) < _MAX_BATCH_MESSAGES
        ):
            node = self._ready_nodes.popleft()
            batch.append(node.pending.popleft())
            weight += batch[-1].weight
            if node.pending:
                self._ready_nodes.append(node)
        self._pending_count -= weight
        return batch
