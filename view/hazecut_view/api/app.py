"""Assemble the ASGI application from its routes, error responses and middleware."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from hazecut_core.errors import HazecutError
from hazecut_view.api import monitoring, page_routes
from hazecut_view.api.caching import CachingMiddleware
from hazecut_view.api.context import HubContext
from hazecut_view.api.guards import ApiCorsMiddleware, RequestGuard
from hazecut_view.api.v1 import frames, history, sensors, sites

_API_PREFIX = "/api/v1"
_DESCRIPTION = (
    "Read-only air quality data of a hazecut hub. Concentrations are µg/m³, times are ISO 8601 "
    "in UTC, an hour is named by its start, and an `end` is exclusive. Later releases add fields "
    "and paths, and remove none."
)


def create_app(context: HubContext, is_loopback_only: bool) -> ASGIApp:
    """Create the application that serves `context`. See `RequestGuard` for `is_loopback_only`."""
    api = FastAPI(
        title="hazecut",
        version="1",
        description=_DESCRIPTION,
        openapi_url=f"{_API_PREFIX}/openapi.json",
        docs_url=None,  # Both viewers load scripts from a CDN.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            (HazecutError, HTTPException, RequestValidationError), _handle_error
        ),
    )
    api.state.context = context
    api.include_router(page_routes.router)
    api.include_router(monitoring.router)
    for module in (sites, sensors, frames, history):
        api.include_router(module.router, prefix=_API_PREFIX)
    hub = context.settings.hub
    app = RequestGuard(CachingMiddleware(api, context.clock), is_loopback_only, hub.public_url)
    return ApiCorsMiddleware(app, hub.cors_origins) if hub.cors_origins else app


async def _handle_error(request: Request, error: Exception) -> Response:
    is_api_request = request.scope["path"].startswith(_API_PREFIX)
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status = HTTPStatus.UNPROCESSABLE_ENTITY if is_api_request else HTTPStatus.NOT_FOUND
        detail = "; ".join(f"{cause['loc'][1]}: {cause['msg']}" for cause in error.errors())
    else:
        status, detail = HTTPStatus.SERVICE_UNAVAILABLE, f"The hub reports: {error}."
    if is_api_request:
        return JSONResponse({"detail": detail}, status)
    return PlainTextResponse(detail, status)
