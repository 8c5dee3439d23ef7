"""Averages samples over fixed intervals. No I/O; times are seconds of uptime."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

MAX_HOLD_SECONDS = 3.0  # Caps the weight of the last sample before a gap.


class IntervalMean(NamedTuple):
    start: float
    interval: int
    values: dict[str, float]


class Averager:
    """Time-weighted mean, because the sensor's packet rate rises with the concentration.

    Intervals end at multiples of `interval` in Unix time, which is uptime + `offset`.
    """

    def __init__(self, interval: int, uptime: float, offset: float) -> None:
        self._interval = interval
        self.interval_end = self._compute_interval_end(uptime, offset)
        self._last_values: Mapping[str, float] = {}
        self._last_uptime = uptime
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def add_sample(self, values: Mapping[str, float], uptime: float) -> None:
        """Add `values` at `uptime`. Call `close_interval` first, with the same `uptime`."""
        if hold_seconds := min(uptime - self._last_uptime, MAX_HOLD_SECONDS):
            for name, value in self._last_values.items():
                self._sums[name] += value * hold_seconds
                self._seconds[name] += hold_seconds
        self._last_values, self._last_uptime = values, uptime

    def close_interval(self, uptime: float, offset: float) -> IntervalMean | None:
        """Return the mean of the interval if it has ended by `uptime` and has a sample."""
        if uptime < self.interval_end:
            return None
        self.add_sample({}, self.interval_end)
        values = {name: total / self._seconds[name] for name, total in self._sums.items()}
        mean = IntervalMean(self.interval_end - self._interval, self._interval, values)
        self._sums.clear()
        self._seconds.clear()
        # After a change of `offset`, one interval is up to 50% longer or shorter, so that no
        # timestamp is repeated or skipped.
        self.interval_end = self._compute_interval_end(
            max(uptime, self.interval_end + self._interval / 2), offset
        )
        return mean if values else None

    def _compute_interval_end(self, uptime: float, offset: float) -> float:
        return ((uptime + offset) // self._interval + 1) * self._interval - offset
