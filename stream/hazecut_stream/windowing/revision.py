"""Add or delete readings, and mark their hours for recomputation."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import polars as pl

from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import HOUR, truncate_to_hour
from hazecut_core.model.wire import to_ranges
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import READING, SENSOR_HOUR
from hazecut_stream.state import HubState


def add_readings(store: Store, state: HubState, site: str, rows: pl.DataFrame) -> None:
    """Store `rows`, which have `time`, `sensor` and any quantities."""
    hours = rows.select((to_epoch_seconds() // HOUR * HOUR).unique()).to_series().to_list()
    with state.lock_sensor_hours(site), mark_hours_dirty(state, {site: hours}):
        store.write_history(READING, site, rows.rename({"sensor": "node"}))


def delete_readings(
    store: Store, state: HubState, site: str, sensor: str, start: float, end: float
) -> None:
    """Delete the readings of `sensor` from `start` to `end` (exclusive), and their sensor-hours.

    A replay keeps a sensor-hour that has no readings, so sensor-hours are deleted first. After a
    crash in between, the replay recomputes them from the readings that remain.
    """
    hours = range(truncate_to_hour(start), truncate_to_hour(end - 0.001) + HOUR, HOUR)
    with mark_hours_dirty(state, {site: hours}), state.lock_sensor_hours(site):
        store.delete_rows(SENSOR_HOUR, site, hours.start, hours.stop, tags={"sensor": sensor})
        store.delete_rows(READING, site, start, end, tags={"node": sensor})


@contextmanager
def mark_hours_dirty(state: HubState, hours: Mapping[str, Sequence[int]]) -> Iterator[None]:
    """Mark each site's `hours` as dirty before and after their readings are changed.

    The first mark survives a crash. The second covers a replay that ran in between.
    """
    periods = [
        (site, first * HOUR, (last + 1) * HOUR)
        for site, starts in hours.items()
        for first, last in to_ranges([start // HOUR for start in starts])
    ]
    state.mark_dirty(periods)
    yield
    state.mark_dirty(periods)
