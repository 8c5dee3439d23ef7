"""Update a site's derived data from outside the processor."""

import threading
import time
from contextlib import closing

from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_stream.clock import HubClock
from hazecut_stream.health.single_writer import (
    SiteLockedError,
    check_single_writer,
    compute_writer_id,
    lock_sites,
)
from hazecut_stream.state import ALL_TIME, HubState
from hazecut_stream.windowing.site_windows import SiteWindows, compute_config_hash

_POLL_SECONDS = 0.3


def update_derived_data(
    settings: Settings,
    store: Store,
    site: Site,
    clock: Clock = time.time,
    *,
    from_scratch: bool = False,
) -> None:
    """Replay the dirty ranges of `site`, or with `from_scratch` its whole history.

    If a processor is running, this waits for it to do the replay.
    """
    data_directory = settings.hub.data
    with closing(HubState(data_directory)) as state:
        if _is_processor_running(settings, site):
            _wait_for_processor(settings, site, state, from_scratch)
            if _is_processor_running(settings, site):
                return
        with lock_sites(data_directory, [site.name]):
            check_single_writer(store, [site.name], compute_writer_id(data_directory), clock())
            locations = load_site_locations(site)
            if from_scratch:
                state.delete_progress(site.name)
            due_time = HubClock(clock, settings.hub.grace_seconds).get_due_time()
            windows = SiteWindows(site, locations, store, state, due_time)
            windows.skip_to(due_time)
            windows.replay_dirty_ranges(threading.Event())


def _wait_for_processor(
    settings: Settings, site: Site, state: HubState, from_scratch: bool
) -> None:
    progress = state.get_progress(site.name)
    if from_scratch and progress is not None and progress.config_hash != compute_config_hash(site):
        raise HazecutError(
            f"site {site.name!r} is running with its former settings: "
            "restart the hub, which then derives everything again by itself"
        )
    state.mark_dirty([(site.name, *ALL_TIME)] if from_scratch else [])
    max_id = max((dirty_range.id for dirty_range in state.list_dirty_ranges(site.name)), default=0)
    while _has_pending_replay(state, site.name, max_id) and _is_processor_running(settings, site):
        time.sleep(_POLL_SECONDS)


def _has_pending_replay(state: HubState, site: str, max_id: int) -> bool:
    progress = state.get_progress(site)
    return progress is None or any(
        dirty_range.id <= max_id and dirty_range.start < progress.closed_until
        for dirty_range in state.list_dirty_ranges(site)
    )


def _is_processor_running(settings: Settings, site: Site) -> bool:
    try:
        with lock_sites(settings.hub.data, [site.name]):
            return False
    except SiteLockedError:
        return True
