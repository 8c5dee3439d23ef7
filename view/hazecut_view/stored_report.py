"""Write a report from a period of a hub's store."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl

from hazecut_core.analysis.records import Analysis, Frames
from hazecut_core.config.feeds import Attribution
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.runs import load_run
from hazecut_core.storage.queries.series import (
    find_history_start,
    read_boundaries,
    read_episodes,
    read_frames,
)
from hazecut_core.storage.queries.weather import read_weather
from hazecut_core.storage.tables import SENSOR_HOUR, TOWN_HOUR
from hazecut_view.documents.hourly import SENSOR_FIELDS
from hazecut_view.report import write_report

# Read in chunks: store rows need far more memory than the frame arrays built from them.
_CHUNK_SECONDS = 28 * DAY


def write_stored_report(
    path: Path,
    store: Store,
    site: Site,
    period: tuple[float | None, float | None],
    now: float,
    track: Callable[[range], Iterable[int]] = iter,
    attributions: Sequence[Attribution] = (),
) -> None:
    """Write the report of `site` to `path`.

    `period` is [start, end) in Unix seconds, where None is unbounded. Hours up to `now` without a
    frame count as downtime. `track` wraps the iteration over chunks, to show progress.
    """
    start, end = _clip_period(store, site.name, *period, now)
    frames, sensor_hours = [], []
    for chunk_start in track(range(start, end, _CHUNK_SECONDS)):
        chunk = (site.name, chunk_start, min(chunk_start + _CHUNK_SECONDS, end))
        frames.append(read_frames(store, *chunk))
        sensor_hours.append(store.read(SENSOR_HOUR, *chunk, fields=(*SENSOR_FIELDS, "pm25")))
    episodes = read_episodes(store, site.name, start, end)
    boundaries = read_boundaries(store, site.name, episodes[0].start if episodes else start, end)
    run = load_run(store, site.name, include_maps=False)
    write_report(
        path,
        name=site.name,
        area=site.area,
        locations=load_site_locations(site),
        timezone=site.timezone,
        analysis=Analysis(pl.concat(sensor_hours), _concatenate_frames(frames, site), boundaries),
        episodes=episodes,
        typing=run.typing if run else None,
        stations=run.stations if run else None,
        period=(start, end),
        alert_settings=site.alerts,
        position_decimals=site.position_decimals,
        attributions=attributions,
        language=site.language,
        explanation=run.explanation if run else None,
        weather=read_weather(store, site.name, start, end),
        type_count=site.types.count,
    )


def _clip_period(
    store: Store, site: str, start: float | None, end: float | None, now: float
) -> tuple[int, int]:
    """Clip the period to whole hours between the start of the site's history and `now`."""
    history_start = find_history_start(store, site)
    if history_start is not None and (end is None or history_start < end):
        start = history_start if start is None else max(start, history_start)
    first = store.get_first_time(TOWN_HOUR, site, start)
    last = store.get_last_time(TOWN_HOUR, site, end)
    if first is None or last is None or first > last:
        raise HazecutError(f"the store has no frames of {site} for that period")
    if start is not None and history_start is not None and history_start < start:
        first = start
    stop = last + HOUR if end is None else max(last + HOUR, min(end, truncate_to_hour(now) - HOUR))
    # Round up: in a zone with a fractional UTC offset, midnight is not a whole UTC hour.
    return -truncate_to_hour(-first), -truncate_to_hour(-stop)


def _concatenate_frames(chunks: list[Frames], site: Site) -> Frames:
    chunks = [chunk for chunk in chunks if len(chunk.time)]
    if {chunk.pm25.shape[1] for chunk in chunks} != {site.cells}:
        raise HazecutError(
            f"the frames of {site.name} are on another grid than cells = {site.cells}; "
            "run `hazecut rebuild`"
        )
    arrays = ([getattr(chunk, field.name) for chunk in chunks] for field in fields(Frames))
    return Frames(*map(np.concatenate, arrays))
