"""Nightly storage maintenance: expire raw readings, archive closed days and release space."""

import threading
from collections.abc import Sequence
from contextlib import closing

import msgspec

from hazecut_core.config.settings import Settings, Site
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import READING
from hazecut_stream.state import HubState
from hazecut_stream.windowing.averaged_days import AveragedDays
from hazecut_stream.windowing.site_windows import compute_config_hash

# Live queries and most late readings stay within this age, and so avoid the archive.
MIN_ARCHIVE_AGE_SECONDS = 6 * HOUR


def maintain_store(
    settings: Settings,
    store: Store,
    sites: Sequence[Site],
    now: float,
    stop: threading.Event | None = None,
) -> None:
    """Maintain the readings of `sites` as of `now` (Unix seconds). `stop` ends the work early."""
    stop = stop or threading.Event()
    with closing(HubState(settings.hub.data)) as state:
        for site in sites:
            _expire_readings(store, state, site, now)
            while store.compact_block(site.name, truncate_to_hour(now - MIN_ARCHIVE_AGE_SECONDS)):
                if stop.is_set():
                    return
            _verify_days(store, state, site, stop)
    store.release_space()


def _verify_days(store: Store, state: HubState, site: Site, stop: threading.Event) -> None:
    """Record the days that closed hour by hour, so that a rebuild need not average them again."""
    if (progress := state.get_progress(site.name)) is None:
        return
    days = AveragedDays(
        store, site.name, msgspec.json.decode(progress.locations, type=list[Location])
    )
    # Compaction may since have replaced the blocks of the last recorded day.
    start: int | None = max(0, days.find_recorded_end() - DAY)
    while start is not None and not stop.is_set():
        with state.lock_sensor_hours(site.name):
            start = days.verify_next_day(start, progress.closed_until)


def _expire_readings(store: Store, state: HubState, site: Site, now: float) -> None:
    """Delete readings older than `raw_days`, but only of hours whose means are up to date."""
    if site.retention.raw_days is None:
        return
    # An import holds this lock while it writes, so its hours are seen as dirty or not at all.
    with state.lock_sensor_hours(site.name):
        progress = state.get_progress(site.name)
        if progress is None or progress.config_hash != compute_config_hash(site):
            return
        dirty_starts = (each.start for each in state.list_dirty_ranges(site.name))
        end = min(now - site.retention.raw_days * DAY, progress.closed_until, *dirty_starts)
        if (store.get_first_time(READING, site.name) or end) < truncate_to_hour(end):
            store.delete_rows(READING, site.name, None, truncate_to_hour(end))
