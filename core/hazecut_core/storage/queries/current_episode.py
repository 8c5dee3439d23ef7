"""Read an episode's transport, and the provisional phase of the episode in progress."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from hazecut_core.analysis.episodes.measurements import (
    build_estimator,
    estimate_transport,
    has_subhourly_readings,
)
from hazecut_core.analysis.episodes.phases import MAX_GAP_SECONDS, classify_phase, get_previous_mean
from hazecut_core.analysis.episodes.transport import WINDOW_SECONDS
from hazecut_core.analysis.records import Episode
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.explanation import Phase, Transport, build_pm25_scale
from hazecut_core.model.locations import Location
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.series import read_episodes
from hazecut_core.storage.tables import EPISODE, READING, SENSOR_HOUR, TOWN_HOUR


@dataclass(frozen=True)
class CurrentEpisode:
    """`end` is that of the last closed hour. `phase` and `transport` can still change."""

    start: int
    end: int
    mean_pm25: float
    phase: Phase
    transport: Transport | None


def read_current_episode(
    store: Store, site: Site, locations: Sequence[Location], now: float
) -> CurrentEpisode | None:
    """Read the episode of `site` at `now` (Unix seconds), or None if its frames are stale."""
    start = store.get_last_time(EPISODE, site.name, now)
    if start is None:
        return None
    episodes = read_episodes(store, site.name, start - MAX_GAP_SECONDS - 1, start + 1)
    if not episodes or episodes[-1].end < now - MAX_GAP_SECONDS:
        return None
    episode, previous = episodes[-1], episodes[-2] if len(episodes) > 1 else None
    hours = store.read(TOWN_HOUR, site.name, episode.start, episode.end, fields=["mean_pm25"])
    if hours.is_empty():  # A replay is rewriting the episode.
        return None
    sensor_hours = read_sensor_hours(
        store, site.name, start - WINDOW_SECONDS, start + WINDOW_SECONDS
    )
    transport = read_transport(store, site.name, locations, sensor_hours, previous, episode)
    phase = classify_phase(
        hours["mean_pm25"].to_numpy(),
        get_previous_mean(previous, episode),
        transport is not None,
        build_pm25_scale(site.alerts.unhealthy),
    )
    return CurrentEpisode(episode.start, episode.end, episode.mean_pm25, phase, transport)


def read_sensor_hours(store: Store, site: str, start: float, end: float) -> pl.DataFrame:
    """Read the fields that `measure_episodes` uses, in [`start`, `end`) (Unix seconds)."""
    return store.read(
        SENSOR_HOUR, site, start, end, fields=("count", "pm25", "pm10", "value", "flag")
    )


def read_transport(
    store: Store,
    site: str,
    locations: Sequence[Location],
    sensor_hours: pl.DataFrame,
    previous: Episode | None,
    episode: Episode,
) -> Transport | None:
    """Estimate the change from `previous` to `episode` from the raw readings around it.

    `sensor_hours` covers `WINDOW_SECONDS` on each side, and stands in for expired readings.
    """
    start, end = episode.start - WINDOW_SECONDS, episode.start + WINDOW_SECONDS
    window = sensor_hours.filter(to_epoch_seconds().is_between(start, end, closed="left"))
    readings = None
    if has_subhourly_readings(window):
        readings = store.read(READING, site, start, end, fields=["pm25"]).rename({"node": "sensor"})
    return estimate_transport(build_estimator(window, readings, locations), previous, episode)
