"""Read a site's documents from the store, for the live page. Times are Unix seconds."""

import zlib

from hazecut_core.config.feed_state import list_attributions
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.heartbeat import Heartbeat, read_heartbeat
from hazecut_core.storage.queries.node_health import PROBLEM_STATES, NodeAccounts, list_node_health
from hazecut_core.storage.queries.runs import get_last_run_time, load_run
from hazecut_core.storage.queries.series import (
    find_history_start,
    read_boundaries,
    read_episodes,
    read_frames,
)
from hazecut_core.storage.tables import SENSOR_HOUR, TOWN_HOUR
from hazecut_view.documents.builders import (
    Document,
    Status,
    build_daily_document,
    build_period_document,
    build_site_document,
    build_types_document,
)
from hazecut_view.documents.explanations import read_explained_episodes
from hazecut_view.documents.hourly import SENSOR_FIELDS, HourlyEncoder

_UNLISTED_STATES = ("admitted", "revoked")
_NODE_DETAILS = ("sensor_errors", "clock", "flag", "version")
# The latest frame ended up to an hour ago, and the next is closed after a grace period.
_MAX_FRAME_AGE_SECONDS = 1.5 * HOUR


def read_status(store: Store, site: Site, now: float) -> Status:
    """Read the extent of the history at `now`, and the values whose change invalidates caches."""
    heartbeat = read_heartbeat(store, site.name, now) or Heartbeat()
    # A frame that ends after `now` was written under a wrong clock.
    last_time = store.get_last_time(TOWN_HOUR, site.name, truncate_to_hour(now))
    end = None if last_time is None else last_time + HOUR
    return Status(
        first=None if end is None else find_history_start(store, site.name),
        end=end,
        due=max(end or 0, truncate_to_hour(now) - HOUR),
        now=now,
        is_fresh=end is not None and now - end < _MAX_FRAME_AGE_SECONDS,
        revision=heartbeat.revision,
        run=get_last_run_time(store, site.name),
        episode_type=heartbeat.episode_type or None,
        settings=_compute_settings_checksum(site),
    )


def _compute_settings_checksum(site: Site) -> int:
    modified_time = site.sensors.stat().st_mtime_ns if site.sensors.exists() else None
    return zlib.crc32(repr((site, modified_time)).encode())


def read_site(site: Site, settings: Settings, is_simulated: bool) -> Document:
    """Describe `site`, and the hub's other sites and tile server."""
    document = build_site_document(
        site.name,
        site.area,
        load_site_locations(site),
        site.timezone,
        site.position_decimals,
        list_attributions(settings, site),
    )
    return document | {
        "language": site.language,
        "sites": [other.name for other in settings.sites],
        "simulated": is_simulated,
        "tile_url": settings.hub.tile_url,
        "tile_attribution": settings.hub.tile_attribution,
    }


def read_daily(store: Store, site: Site, start: int, end: int, now: float) -> Document:
    """Tabulate the days of [`start`, `end`), clipped to the hours that are expected by `now`."""
    status = read_status(store, site, now)
    start = end if status.first is None else max(start, int(status.first))
    end = min(end, int(status.due or 0))
    hours = store.read(TOWN_HOUR, site.name, start, end, fields=("mean_pm25", "sensors"))
    return build_daily_document(hours.with_columns(to_epoch_seconds()), (start, end), site.timezone)


def read_period(store: Store, site: Site, start: int, end: int, now: float) -> Document:
    """Read the hourly series, boundaries and episodes of [`start`, `end`), as known at `now`."""
    town = store.read(TOWN_HOUR, site.name, start, end).with_columns(to_epoch_seconds())
    episodes = read_episodes(store, site.name, start, end)
    # The page shows each episode's opening boundary, which for the first may precede `start`.
    boundary_start = min(start, episodes[0].start) if episodes else start
    return build_period_document(
        town["time"].to_numpy(),
        read_boundaries(store, site.name, boundary_start, end),
        read_explained_episodes(store, site, episodes, now),
        mean=town["mean_pm25"].to_numpy(),
        peak=town["peak_pm25"].to_numpy(),
        sensors=town["sensors"].to_numpy(),
        score=town["score"].to_numpy(),
    )


def read_day(store: Store, site: Site, day_number: int) -> Document | None:
    """Read the UTC day `day_number`, counted from 1970-01-01, or None if it has no data."""
    start, end = day_number * DAY, (day_number + 1) * DAY
    sensor_hours = store.read(SENSOR_HOUR, site.name, start, end, fields=SENSOR_FIELDS)
    frames = read_frames(store, site.name, start, end)
    encoder = HourlyEncoder(frames, sensor_hours, site.alerts)
    return dict(encoder.encode_days()).get(day_number)


def read_types(store: Store, site: Site) -> Document | None:
    """Read the results of the last nightly run, or None before the first."""
    run = load_run(store, site.name, include_maps=False)
    if run is None:
        return None
    return build_types_document(
        run.typing, run.stations, run.notes, site.position_decimals, site.types.count
    )


def read_nodes(store: Store, site: Site, accounts: NodeAccounts, now: float) -> list[Document]:
    """List the nodes in the order and with the states of `hazecut node list`."""
    return [
        {
            "node": node.name,
            "state": node.state,
            "note": node.note,
            "needs_attention": node.state in PROBLEM_STATES,
            "last_reading": node.last_reading,
            "backlog": node.backlog,
        }
        | {name: getattr(node.record, name) for name in _NODE_DETAILS}
        for node in list_node_health(store, site, accounts, now)
        if node.state not in _UNLISTED_STATES
    ]
