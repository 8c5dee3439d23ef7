"""Run the batch for a hub's sites: read the inputs, execute the jobs, store the runs."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hazecut_batch.cache import compute_digest, load_cache, save_cache
from hazecut_batch.explanation.stored_history import load_history
from hazecut_batch.nightly.executors import AwaitResult, open_executor
from hazecut_batch.nightly.job import SiteJob
from hazecut_batch.stations.stored_days import load_daily_means
from hazecut_batch.types.stored_maps import load_episode_maps, load_episodes
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError, UnavailableError
from hazecut_core.formatting import format_count
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.runs import NightlyRun, load_run, save_run

log = logging.getLogger(__name__)


def run_batch(
    settings: Settings, store: Store, now: float, sites: Sequence[Site] | None = None
) -> dict[str, NightlyRun | str]:
    """Run `sites` (default: all in `settings`) as of `now` (Unix seconds), and save to `store`.

    Return each site's new run, or its error message. A failed site keeps its previous run.
    """
    outcomes: dict[str, NightlyRun | str] = {}
    pending_sites = deque(settings.sites if sites is None else sites)
    in_flight: deque[tuple[Site, AwaitResult]] = deque()

    @contextmanager
    def record_failure(site: Site) -> Iterator[None]:
        try:
            yield
        except (HazecutError, OSError) as error:
            outcomes[site.name] = str(error)
        except Exception as error:
            log.exception("The batch failed for site %s", site.name)
            outcomes[site.name] = repr(error)

    with (
        _acquire_batch_lock(settings),
        open_executor(settings.batch.scheduler) as (submit_job, max_in_flight),
    ):
        while pending_sites or in_flight:
            if pending_sites and len(in_flight) < max_in_flight:
                with record_failure(site := pending_sites.popleft()):
                    in_flight.append((site, submit_job(_build_job(settings, store, site, now))))
                continue
            site, await_result = in_flight.popleft()
            with record_failure(site):
                run, softmax_cache = await_result()
                if softmax_cache:
                    save_cache(_get_cache_path(settings, site, "softmax.npz"), softmax_cache)
                save_run(store, site.name, run)
                outcomes[site.name] = run
    return outcomes


def format_outcome(site_name: str, outcome: NightlyRun | str) -> str:
    """Format one entry of `run_batch`'s result as a line for the terminal or the log."""
    if isinstance(outcome, str):
        return f"{site_name}: no new run: {outcome}"
    typing, stations = outcome.typing, outcome.stations
    counts = format_count(len(typing.episodes), "episode")
    counts += f", {format_count(len(typing.types), 'type')}"
    counts += f", {format_count(len(outcome.explanation.events), 'event')}"
    if stations:
        counts += f", {len(stations.stations):,} stations in {stations.k} clusters"
    return " ".join([f"{site_name}: {counts}.", *outcome.notes])


def _build_job(settings: Settings, store: Store, site: Site, now: float) -> SiteJob:
    stored, locations = load_episodes(store, site, now), load_site_locations(site)
    maps = load_episode_maps(store, site, stored, _get_cache_path(settings, site, "maps.npz"))
    daily_means = load_daily_means(
        store, site, now, _get_cache_path(settings, site, "days.parquet")
    )
    history_cache_path = _get_cache_path(settings, site, "measurements.npz")
    return SiteJob(
        time=int(now),
        maps=maps,
        history=load_history(store, site, stored, locations, daily_means, history_cache_path),
        locations=locations,
        previous_run=load_run(store, site.name, include_maps=False),
        softmax_cache=load_cache(_get_cache_path(settings, site, "softmax.npz")),
        type_settings=site.types,
        batch_settings=settings.batch,
        data_directory=settings.hub.data,
    )


def _get_cache_path(settings: Settings, site: Site, suffix: str) -> Path:
    return settings.hub.data / "batch" / f"{compute_digest(site.name.encode())}.{suffix}"


def _acquire_batch_lock(settings: Settings) -> AbstractContextManager[object]:
    lock_path = settings.hub.data / "batch" / "lock"
    try:
        return FileLock(lock_path).acquire(timeout=0)
    except Timeout:
        raise UnavailableError(
            f"another batch is running on this hub: {lock_path} is locked"
        ) from None
