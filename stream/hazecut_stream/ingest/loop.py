"""Move messages from the sources to the writer, and acknowledge each after its write.

Between construction and `close`, nothing here calls the store or waits on a lock that is held
across a store call.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import polars as pl

from hazecut_stream.clock import HubClock
from hazecut_stream.ingest.buffer import MessageBuffer
from hazecut_stream.ingest.clock_monitor import ClockMonitor
from hazecut_stream.ingest.confirmations import ConfirmationTracker
from hazecut_stream.ingest.nodes import PendingMessage
from hazecut_stream.ingest.receiver import MessageReceiver
from hazecut_stream.ingest.registry import NodeRegistry
from hazecut_stream.ingest.timestamps import Timestamper
from hazecut_stream.ingest.writer import BatchWriter, WriteResult, build_reading_table
from hazecut_stream.sources.message import Source

_WRITE_POLL_SECONDS = 0.002
_DRAIN_TIMEOUT_SECONDS = 2


@dataclass
class _DrainRequest:
    done: threading.Event = field(default_factory=threading.Event)
    message_count: int | None = None  # `enqueued_count` when the loop saw the request.


class IngestLoop:
    def __init__(
        self,
        sources: Sequence[Source],
        registry: NodeRegistry,
        clock: HubClock,
        writer: BatchWriter,
        confirmations: ConfirmationTracker,
        on_readings: Callable[[pl.DataFrame], None],
    ) -> None:
        """`on_readings` gets timed readings once stored, and also before if the writer stalls."""
        self._sources, self._registry, self._clock = sources, registry, clock
        self._writer, self._confirmations, self._on_readings = writer, confirmations, on_readings
        timestamper = Timestamper(clock)
        self._buffer = MessageBuffer()
        self._receiver = MessageReceiver(registry, clock, timestamper, self._buffer)
        self._clock_monitor = ClockMonitor(clock, registry, timestamper)
        self._drain_request: _DrainRequest | None = None
        self._written_count, self._poll_often_until = 0, 0.0
        self._was_stalled = self._is_closed = False

    @property
    def clock_problem(self) -> str:
        return self._clock_monitor.problem

    @property
    def problem(self) -> str:
        problems = [source.problem for source in self._sources]
        return "; ".join(filter(None, [*problems, self._writer.problem])) or self.clock_problem

    def connect(self) -> None:
        """Connect every source, or none of them and raise `UnavailableError`."""
        with ExitStack() as stack:
            for source in self._sources:
                source.connect()
                stack.callback(source.close)
            stack.pop_all()

    def has_backpressure(self) -> bool:
        """Return whether readings are queued for the store. Thread-safe."""
        return self._buffer.should_flush(is_receiving=False) or self._writer.is_writing

    def wait_for_writes(self) -> bool:
        """Block another thread until what has arrived is written, or for 2 seconds at most.

        Return False if the writer is stalled or the loop is closed.
        """
        self._drain_request = request = _DrainRequest()
        if not self._is_closed:
            request.done.wait(_DRAIN_TIMEOUT_SECONDS)
        return not (self._is_closed or self._writer.is_stalled)

    def poll_once(self, timeout: float) -> None:
        """Run one iteration, waiting up to `timeout` seconds for work."""
        buffer, writer, drain_request = self._buffer, self._writer, self._drain_request
        is_busy = self.has_backpressure() and not writer.is_backing_off
        first_source, *other_sources = self._sources
        if time.monotonic() < self._poll_often_until:
            timeout = min(timeout, _WRITE_POLL_SECONDS)
        messages = first_source.poll(0 if is_busy else timeout, is_paused=buffer.is_full)
        for source in other_sources:
            if other_messages := source.poll(0, is_paused=buffer.is_full):
                messages += other_messages
                # Only the first source can end the wait, and this one's senders await their acks.
                self._poll_often_until = time.monotonic() + 1
        with self._registry.lock:
            arrivals = self._receiver.receive_messages(messages)
            if clock_state := self._clock_monitor.detect_correction():
                writer.request_release(clock_state)
        # With the next batch complete, the sources need not be polled again soon.
        wait_seconds = timeout if buffer.should_flush(is_receiving=True) else _WRITE_POLL_SECONDS
        result = writer.await_result(0 if messages else min(timeout, wait_seconds))
        if buffer.should_flush(is_receiving=bool(messages)) or not writer.is_idle:
            self._start_write()
        self._finalize_write(result)
        self._report_unwritten(arrivals)
        if drain_request and not drain_request.done.is_set():
            self._advance_drain(drain_request)

    def close(self) -> None:
        """Write what has arrived, starting no write after 2 seconds, and close the sources."""
        self._is_closed = True
        if request := self._drain_request:
            request.done.set()
        deadline = time.monotonic() + _DRAIN_TIMEOUT_SECONDS
        self._start_write()
        while self._writer.is_writing:
            self._finalize_write(self._writer.await_result(None))
            if time.monotonic() < deadline:
                self._start_write()
        self._confirmations.send_all()
        for source in self._sources:
            source.close()

    def _advance_drain(self, request: _DrainRequest) -> None:
        if request.message_count is None:
            request.message_count = self._buffer.enqueued_count
            self._buffer.request_flush()
        if self._written_count >= request.message_count and not self._writer.is_releasing:
            request.done.set()

    def _report_unwritten(self, arrivals: list[PendingMessage]) -> None:
        """A full disk or a store that hangs must not hide high readings from the alert rules."""
        is_stalled = self._writer.is_stalled
        if is_stalled and not self._was_stalled:
            arrivals = [*self._writer.batch, *self._buffer.list_messages()]
        self._was_stalled = is_stalled
        if is_stalled and arrivals:
            self._on_readings(build_reading_table(arrivals))

    def _start_write(self) -> None:
        if self._buffer or not self._writer.is_idle:
            self._writer.start_write(self._buffer.dequeue_batch)

    def _finalize_write(self, result: WriteResult | None) -> None:
        if result is None:
            return
        self._written_count += len(result.messages)
        with self._registry.lock:
            self._acknowledge_messages(result)
            self._registry.record_held(result.held, result.released)
            if len(result.rows):
                self._registry.record_stored_readings(result.rows)
        if len(result.rows):
            self._on_readings(result.rows)

    def _acknowledge_messages(self, result: WriteResult) -> None:
        for message in result.messages:
            decoded = message.decoded
            stored, refused = [*decoded.rows, *decoded.undated], decoded.refused
            if message.held:
                stored += [reading.row for reading in message.held]
            if result.rejected and (lost := [row for row in stored if id(row) in result.rejected]):
                stored = [row for row in stored if id(row) not in result.rejected]
                refused += tuple(lost)
                reasons = ["refused by the store"] * len(lost)
                self._registry.record_rejections(message.node, reasons, self._clock.now())
            message.ack(bool(stored) or decoded.is_event)
            self._confirmations.record_write_result(message, stored, refused)
