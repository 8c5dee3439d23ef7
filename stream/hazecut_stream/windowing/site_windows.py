"""One site's hourly windows: closing the next one, replaying dirty ranges, and reopening.

One thread closes and another replays. A replay takes the site's lock only for its last hours, and
closing skips a locked site, so neither blocks the other for long.
"""

import hashlib
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import NamedTuple

import msgspec
import polars as pl

from hazecut_core.analysis import pipeline
from hazecut_core.analysis.calibration.collocation import has_reference
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.records import Analysis
from hazecut_core.config.settings import Site
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.series import delete_frames_from, read_analysis, write_analysis
from hazecut_core.storage.queries.weather import read_weather
from hazecut_core.storage.tables import SENSOR_HOUR
from hazecut_stream.state import ALL_TIME, DirtyRange, HubState, Progress
from hazecut_stream.windowing.replay import Replay
from hazecut_stream.windowing.sensor_hours import delete_reproducible_means, recompute_means

_MAX_SENSOR_LOOKUPS = 20


class _ClosedHour(NamedTuple):
    hour: int
    analysis: Analysis


class _Prefetch(NamedTuple):
    write_count: int  # Before the read, so that a concurrent write invalidates it.
    means: pl.DataFrame
    weather: pl.DataFrame


def compute_config_hash(site: Site) -> str:
    """Hash the analysis version and every setting, except locations, that affects results."""
    settings = msgspec.json.encode([pipeline.VERSION, site.area, site.analysis], order="sorted")
    return hashlib.sha256(settings).hexdigest()


class SiteWindows:
    def __init__(
        self, site: Site, locations: list[Location], store: Store, state: HubState, due_time: int
    ) -> None:
        """`due_time` is the end of the last hour that should be closed, in Unix seconds."""
        self.site, self._store, self._state = site, store, state
        self._lock = threading.Lock()
        self._replay_lock = threading.Lock()
        self._cancel_replay = threading.Event()
        self._write_count = 0  # Of writes to the first open hour.
        self._prefetch: _Prefetch | None = None
        self.save_count = 0  # Increases whenever stored results may have changed.
        self.replay_count = 0  # Increases whenever closed hours were derived again.
        self._unsaved: _ClosedHour | None = None
        progress = state.get_progress(site.name)
        if progress is None or progress.config_hash != compute_config_hash(site):
            self.locations = locations
            self.closed_until = due_time if progress is None else progress.closed_until
            self._pipeline = self._create_pipeline(None)
            state.drop_checkpoints(site.name, *ALL_TIME)
            self._save_progress([ALL_TIME])
        else:
            self.locations = msgspec.json.decode(progress.locations, type=list[Location])
            self.closed_until = progress.closed_until
            self._pipeline = self._create_pipeline(progress.pipeline)
            self.set_locations(locations)

    @property
    def is_prefetched(self) -> bool:
        return self._prefetch is not None and self._prefetch.write_count == self._write_count

    @property
    def is_saved(self) -> bool:
        return self._unsaved is None

    @property
    def fits(self) -> tuple[Fit, ...]:
        """The calibration fits for the day of the last closed hour and the next."""
        return self._pipeline.fits

    def prefetch_means(self) -> _Prefetch:
        """Average the first open hour and cache the result, so that closing it needs no read."""
        if self._prefetch is None or not self.is_prefetched:
            hour, write_count = self.closed_until, self._write_count
            period = (self._store, self.site.name, hour, hour + HOUR)
            self._prefetch = _Prefetch(write_count, recompute_means(*period), read_weather(*period))
        return self._prefetch

    def invalidate_prefetch(self, hours: Iterable[int]) -> None:
        """Record a finished write to `hours`, their starts in Unix seconds. For `WriteGate`."""
        if self.closed_until in hours:
            self._write_count += 1

    def read_last_day(self) -> Analysis:
        """Read the stored results of the last 24 closed hours."""
        end = self.closed_until
        return read_analysis(self._store, self.site.name, end - DAY, end)

    def close_hour(self, due_time: int, on_closed: Callable[[Analysis], None]) -> bool:
        """Close the first open hour and pass it to `on_closed`. Return False if the site is busy.

        `try_save` stores it. More than a day before `due_time`, this calls `skip_to` instead.
        """
        if not self._lock.acquire(blocking=False):
            return False
        try:
            self._save_closed_hour()
            hour = self.closed_until
            if due_time - hour > DAY:  # A replay is faster for more than a day.
                self.skip_to(due_time)
                return True
            _, means, weather = self.prefetch_means()
            analysis = self._pipeline.process_hours(means, weather=weather)
            self.closed_until, self._prefetch = hour + HOUR, None
            self._unsaved = _ClosedHour(hour, analysis)
            on_closed(analysis)
            return True
        finally:
            self._lock.release()

    def skip_to(self, due_time: int) -> None:
        """Close the hours before `due_time` (Unix seconds), and mark them dirty for a replay."""
        if self.closed_until < due_time:
            self._state.mark_dirty([(self.site.name, self.closed_until, due_time)])
            self.closed_until, self._prefetch = due_time, None
            self._save_progress()

    def try_save(self) -> bool:
        """Store the closed hour, if one is unsaved. Return False if the site is busy."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            self._save_closed_hour()
            return True
        finally:
            self._lock.release()

    def set_locations(self, locations: list[Location]) -> None:
        """Use `locations` from now on, and mark the first closed hour that they change as dirty."""
        if not (changed := set(locations) ^ set(self.locations)):
            return
        with self._lock:
            self._save_closed_hour()
            starts: list[float] = [location.since or 0 for location in changed]
            # A weather station has no sensor-hours to look up, or to replay from.
            has_weather = any(location.role == "weather" for location in changed - set(locations))
            # With a reference, a change also affects the network fit of other sensors.
            affects_fits = has_reference([*locations, *self.locations])
            if len(changed) <= _MAX_SENSOR_LOOKUPS and not has_weather:
                starts = [hour for hour in map(self._find_first_hour, changed) if hour is not None]
                starts += [each.since for each in changed if each.since and affects_fits]
            first = truncate_to_hour(min(starts, default=self.closed_until))
            end = self.closed_until if has_weather else first
            self._state.mark_dirty(
                [(self.site.name, first, end)] if first < self.closed_until else []
            )
            self.locations = locations
            self._pipeline = self._create_pipeline(self._pipeline.save())
            self._save_progress()

    def replay_dirty_ranges(self, stop: threading.Event) -> None:
        """Replay the dirty ranges. On `stop` or a failure they stay marked for the next call."""
        with self._replay_lock:
            self._cancel_replay.clear()
            self._run_replay(stop)

    def try_reopen(self, until: int) -> bool:
        """Undo the closing of the hours from `until` on. False if the site is busy: call again.

        A running replay is cancelled, and its ranges stay marked.
        """
        with ExitStack() as locks:
            for lock in (self._replay_lock, self._lock):
                if not lock.acquire(blocking=False):
                    self._cancel_replay.set()
                    return False
                locks.callback(lock.release)
            if until < self.closed_until:
                self._rewind_to(until)
            return True

    def _rewind_to(self, until: int) -> None:
        name, state = self.site.name, self._state
        self._save_closed_hour()
        # After a crash before the progress is saved, this range restores what is deleted here.
        state.mark_dirty([(name, until, self.closed_until)])
        state.drop_checkpoints(name, until, ALL_TIME[1])
        delete_frames_from(self._store, name, until)
        delete_reproducible_means(self._store, name, until)
        replay = Replay(
            self.site, self.locations, self._store, state, [DirtyRange(0, until, until)]
        )
        while replay.position < until:
            replay.run_step(until)
        replay.write_boundaries()
        self.closed_until, self._pipeline, self._prefetch = until, replay.pipeline, None
        self._save_progress()
        state.truncate_dirty_ranges(name, until)
        self.replay_count += 1

    def _run_replay(self, stop: threading.Event) -> None:
        dirty_ranges = self._state.list_dirty_ranges(self.site.name)
        if not dirty_ranges:
            return
        with self._lock:
            self._save_closed_hour()
            closed_until = self.closed_until
        replay = Replay(self.site, self.locations, self._store, self._state, dirty_ranges)
        while replay.position < closed_until:
            if stop.is_set() or self._cancel_replay.is_set():
                return
            replay.run_step(closed_until)
        with self._lock:
            self._save_closed_hour()
            while replay.position < self.closed_until:
                replay.run_step(self.closed_until)
            replay.write_boundaries()
            self._pipeline = replay.pipeline
            self._save_progress()
            max_id = max(dirty_range.id for dirty_range in dirty_ranges)
            self._state.clear_dirty_ranges(self.site.name, max_id, self.closed_until)
            self.replay_count += 1

    def _find_first_hour(self, location: Location) -> float | None:
        since = truncate_to_hour(location.since or 0)
        tags = {"sensor": location.sensor}
        return self._store.get_first_time(SENSOR_HOUR, self.site.name, since, tags=tags)

    def _create_pipeline(self, saved: bytes | None) -> pipeline.Pipeline:
        return pipeline.Pipeline(self.site.area, self.locations, self.site.analysis, saved)

    def _save_closed_hour(self) -> None:
        if self._unsaved is None:
            return
        (hour, analysis), site = self._unsaved, self.site
        write_analysis(self._store, site.name, site.area, analysis, hour, hour + HOUR)
        if self.closed_until % DAY == 0:
            self._state.save_checkpoint(site.name, self.closed_until, self._pipeline.save())
        self._save_progress()
        self._unsaved = None

    def _save_progress(self, dirty: Iterable[tuple[int, int]] = ()) -> None:
        locations = msgspec.json.encode(self.locations)
        progress = Progress(
            self.closed_until, compute_config_hash(self.site), locations, self._pipeline.save()
        )
        self._state.save_progress(self.site.name, progress, dirty)
        self.save_count += 1
