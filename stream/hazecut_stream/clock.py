"""The hub's clock: which hours are due, and how the clock has stepped."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from hazecut_core.model.time import HOUR, Clock, truncate_to_hour
from hazecut_core.model.wire import MAX_AHEAD_SECONDS

_MAX_RECORDED_STAMPS = 100_000
_RECORDING_SECONDS = HOUR  # A step that lasts longer is most likely a correction.


class ArrivalStamp(NamedTuple):
    site: str
    node: str
    time: float
    monotonic_time: float


@dataclass
class ForwardStep:
    """The clock jumped from `start` to `end`, in Unix seconds."""

    start: float
    end: float
    # The readings stamped on arrival since then. Their times are wrong if the step was.
    stamps: deque[ArrivalStamp] = field(default_factory=lambda: deque(maxlen=_MAX_RECORDED_STAMPS))


@dataclass
class HubClock:
    """Thread-safe. Only the window scheduler changes `closed_until`."""

    now: Clock
    grace_seconds: float
    closed_until: int = 0  # The furthest of any site.
    forward_step: ForwardStep | None = None  # The latest.
    _last_sample: tuple[float, float] | None = None  # Unix seconds and monotonic seconds.
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def get_due_time(self) -> int:
        """Return the end of the last hour that should be closed by now, in Unix seconds."""
        return truncate_to_hour(self.now() - self.grace_seconds)

    def is_behind(self, now: float) -> bool:
        """Return whether `now`, in Unix seconds, is before the end of a closed hour."""
        return now < self.closed_until

    def detect_step(self) -> float:
        """Compare the clock with the monotonic clock, and return its time in Unix seconds."""
        with self._lock:
            now, monotonic_time = self.now(), time.monotonic()
            if self._last_sample:
                expected_time = self._last_sample[0] + monotonic_time - self._last_sample[1]
                if now - expected_time > MAX_AHEAD_SECONDS:
                    self.forward_step = ForwardStep(expected_time, now)
            self._last_sample = now, monotonic_time
        return now

    def record_recovery(self, closed_until: int) -> None:
        """Record that the step was undone, and the hours from `closed_until` on were reopened."""
        with self._lock:
            self.closed_until, self.forward_step = min(self.closed_until, closed_until), None

    def record_arrival_stamp(self, site: str, node: str, stamp: float) -> None:
        """Record that a reading of `node` was given the time `stamp` from this clock."""
        self.detect_step()
        step = self.forward_step
        if step and step.end - MAX_AHEAD_SECONDS <= stamp < step.end + _RECORDING_SECONDS:
            step.stamps.append(ArrivalStamp(site, node, stamp, time.monotonic()))
