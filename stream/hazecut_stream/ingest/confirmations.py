"""Confirmations: report to each node its stored sequence numbers and the hub's time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec

from hazecut_core.model import wire
from hazecut_stream.clock import HubClock
from hazecut_stream.decoders.rows import SEQ, SPOOL, Row, is_spooled
from hazecut_stream.ingest.nodes import Node, PendingMessage


@dataclass(slots=True)
class _PendingConfirmation:
    spool: str
    stored: list[int] = field(default_factory=list)
    refused: list[int] = field(default_factory=list)


class ConfirmationTracker:
    def __init__(
        self, publish: Callable[[str, bytes], None], clock: HubClock, restores: list[wire.Restore]
    ) -> None:
        self._publish, self._clock, self._restores = publish, clock, restores
        self._pending: dict[Node, _PendingConfirmation] = {}

    def record_write_result(
        self, message: PendingMessage, stored: Sequence[Row], refused: Sequence[Row]
    ) -> None:
        """Record the `stored` and `refused` rows of `message`, and confirm them if that is due."""
        node = message.node
        pending = self._pending.get(node)
        for row in stored:
            spool, seq = row[SPOOL], row[SEQ]
            if spool is not None and seq is not None:
                if pending is None or pending.spool != spool:
                    pending = self._select_spool(node, spool)
                pending.stored.append(seq)
        for row in refused:
            if is_spooled(row):
                pending = self._select_spool(node, row[SPOOL])
                pending.refused.append(row[SEQ])
        is_due = pending and (
            len(stored) > 1 or len(pending.stored) + len(pending.refused) >= wire.CONFIRM_EVERY
        )
        if is_due or message.ask is not None:
            self._send_confirmation(node, message.ask)

    def send_all(self) -> None:
        """Send every pending confirmation."""
        for node in list(self._pending):
            self._send_confirmation(node, None)

    def _select_spool(self, node: Node, spool: str) -> _PendingConfirmation:
        """Return the pending confirmation for `spool`, after sending that of any other spool."""
        pending = self._pending.get(node)
        if pending is None or pending.spool != spool:
            if pending is not None:
                self._send_confirmation(node, None)
            pending = self._pending[node] = _PendingConfirmation(spool)
        return pending

    def _send_confirmation(self, node: Node, ask: str | None) -> None:
        now = self._clock.now()
        confirmation: wire.Confirmation = {"v": wire.VERSION, "at": now}
        if pending := self._pending.pop(node, None):
            confirmation["spool"] = pending.spool
            confirmation["stored"] = wire.to_ranges(pending.stored)
            confirmation["refused"] = wire.to_ranges(pending.refused)
        if ask is not None:
            confirmation["ask"] = ask
            confirmation["restores"] = self._restores
            if not self._clock.is_behind(now):
                confirmation["time"] = now
        topic = wire.build_node_topic(node.site, node.name, "confirm")
        self._publish(topic, msgspec.json.encode(confirmation))
