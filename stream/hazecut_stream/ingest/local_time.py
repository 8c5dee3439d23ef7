"""Decide whether a time with no UTC offset is the present or part of a backlog.

A device's skew is its local time, read as UTC, minus the arrival time. A live device has a constant
skew, which equals its zone's offset if its clock is right. A backlog's skew keeps changing.
"""

from enum import Enum, auto

from hazecut_core.model.time import HOUR

_FRACTIONAL_ZONE_HOURS = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
_ZONE_OFFSETS = [hours * HOUR for hours in (*range(-11, 15), *_FRACTIONAL_ZONE_HOURS)]
_SKEW_TOLERANCE_SECONDS = 120
_MIN_PACE_SECONDS = 4
_PACE_JITTER_SECONDS = 1.5
_PACE_JITTER_RATIO = 0.1
_MAX_SERIES_GAP_SECONDS = 2 * HOUR


class TimeMatch(Enum):
    PACE = auto()  # The present, as are the earlier readings of this constant-skew run.
    OFFSET = auto()  # The present, unless the next readings reveal a backlog.
    BACKLOG = auto()  # Not the present, and an earlier `OFFSET` was a coincidence.
    UNKNOWN = auto()


class LocalTimeTracker:
    """The state of one node."""

    def __init__(self) -> None:
        self.run_length = 0  # Readings since the skew last changed.
        self._run_skew = self._run_start = 0.0
        self._offset: float | None = None
        self._has_kept_pace = False
        self._last_local_time: float | None = None

    def classify_time(self, local_time: float, arrival_time: float) -> TimeMatch:
        """Both times are Unix seconds, with `local_time` read as if it were UTC."""
        skew, previous_time = local_time - arrival_time, self._last_local_time
        self._last_local_time = local_time
        if self._extend_run(skew, arrival_time):
            self._offset, self._has_kept_pace = skew, True
            return TimeMatch.PACE
        if self._offset is not None and abs(skew - self._offset) <= _SKEW_TOLERANCE_SECONDS:
            return TimeMatch.OFFSET
        # A series of past readings passes through every zone's offset in turn.
        if previous_time is not None and abs(local_time - previous_time) <= _MAX_SERIES_GAP_SECONDS:
            if self._has_kept_pace:
                return TimeMatch.UNKNOWN
            self._offset = None
            return TimeMatch.BACKLOG
        nearest = min(_ZONE_OFFSETS, key=lambda offset: abs(skew - offset))
        if self._offset is None and abs(skew - nearest) <= _SKEW_TOLERANCE_SECONDS:
            self._offset = nearest
            return TimeMatch.OFFSET
        return TimeMatch.UNKNOWN

    def _extend_run(self, skew: float, arrival_time: float) -> bool:
        """Return whether the device's clock has kept pace with arrivals for long enough."""
        elapsed = arrival_time - self._run_start
        tolerance = min(
            _PACE_JITTER_SECONDS + _PACE_JITTER_RATIO * elapsed, _SKEW_TOLERANCE_SECONDS
        )
        if self.run_length and abs(skew - self._run_skew) <= tolerance:
            self.run_length += 1
            return elapsed >= _MIN_PACE_SECONDS
        self.run_length, self._run_skew, self._run_start = 1, skew, arrival_time
        return False
