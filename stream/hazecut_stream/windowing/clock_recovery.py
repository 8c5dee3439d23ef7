"""Undo the effects of a hub clock that ran ahead and was set back.

A clock that is earlier than the last closed hour is either behind now, or was ahead before. The
stored readings decide: if time really passed beyond the clock, readings follow it directly.
"""

import logging
import time
from collections.abc import Mapping

import polars as pl

from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import HOUR, format_iso
from hazecut_core.model.wire import MAX_AHEAD_SECONDS
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import READING
from hazecut_stream.clock import ArrivalStamp, ForwardStep, HubClock
from hazecut_stream.state import HubState
from hazecut_stream.windowing.revision import add_readings
from hazecut_stream.windowing.site_windows import SiteWindows

log = logging.getLogger(__name__)

_ADJACENT_SECONDS = 3 * HOUR  # Long enough to hold a reading of an hourly device.
_RECHECK_SECONDS = 1.0


class ClockRecovery:
    def __init__(
        self,
        store: Store,
        state: HubState,
        clock: HubClock,
        windows_by_site: Mapping[str, SiteWindows],
    ) -> None:
        self._store, self._state, self._clock = store, state, clock
        self._windows_by_site = windows_by_site
        self._next_check_at = 0.0
        self._proven_range = (0.0, 0.0)  # Times at which the clock is known to be behind.

    def reopen_early_hours(self) -> bool:
        """Reopen the hours that closed early. Return True while some site is still to reopen."""
        clock = self._clock
        now = clock.detect_step()
        step = clock.forward_step
        if step and not step.start - MAX_AHEAD_SECONDS <= now < step.end - MAX_AHEAD_SECONDS:
            step = None
        if not (step or clock.is_behind(now)) or not self._has_run_ahead(now, step):
            return False
        until = clock.get_due_time()
        for windows in self._windows_by_site.values():
            if windows.closed_until > until and not windows.try_reopen(until):
                return True
        while step and step.stamps:
            self._correct_stamp(step.stamps[0], now)
            step.stamps.popleft()
        log.warning(
            "the hub's clock ran ahead and was set back: reopened from %s", format_iso(until)
        )
        clock.record_recovery(until)
        return False

    def _has_run_ahead(self, now: float, step: ForwardStep | None) -> bool:
        first, last = self._proven_range
        if first <= now < last or time.monotonic() < self._next_check_at:
            return False
        start = now + MAX_AHEAD_SECONDS
        skipped_until = step.end - MAX_AHEAD_SECONDS if step else self._clock.closed_until
        if self._has_readings(start, min(skipped_until, now + _ADJACENT_SECONDS)):
            self._proven_range = (now, max(skipped_until, self._clock.closed_until))
            return False
        # Without a step seen by this process, a clock that is years behind must not pass.
        if step or (
            skipped_until - now > HOUR and self._has_readings(now - _ADJACENT_SECONDS, start)
        ):
            return True
        self._next_check_at = time.monotonic() + _RECHECK_SECONDS
        return False

    def _has_readings(self, start: float, end: float) -> bool:
        first_times = (
            self._store.get_first_time(READING, site, start) for site in self._windows_by_site
        )
        return any(first is not None and first < end for first in first_times)

    def _correct_stamp(self, stamp: ArrivalStamp, now: float) -> None:
        """Write the reading at its true time before deleting it, so a crash loses nothing."""
        period, tags = (stamp.time, stamp.time + 0.001), {"node": stamp.node}
        rows = self._store.read(READING, stamp.site, *period, tags=tags)
        true_time = now - (time.monotonic() - stamp.monotonic_time)
        rows = rows.with_columns(time=pl.lit(true_time)).with_columns(to_datetime())
        add_readings(self._store, self._state, stamp.site, rows.rename({"node": "sensor"}))
        self._store.delete_rows(READING, stamp.site, *period, tags=tags)
