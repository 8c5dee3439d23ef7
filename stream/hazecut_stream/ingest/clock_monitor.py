"""Watch the hub's clock for corrections, after which held readings may be released."""

import time

from hazecut_core.model.wire import MAX_AHEAD_SECONDS
from hazecut_stream.clock import HubClock
from hazecut_stream.ingest.clock_check import describe_clock_problem
from hazecut_stream.ingest.held import ClockState
from hazecut_stream.ingest.registry import NodeRegistry
from hazecut_stream.ingest.timestamps import Timestamper

_MIN_RELEASE_INTERVAL_SECONDS = 5
_CHECK_INTERVAL_SECONDS = 1


class ClockMonitor:
    def __init__(self, clock: HubClock, registry: NodeRegistry, timestamper: Timestamper) -> None:
        self._clock, self._registry, self._timestamper = clock, registry, timestamper
        self._was_behind = True  # The clock may have been corrected while the hub was stopped.
        self._last_step = clock.forward_step
        self._last_now = self._next_release_at = self._next_check_at = 0.0
        self.problem = ""  # Set while the nodes' times suggest that the hub's is behind.

    def detect_correction(self) -> ClockState | None:
        """Return the clock's state if it may have been corrected since the last call."""
        clock, now, uptime = self._clock, self._clock.detect_step(), time.monotonic()
        if uptime >= self._next_check_at:
            self._next_check_at = uptime + _CHECK_INTERVAL_SECONDS
            self.problem = describe_clock_problem(self._registry.list_all_nodes(), now)
        if clock.is_behind(now):
            self._was_behind = True
            return None
        if self._was_behind or now < self._last_now - MAX_AHEAD_SECONDS:
            self._registry.discard_future_times(now)
        step = clock.forward_step
        has_agreed = self._timestamper.has_clock_agreed and uptime >= self._next_release_at
        is_corrected = self._was_behind or step is not self._last_step or has_agreed
        self._was_behind, self._last_step, self._last_now = False, step, now
        if not is_corrected:
            return None
        self._timestamper.has_clock_agreed &= not has_agreed
        self._next_release_at = uptime + _MIN_RELEASE_INTERVAL_SECONDS * has_agreed
        return ClockState(now, uptime, clock.closed_until)
