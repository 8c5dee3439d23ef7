"""Turn a station's running rain total into the precipitation of each reading's period."""

from hazecut_core.model.wire import MAX_INTERVAL_SECONDS

_MAX_GAP_SECONDS = 1.1 * MAX_INTERVAL_SECONDS


class RainCounter:
    __slots__ = ("_time", "_total")

    def __init__(self) -> None:
        self._time = self._total = 0.0

    def compute_precipitation(self, total: float, time: float) -> float | None:
        """Return the mm since the previous `total` (mm), or None if the period is unknown.

        `time` is Unix seconds. A total that falls by over half has been reset.
        """
        gap, previous = time - self._time, self._total
        if -_MAX_GAP_SECONDS <= gap < 0:  # Repeated or out of order.
            return None
        if gap == 0 and total == previous:
            return None
        self._time, self._total = time, total
        if total == 0:
            return 0.0
        if abs(gap) > _MAX_GAP_SECONDS:
            return None
        if total >= previous:
            return round(total - previous, 4)
        return total if total < previous / 2 else None
