"""Maps uptime to Unix time. No I/O; all values are in seconds.

A Pi boots with a stale but plausible system clock. The node therefore uses uptime, which is
monotonic, plus an offset from NTP or from the hub. NTP has priority while it is synchronized.
"""

from typing import Literal, NamedTuple

from hazecut_core.model.wire import EARLIEST_TIME

ClockSource = Literal["unset", "ntp", "hub"]

MAX_ROUND_TRIP_SECONDS = 10.0


class ClockSample(NamedTuple):
    uptime: float
    system_time: float
    is_synchronized: bool


class NodeClock:
    """Unix time is uptime + `offset`, unless `source` is "unset"."""

    def __init__(self, source: ClockSource = "unset", offset: float = 0.0) -> None:
        self.source = source
        self.offset = offset
        self._is_synchronized = False

    def sync_to_system_time(self, sample: ClockSample) -> None:
        """Take the offset from `sample` if NTP has synchronized the system clock."""
        self._is_synchronized = sample.is_synchronized
        if sample.is_synchronized:
            self.source, self.offset = "ntp", sample.system_time - sample.uptime

    def sync_to_hub_time(self, hub_time: float, uptime: float, round_trip: float) -> None:
        """Apply `hub_time`, which the hub read within the `round_trip` that ended at `uptime`."""
        if self._is_synchronized or round_trip > MAX_ROUND_TRIP_SECONDS or hub_time < EARLIEST_TIME:
            return
        min_offset = hub_time - uptime
        # Clamp to the reply's error bounds, so that a slow reply cannot degrade a precise offset.
        self.offset = min(max(self.offset, min_offset), min_offset + round_trip)
        self.source = "hub"
