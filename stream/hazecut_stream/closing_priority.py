"""Pause background threads while hours close, since all threads share one interpreter lock."""

import time
from collections.abc import Callable

from hazecut_stream.clock import HubClock

_MAX_PAUSE_SECONDS = 3  # For each hour. Closing can take longer, as in an outage of the store.


class ClosingPriority:
    def __init__(self, clock: HubClock, get_closed_until: Callable[[], int]) -> None:
        """`get_closed_until` returns the Unix time up to which every site's hours are closed."""
        self._clock, self._get_closed_until = clock, get_closed_until
        self._pause = clock.get_due_time(), 0.0  # The due time, and the pause's monotonic deadline.

    def should_pause(self) -> bool:
        """Return whether an hour has just become due, and is still open in a site. Thread-safe."""
        due_time = self._clock.get_due_time()
        if due_time != self._pause[0]:
            self._pause = due_time, time.monotonic() + _MAX_PAUSE_SECONDS
        return time.monotonic() < self._pause[1] and self._get_closed_until() < due_time
