"""Routes for a site's hourly frames, as arrays and as GeoJSON."""

from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Depends, HTTPException, Response

from hazecut_core.analysis.records import Frames
from hazecut_core.model.locations import Area
from hazecut_core.model.time import HOUR, format_iso, truncate_to_hour
from hazecut_core.storage.queries.series import read_frames
from hazecut_core.storage.tables import TOWN_HOUR
from hazecut_view.api.context import Context, encode_response
from hazecut_view.api.v1 import schemas
from hazecut_view.api.v1.paging import PageRequest, define_page_parameters
from hazecut_view.api.v1.parameters import PathSite, Time, create_router, to_seconds

router = create_router("frames")

_MAP_NAMES = ("pm25", "level", "support")
_COORDINATE_DECIMALS = 6
_GEOJSON_MEDIA_TYPE = "application/geo+json"


def _find_frame(context: Context, site: PathSite, time: Time | Literal["latest"]) -> dict[str, Any]:
    if isinstance(time, datetime):
        start = truncate_to_hour(to_seconds(time))
    else:
        start = int(context.store.get_last_time(TOWN_HOUR, site.name, context.clock()) or 0)
    frames = read_frames(context.store, site.name, start, start + HOUR)
    for frame in _describe_frames(frames, site.area):
        return frame
    raise HTTPException(HTTPStatus.NOT_FOUND, "This site has no frame for that hour.")


PathFrame = Annotated[dict[str, Any], Depends(_find_frame)]
FramePage = Annotated[PageRequest, Depends(define_page_parameters(24, 168))]


@router.get("/sites/{site}/frames", response_model=schemas.Page[schemas.Frame])
def list_frames(context: Context, site: PathSite, page: FramePage) -> Response:
    """An hour with too few sensors has no frame."""
    times = page.read_rows(context.store, TOWN_HOUR, site.name)["time"]
    end = times[-1].timestamp() + 1 if len(times) else page.start
    frames = read_frames(context.store, site.name, page.start, end)
    return page.build_response(_describe_frames(frames, site.area))


@router.get("/sites/{site}/frames/{time}", response_model=schemas.Frame)
def get_frame(frame: PathFrame) -> Response:
    """Get the frame of the hour that contains `time`."""
    return encode_response(frame)


@router.get(
    "/sites/{site}/frames/{time}/geojson",
    response_model=schemas.FrameFeatures,
    responses={200: {"content": {_GEOJSON_MEDIA_TYPE: {}}}},
)
def get_frame_geojson(frame: PathFrame) -> Response:
    lat_edges, lon_edges = _compute_edges(frame["lat"]), _compute_edges(frame["lon"])
    features = []
    for row, column in np.ndindex(len(frame["lat"]), len(frame["lon"])):
        (north, south), (west, east) = lat_edges[row : row + 2], lon_edges[column : column + 2]
        # RFC 7946 requires a counterclockwise exterior ring.
        ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        properties = {"time": frame["time"], "row": row, "col": column}
        features.append(
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [ring]},
                "properties": properties | {name: frame[name][row][column] for name in _MAP_NAMES},
            }
        )
    collection = {"type": "FeatureCollection", "features": features}
    return encode_response(collection, _GEOJSON_MEDIA_TYPE)


def _describe_frames(frames: Frames, area: Area) -> list[dict[str, Any]]:
    # Until a replay ends, stored frames can have the cell count of previous settings.
    area = Area(area.centre, area.size_km, frames.pm25.shape[1] or area.cells)
    axes = {
        "lat": area.lat.round(_COORDINATE_DECIMALS).tolist(),
        "lon": area.lon.round(_COORDINATE_DECIMALS).tolist(),
    }
    return [
        {"time": format_iso(time), "sensors": int(frames.sensors[index])}
        | axes
        | {
            "pm25": frames.pm25[index].astype(np.float64).round(2).tolist(),
            "level": frames.level[index].tolist(),
            "support": frames.support[index].tolist(),
        }
        for index, time in enumerate(frames.time.tolist())
    ]


def _compute_edges(centers: list[float]) -> list[float]:
    step = (centers[-1] - centers[0]) / (len(centers) - 1)
    return [
        round(centers[0] + (index - 0.5) * step, _COORDINATE_DECIMALS)
        for index in range(len(centers) + 1)
    ]
