"""The thread that closes each site's hour on time, and reports the hours that replays change."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial

from hazecut_core.analysis.records import Analysis
from hazecut_core.model.time import HOUR, format_iso
from hazecut_stream.clock import HubClock
from hazecut_stream.windowing.clock_recovery import ClockRecovery
from hazecut_stream.windowing.site_windows import SiteWindows
from hazecut_stream.windowing.write_gate import WriteGate
from hazecut_stream.worker import Worker

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
# After a start, so that the broker's queue and the nodes' spools arrive before overdue hours close.
_CATCH_UP_SECONDS = 3


class WindowScheduler(Worker):
    """Reports every site's closed hour first, and runs the slower saves afterwards."""

    def __init__(
        self,
        windows_by_site: Mapping[str, SiteWindows],
        clock: HubClock,
        recovery: ClockRecovery,
        gate: WriteGate,
        wait_for_writes: Callable[[], bool],
        on_hours: Callable[[SiteWindows, Analysis], None],
    ) -> None:
        """`wait_for_writes` returns False while readings cannot be stored.

        `on_hours` gets each closed hour, and a site's last day at the start and after a replay.
        """
        super().__init__("closing", _POLL_SECONDS)
        self._all_windows, self._clock = list(windows_by_site.values()), clock
        self._recovery, self._gate = recovery, gate
        self._wait_for_writes, self._on_hours = wait_for_writes, on_hours
        self._reported_replay_counts: dict[SiteWindows, int] = {}
        is_overdue = bool(self._list_overdue(clock.get_due_time()))
        self._start_at = time.monotonic() + _CATCH_UP_SECONDS * is_overdue
        clock.closed_until = max(windows.closed_until for windows in self._all_windows)
        self.problem = ""

    def run_step(self) -> bool:
        can_close = self._check_clock() and time.monotonic() >= self._start_at
        if can_close and (self._close_due_hours() or self._save_next() or self._prefetch_next()):
            return True
        return self._report_next_replay()

    def flush(self) -> None:
        for windows in self._all_windows:
            windows.try_save()
        self._check_clock()  # For the last heartbeat.

    def _check_clock(self) -> bool:
        """Update `problem`, and return whether the clock is fit for closing hours."""
        if self._recovery.reopen_early_hours():
            return False
        problem = ""
        if self._clock.is_behind(self._clock.now()):
            problem = (
                "this hub's clock is behind its last closed hour, which ended at "
                f"{format_iso(self._clock.closed_until)}, so it closes no hours and gives nodes no "
                "time: set the clock. If it is right, stop the hub and run `hazecut rebuild`"
            )
            if not self.problem:
                log.warning("%s", problem)
        self.problem = problem
        return not problem

    def _list_overdue(self, due_time: int) -> list[SiteWindows]:
        return [windows for windows in self._all_windows if windows.closed_until < due_time]

    def _close_due_hours(self) -> bool:
        clock, due_time = self._clock, self._clock.get_due_time()
        overdue = self._list_overdue(due_time)
        if not overdue or not self._wait_for_writes():
            return False
        has_closed = False
        with self._gate.lock:
            if clock.get_due_time() < due_time:  # The clock was set back during the wait.
                return False
            for windows in overdue:
                if windows.close_hour(due_time, partial(self._on_hours, windows)):
                    clock.closed_until = max(clock.closed_until, windows.closed_until)
                    has_closed = True
        return has_closed

    def _save_next(self) -> bool:
        return any(not windows.is_saved and windows.try_save() for windows in self._all_windows)

    def _prefetch_next(self) -> bool:
        # Halfway through the grace period, nearly all of the hour's readings are stored.
        latest_start = self._clock.now() - self._clock.grace_seconds / 2 - HOUR
        for windows in self._all_windows:
            if windows.closed_until <= latest_start and not windows.is_prefetched:
                windows.prefetch_means()
                return True
        return False

    def _report_next_replay(self) -> bool:
        for windows in self._all_windows:
            replay_count = windows.replay_count
            if windows.is_saved and replay_count != self._reported_replay_counts.get(windows):
                self._on_hours(windows, windows.read_last_day())
                self._reported_replay_counts[windows] = replay_count
                return True
        return False
