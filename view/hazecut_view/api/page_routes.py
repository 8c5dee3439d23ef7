"""The page and its private documents, which are compact and may change with any release.

Handlers that query the store are synchronous, so that FastAPI runs them in its thread pool.
"""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import HTMLResponse

from hazecut_core.config.settings import Site
from hazecut_view.api.context import Context, encode_response
from hazecut_view.documents import explanations, patterns, stored
from hazecut_view.page.rendering import load_modules, render_live_page

router = APIRouter(include_in_schema=False)


async def _get_queried_site(context: Context, site: str | None = None) -> Site:
    return context.get_site(site)


QueriedSite = Annotated[Site, Depends(_get_queried_site)]
Seconds = Annotated[int, Query(gt=-(10**11), lt=10**11)]
DayNumber = Annotated[int, Path(gt=-(10**6), lt=10**6)]


@router.get("/")
def get_page(context: Context, site: str | None = None, embed: str | None = None) -> Response:
    name = site or context.get_site(None).name
    preloaded_site = name if name in context.sites and embed is None else None
    return HTMLResponse(render_live_page(context.settings, context.is_simulated, preloaded_site))


@router.get("/modules/{file_name}")
async def get_module(file_name: str) -> Response:
    if (source := load_modules().get(file_name)) is None:
        raise HTTPException(404, f"the page has no module {file_name!r}")
    return Response(source, media_type="text/javascript; charset=utf-8")


@router.get("/api/status")
def get_status_document(context: Context, site: QueriedSite) -> Response:
    return encode_response(stored.read_status(context.store, site, context.clock()))


@router.get("/api/site")
def get_site_document(context: Context, site: QueriedSite) -> Response:
    return encode_response(stored.read_site(site, context.settings, context.is_simulated))


@router.get("/api/period")
def get_period_document(
    context: Context, site: QueriedSite, start: Seconds, end: Seconds
) -> Response:
    return encode_response(stored.read_period(context.store, site, start, end, context.clock()))


@router.get("/api/daily")
def get_daily_document(
    context: Context, site: QueriedSite, start: Seconds, end: Seconds
) -> Response:
    return encode_response(stored.read_daily(context.store, site, start, end, context.clock()))


@router.get("/api/day-{day_number}")
def get_day_document(context: Context, site: QueriedSite, day_number: DayNumber) -> Response:
    return encode_response(stored.read_day(context.store, site, day_number))


@router.get("/api/types")
def get_types_document(context: Context, site: QueriedSite) -> Response:
    return encode_response(stored.read_types(context.store, site))


@router.get("/api/events")
def get_events_document(context: Context, site: QueriedSite) -> Response:
    return encode_response(explanations.read_events(context.store, site))


@router.get("/api/patterns")
def get_patterns_document(context: Context, site: QueriedSite, sensor: str = "") -> Response:
    return encode_response(patterns.read_patterns(context.store, site, sensor, context.clock()))


@router.get("/api/nodes")
def get_nodes_document(context: Context, site: QueriedSite) -> Response:
    nodes = stored.read_nodes(context.store, site, context.get_accounts(), context.clock())
    return encode_response({"nodes": nodes, "problems": context.list_problems(site.name)})
