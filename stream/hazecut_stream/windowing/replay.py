"""Recompute a site's closed hours, from the last checkpoint before the first dirty range."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.records import Analysis, Boundary, Frames
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.series import write_boundaries, write_hours
from hazecut_core.storage.queries.weather import read_weather
from hazecut_core.storage.tables import READING, SENSOR_HOUR
from hazecut_stream.state import DirtyRange, HubState, get_next_checkpoint_time
from hazecut_stream.windowing.averaged_days import AveragedDays
from hazecut_stream.windowing.sensor_hours import read_stored_means, recompute_means

_ROWS_PER_STEP = 300_000
_MAX_STEP_SECONDS = 16 * DAY  # Bounds the wait for a step's lock, and for a stop.


class Replay:
    def __init__(
        self,
        site: Site,
        locations: Sequence[Location],
        store: Store,
        state: HubState,
        dirty_ranges: list[DirtyRange],
    ) -> None:
        """`dirty_ranges` must be ordered by start, and not be empty."""
        self._site, self._store, self._state = site, store, state
        self._dirty_ranges = _merge_ranges(dirty_ranges)
        self._start, checkpoint = state.find_checkpoint_before(site.name, dirty_ranges[0].start)
        self._boundaries: list[Boundary] = []
        hour_count = max(1, _ROWS_PER_STEP // max(site.cells**2, len(locations)))
        self._max_step_seconds = min(hour_count * HOUR, _MAX_STEP_SECONDS)
        self._averaged_days = AveragedDays(store, site.name, locations)
        self.position = self._start
        self.pipeline = Pipeline(site.area, locations, site.analysis, checkpoint)

    def run_step(self, closed_until: int) -> None:
        """Advance by up to `_MAX_STEP_SECONDS` from the next data, at most to `closed_until`."""
        name, start = self._site.name, self.position
        times = [self._store.get_first_time(table, name, start) for table in (READING, SENSOR_HOUR)]
        first = truncate_to_hour(min([closed_until, *(time for time in times if time is not None)]))
        end = first + self._max_step_seconds
        # A step ends at midnight where it can, so that no day is averaged in parts.
        end = min(end if end // DAY == first // DAY else end // DAY * DAY, closed_until)
        with self._state.lock_sensor_hours(name):
            means, checksums = self._read_means(max(start, first // DAY * DAY), end)
            needs_weather = self.pipeline.needs_weather
            weather = read_weather(self._store, name, start, end) if needs_weather else None
            parts, checkpoints = [], {}
            for period in _split_at_checkpoints(first, end, closed_until):
                rows = means.filter(to_epoch_seconds().is_between(*period, "left"))
                parts.append(self.pipeline.process_hours(rows, weather=weather))
                if period[1] == get_next_checkpoint_time(period[1] - 1, closed_until):
                    checkpoints[period[1]] = self.pipeline.save()
            analysis = _concatenate_analyses(parts)
            write_hours(self._store, name, self._site.area, analysis, start, end)
            self._averaged_days.record_days(checksums, analysis.sensor_hours)
        self._state.drop_checkpoints(name, start, end)
        for time, checkpoint in checkpoints.items():
            self._state.save_checkpoint(name, time, checkpoint)
        self._boundaries += analysis.boundaries
        self.position = end

    def write_boundaries(self) -> None:
        """Store the boundaries and episodes of all steps so far."""
        write_boundaries(self._store, self._site.name, self._boundaries, self._start, self.position)

    def _read_means(self, start: int, end: int) -> tuple[pl.DataFrame, dict[int, str]]:
        """Return the means, and the readings' checksum of each whole day that was averaged again.

        Only the hours in a dirty range are, their weather included, and not on an unchanged day.
        """
        store, name = self._store, self._site.name
        stored_means = read_stored_means(store, name, start, end)
        changed_ranges: list[tuple[int, int]] = []
        checksums: dict[int, str] = {}
        for first, stop in self._dirty_ranges:
            if first < end and stop > start:
                changes = self._averaged_days.find_changes(
                    max(first, start), min(stop, end), stored_means
                )
                changed_ranges += changes.ranges
                checksums |= changes.checksums
        if not changed_ranges:
            return stored_means, checksums
        parts = [recompute_means(store, name, *period) for period in changed_ranges]
        for first, stop in changed_ranges:
            stored_means = stored_means.filter(~to_epoch_seconds().is_between(first, stop, "left"))
        means = pl.concat([*parts, stored_means], how="diagonal_relaxed")
        return means.sort("time", "sensor"), checksums


def _split_at_checkpoints(start: int, end: int, closed_until: int) -> Iterator[tuple[int, int]]:
    while (stop := get_next_checkpoint_time(start, closed_until)) < end:
        yield start, stop
        start = stop
    yield start, end


def _concatenate_analyses(parts: Sequence[Analysis]) -> Analysis:
    frame_arrays = zip(*(vars(part.frames).values() for part in parts), strict=True)
    return Analysis(
        pl.concat((part.sensor_hours for part in parts), how="vertical_relaxed"),
        Frames(*map(np.concatenate, frame_arrays)),
        [boundary for part in parts for boundary in part.boundaries],
        [fit for part in parts for fit in part.fits],
    )


def _merge_ranges(dirty_ranges: list[DirtyRange]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for _, start, end in dirty_ranges:
        if ranges and start <= ranges[-1][1]:
            ranges[-1] = (ranges[-1][0], max(end, ranges[-1][1]))
        elif start < end:
            ranges.append((start, end))
    return ranges
