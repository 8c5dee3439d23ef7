"""The parameters and error responses that the routes share."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Path
from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

from hazecut_core.config.settings import Site
from hazecut_view.api.context import Context
from hazecut_view.api.v1.schemas import Error

MAX_TIME = 2**33  # Unix seconds. InfluxDB's times end in 2262.


def create_router(tag: str) -> APIRouter:
    return APIRouter(
        tags=[tag],
        responses={
            304: {"description": "`If-None-Match` holds the current ETag."},
            404: {"model": Error, "description": "There is no such site, sensor or frame."},
            422: {"model": Error, "description": "A parameter is invalid."},
            503: {"model": Error, "description": "The hub cannot read its store or its files."},
        },
    )


def to_seconds(time: datetime) -> float:
    """Convert `time` to Unix seconds, clipped to the range of the stores."""
    return min(max(time.timestamp(), 0), MAX_TIME)


def _check_seconds(text: str) -> float | str:
    """Reject a number beyond `MAX_TIME`, which pydantic would read as milliseconds."""
    try:
        seconds = float(text)
    except ValueError:
        return text
    if not abs(seconds) <= MAX_TIME:
        raise ValueError(f"Unix seconds must be within ±{MAX_TIME}")
    return seconds


def _set_default_timezone(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


async def _get_path_site(context: Context, site: Annotated[str, Path(min_length=1)]) -> Site:
    return context.get_site(site)


PathSite = Annotated[Site, Depends(_get_path_site)]
Time = Annotated[
    datetime,
    BeforeValidator(_check_seconds),
    AfterValidator(_set_default_timezone),
    WithJsonSchema(
        {
            "description": "ISO 8601, in UTC unless it has an offset, or Unix seconds.",
            "anyOf": [
                {"type": "string", "format": "date-time"},
                {"type": "string", "format": "date"},
                {"type": "number", "minimum": -MAX_TIME, "maximum": MAX_TIME},
            ],
        }
    ),
]
