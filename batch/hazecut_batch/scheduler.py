"""Start the nightly run when it is due, in a subprocess of a live hub."""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import HOUR, Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.runs import get_last_run_time

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETRY_SECONDS = HOUR // 4
_NICENESS = 19


def get_latest_due_time(site: Site, hour: int, now: float) -> float:
    """Return the latest Unix time, up to `now`, of local `hour` in `site`'s time zone.

    An hour that a daylight saving change skips or repeats occurs exactly once.
    """
    zone = ZoneInfo(site.timezone)
    today = datetime.combine(datetime.fromtimestamp(now, zone), time(hour), zone)
    return (today if today.timestamp() <= now else today - timedelta(days=1)).timestamp()


def run_scheduler(
    settings: Settings,
    store: Store,
    clock: Clock,
    stop: threading.Event,
    is_up_to_date: Callable[[str], bool] = lambda site: True,
    on_finished: Callable[[list[Site], float], None] = lambda sites, now: None,
) -> None:
    """Until `stop` is set, run each site that has no run since its latest due time.

    `clock` returns Unix seconds. A site is deferred while `is_up_to_date(site_name)` is false,
    that is, while its history is being derived. `on_finished` follows each run.
    """
    completed_due_times: dict[str, float] = {}  # Cached, to avoid a store query on each poll.
    attempt_times: dict[str, float] = {}

    def is_due(site: Site, now: float) -> bool:
        due_time = get_latest_due_time(site, settings.batch.hour, now)
        is_backing_off = abs(now - attempt_times.get(site.name, 0)) < _RETRY_SECONDS
        if is_backing_off or completed_due_times.get(site.name) == due_time:
            return False
        # Ignore a run that a wrong clock dated in the future: it would block all runs until then.
        if due_time <= (get_last_run_time(store, site.name) or 0) <= now + HOUR:
            completed_due_times[site.name] = due_time
            return False
        return is_up_to_date(site.name)

    while not stop.wait(_POLL_SECONDS):
        now = clock()
        due_sites = list(settings.sites)  # After a store error, every site backs off.
        try:
            if due_sites := [site for site in settings.sites if is_due(site, now)]:
                _run_in_subprocess(settings, due_sites, now, stop)
                on_finished(due_sites, clock())  # A clock step that began the run may be over.
        except (HazecutError, OSError) as error:
            log.warning("The nightly batch failed; retrying in %d s: %s", _RETRY_SECONDS, error)
        attempt_times |= {site.name: now for site in due_sites}


def _run_in_subprocess(
    settings: Settings, sites: list[Site], now: float, stop: threading.Event
) -> None:
    """A subprocess can have a lower CPU priority than ingest, and frees its memory on exit."""
    request: bytes | None = pickle.dumps((settings, now, sites))
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "hazecut_batch.nightly.child_process"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # SIGINT reaches only the hub, which then kills the child.
    ) as child:
        os.setpriority(os.PRIO_PROCESS, child.pid, _NICENESS)
        while child.returncode is None:
            if stop.is_set():
                child.kill()
                return
            with suppress(subprocess.TimeoutExpired):
                response, _ = child.communicate(request, _POLL_SECONDS)
            request = None
    if child.returncode:
        raise HazecutError(f"the batch subprocess exited with status {child.returncode}")
    for level, line in pickle.loads(response):
        log.log(level, "Nightly batch: %s", line)
