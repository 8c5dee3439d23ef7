"""Estimate how often a node reports, so that an outage is not mistaken for its interval."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from hazecut_core.model.wire import MAX_INTERVAL_SECONDS
from hazecut_stream.decoders.rows import TIME, Row

_WINDOW_SIZE = 7
_MIN_GAP_SECONDS = 5  # Messages closer together than this belong to one report.
_MAX_JITTER_RATIO = 1.1


class IntervalEstimator:
    __slots__ = ("_gaps", "_spacing", "last_time")

    def __init__(self) -> None:
        self.last_time = 0.0
        self._gaps: deque[float] = deque(maxlen=_WINDOW_SIZE)  # Between messages.
        self._spacing = 0.0  # Between the readings inside a message.

    @property
    def has_full_window(self) -> bool:
        return len(self._gaps) == _WINDOW_SIZE

    def add_message(self, newest_time: float, rows: Sequence[Row] = ()) -> None:
        """Record a message whose newest reading is at `newest_time`, in Unix seconds."""
        gap = newest_time - self.last_time
        if gap < _MIN_GAP_SECONDS:
            return
        if self.last_time:
            self._gaps.append(gap)
        self.last_time = newest_time
        if len(rows) > 1 and len(self._gaps) < 2:
            times = sorted(row[TIME] for row in rows)[-_WINDOW_SIZE:]
            self._spacing = median_low(later - earlier for earlier, later in pairwise(times))

    def estimate_interval(self, stated_interval: float) -> float:
        """Return seconds, or 0 if unknown. `stated_interval` serves until there are two gaps."""
        if len(self._gaps) >= 2:
            return min(median_low(self._gaps), MAX_INTERVAL_SECONDS)
        # A single gap may be an outage, so it is the weakest evidence.
        gap = max(self._gaps, default=0)
        gap = gap if gap <= MAX_INTERVAL_SECONDS * _MAX_JITTER_RATIO else 0
        return min(stated_interval or self._spacing or gap, MAX_INTERVAL_SECONDS)
