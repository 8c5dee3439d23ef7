"""Create the simulated town's hub, with two months of history."""

from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from hazecut.provisioning.hub_setup import create_hub
from hazecut.provisioning.sensors_file import write_locations
from hazecut_batch.nightly.runner import run_batch
from hazecut_core.config.settings import Hub, Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import PULI, Town
from hazecut_core.storage.base import Store
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import NightlyRun
from hazecut_core.storage.tables import READING
from hazecut_stream.rebuild import update_derived_data
from hazecut_stream.state import HubState
from hazecut_stream.windowing.revision import add_readings

SITE = "simulated-town"
HISTORY_DAYS = 60


def create_town(live_start: int) -> Town:
    """Return the seeded town, with `HISTORY_DAYS` on each side of `live_start` (Unix seconds)."""
    history_seconds = HISTORY_DAYS * DAY
    return Town(
        seed=0, hours=2 * history_seconds // HOUR, start=live_start - history_seconds, faults=6
    )


def create_town_hub(directory: Path, town: Town, store_url: str | None) -> Settings:
    """Create a hub for `town` in the empty `directory`, on InfluxDB if `store_url` is given."""
    if directory.is_dir() and any(directory.iterdir()):
        raise HazecutError(f"{directory} is not empty: give the demo a new directory")
    if store_url:
        _check_store(directory, store_url)
    site = {"name": SITE, "timezone": "Asia/Taipei", **asdict(town.area)}
    settings = create_hub(directory, {"store": store_url}, site, None)
    write_locations(settings.sites[0].sensors, town.locations)
    return settings


def import_history(settings: Settings, store: Store, town: Town, live_start: int) -> NightlyRun:
    """Store the readings before `live_start` (Unix seconds), derive them, and run the batch."""
    with closing(HubState(settings.hub.data)) as state:
        add_readings(
            store, state, SITE, town.generate_readings().filter(to_epoch_seconds() < live_start)
        )
    now = live_start + settings.hub.grace_seconds
    update_derived_data(settings, store, settings.sites[0], lambda: now)
    run = run_batch(settings, store, now)[SITE]
    if isinstance(run, str):
        raise HazecutError(run)
    return run


def _check_store(directory: Path, url: str) -> None:
    hub = Hub(data=directory / "data", store=url)
    with open_store(Settings(hub=hub, sites=(Site(name=SITE, centre=PULI.centre),))) as store:
        if store.get_last_time(READING, SITE) is not None:
            raise HazecutError(
                "the --store database holds an earlier demo: drop it, or name another"
            )
