"""Routes for a site's hourly means, boundaries, episodes, events, types and alerts."""

from dataclasses import asdict, astuple
from functools import partial

import polars as pl
from fastapi import Response

from hazecut_core.model.explanation import Explanation, convert_times, join_episodes
from hazecut_core.model.time import HOUR, format_iso
from hazecut_core.storage.queries.open_alerts import read_open_alerts
from hazecut_core.storage.queries.past_alerts import read_past_alerts
from hazecut_core.storage.queries.runs import load_run, load_types, read_events
from hazecut_core.storage.queries.series import read_boundaries, read_episodes
from hazecut_core.storage.tables import TOWN_HOUR
from hazecut_view.api.context import Context
from hazecut_view.api.v1 import schemas
from hazecut_view.api.v1.paging import RowPage, build_list_response, convert_rows
from hazecut_view.api.v1.parameters import PathSite, create_router

router = create_router("history")

_NO_LIMIT = -1  # As SQLite reads it.
_EPISODE_COLUMNS = {"start": int, "end": int, "mean_pm25": float, "peak_pm25": float}


@router.get("/sites/{site}/hours", response_model=schemas.Page[schemas.TownHour])
def list_town_hours(context: Context, site: PathSite, page: RowPage) -> Response:
    """List the mean and the peak of each frame."""
    rows = page.read_rows(context.store, TOWN_HOUR, site.name).cast({"sensors": pl.Int64})
    return page.build_response(convert_rows(rows.select(*schemas.TownHour.model_fields)))


@router.get("/sites/{site}/boundaries", response_model=schemas.Page[schemas.Boundary])
def list_boundaries(context: Context, site: PathSite, page: RowPage) -> Response:
    items = [
        asdict(boundary)
        | {"time": format_iso(boundary.time), "detected_at": format_iso(boundary.detected_at)}
        for boundary in read_boundaries(context.store, site.name, page.start, page.end)
    ]
    return page.build_response(items)


@router.get("/sites/{site}/episodes", response_model=schemas.Page[schemas.Episode])
def list_episodes(context: Context, site: PathSite, page: RowPage) -> Response:
    """List the episodes that overlap the period."""
    run = load_run(context.store, site.name, include_maps=False)
    types = dict(run.typing.episodes["start", "type"].iter_rows()) if run else {}
    episodes = read_episodes(context.store, site.name, page.start, page.end)[: page.limit + 1]
    rows = pl.DataFrame(map(astuple, episodes), _EPISODE_COLUMNS, orient="row").with_columns(
        hours=(pl.col("end") - pl.col("start")) // HOUR,
        type=pl.col("start").replace_strict(types, default=None, return_dtype=pl.Int64),
    )
    rows = join_episodes(rows, run.explanation if run else Explanation())
    return page.build_response(convert_rows(convert_times(rows)), "start")


@router.get("/sites/{site}/events", response_model=schemas.Page[schemas.Event])
def list_events(context: Context, site: PathSite, page: RowPage) -> Response:
    """List the last nightly run's pollution events that overlap the period."""
    rows = read_events(context.store, site.name, page.start, page.end).sort("start")
    return page.build_response(convert_rows(convert_times(rows)), "start")


@router.get("/sites/{site}/alerts", response_model=schemas.Page[schemas.Alert])
def list_alerts(context: Context, site: PathSite, page: RowPage) -> Response:
    """List the alerts raised in the period. A page exceeds `limit` only to end on a new second."""
    read_alerts = partial(read_past_alerts, context.settings.hub.data, site.name)
    alerts = read_alerts(page.start, page.end, page.limit)
    if len(alerts) == page.limit:  # Add the rest of the last second, and the first alert after it.
        end = alerts[-1].raised_at + 1
        alerts = read_alerts(page.start, end, _NO_LIMIT) + read_alerts(end, page.end, 1)
    open_ids = {alert.id for alert in read_open_alerts(context.store, site.name, context.clock())}
    items = [
        alert.facts
        | {name: getattr(alert, name) for name in ("id", "kind", "title", "message")}
        | {"time": format_iso(alert.time), "raised_at": format_iso(alert.raised_at)}
        | {"open": alert.id in open_ids}
        for alert in alerts
    ]
    return page.build_response(items, "raised_at")


@router.get("/sites/{site}/types", response_model=schemas.Page[schemas.EpisodeType])
def list_types(context: Context, site: PathSite) -> Response:
    """List the episode types of the last nightly run."""
    items = [
        {name: getattr(episode_type, name) for name in schemas.EpisodeType.model_fields}
        | {"gei": episode_type.gei.round(2).tolist(), "field": episode_type.field.round(1).tolist()}
        for episode_type in load_types(context.store, site.name)
    ]
    return build_list_response(items)
