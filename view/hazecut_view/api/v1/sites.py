"""Routes for the sites and their present state."""

from typing import Any

from fastapi import Response

from hazecut_core.analysis.forecast.records import build_forecast_document
from hazecut_core.config.feed_state import list_attributions
from hazecut_core.config.settings import Site
from hazecut_core.storage.queries.forecasts import read_current_forecast
from hazecut_view.api.context import Context, HubContext, encode_response
from hazecut_view.api.v1 import schemas
from hazecut_view.api.v1.paging import build_list_response
from hazecut_view.api.v1.parameters import PathSite, create_router

router = create_router("sites")


@router.get("/sites", response_model=schemas.Page[schemas.Site])
def list_sites(context: Context) -> Response:
    return build_list_response([_describe_site(context, site) for site in context.sites.values()])


@router.get("/sites/{site}", response_model=schemas.Site)
def get_site(context: Context, site: PathSite) -> Response:
    return encode_response(_describe_site(context, site))


@router.get("/sites/{site}/now", response_model=schemas.CurrentConditions)
def get_current_conditions(context: Context, site: PathSite) -> Response:
    conditions = context.conditions.get_conditions(site)
    return encode_response(conditions.to_document(site.position_decimals))


@router.get("/sites/{site}/forecast", response_model=schemas.Forecast)
def get_forecast(context: Context, site: PathSite) -> Response:
    forecast = read_current_forecast(context.store, site.name, context.clock())
    return encode_response(build_forecast_document(site.name, forecast))


def _describe_site(context: HubContext, site: Site) -> dict[str, Any]:
    return {
        "site": site.name,
        "centre": site.centre,
        "size_km": site.size_km,
        "cells": site.cells,
        "timezone": site.timezone,
        "language": site.language,
        "index": site.index,
        "unhealthy": site.alerts.unhealthy,
        "simulated": context.is_simulated,
        "attribution": [
            {"text": credit.text, "url": credit.url}
            for credit in list_attributions(context.settings, site)
        ],
    }
