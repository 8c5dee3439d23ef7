"""Routes for a site's sensors, and their readings and hours."""

from http import HTTPStatus
from typing import Annotated, Any

import polars as pl
from fastapi import Depends, HTTPException, Response

from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_core.model.positions import round_locations
from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.storage.queries.calibrated_readings import calibrate_sensor_readings
from hazecut_core.storage.queries.node_records import read_node_records
from hazecut_core.storage.tables import READING, SENSOR_HOUR
from hazecut_view.api.context import Context, encode_response
from hazecut_view.api.v1 import schemas
from hazecut_view.api.v1.paging import RowPage, build_list_response, convert_rows
from hazecut_view.api.v1.parameters import PathSite, create_router

router = create_router("sensors")


def _find_sensor(context: Context, site: PathSite, sensor: str) -> dict[str, Any]:
    if location := _locate_published_sensors(site).get(sensor):
        return _describe_location(location)
    if sensor in read_node_records(context.store, site.name):
        return dict.fromkeys(schemas.Sensor.model_fields) | {"sensor": sensor}
    raise HTTPException(HTTPStatus.NOT_FOUND, "This site has no sensor of that name.")


PathSensor = Annotated[dict[str, Any], Depends(_find_sensor)]


@router.get("/sites/{site}/sensors", response_model=schemas.Page[schemas.Sensor])
def list_sensors(site: PathSite) -> Response:
    """List the sensors that have a position."""
    locations = _locate_published_sensors(site)
    return build_list_response([_describe_location(locations[name]) for name in sorted(locations)])


@router.get(
    "/sites/{site}/sensors/{sensor:path}/readings", response_model=schemas.Page[schemas.Reading]
)
def list_readings(context: Context, site: PathSite, sensor: PathSensor, page: RowPage) -> Response:
    rows = page.read_rows(context.store, READING, site.name, {"node": sensor["sensor"]})
    rows = calibrate_sensor_readings(context.store, site, rows)
    rows = _select_measured(rows, pl.col("value").round(2), pl.col("calibrated"))
    return page.build_response(convert_rows(rows))


@router.get(
    "/sites/{site}/sensors/{sensor:path}/hours", response_model=schemas.Page[schemas.SensorHour]
)
def list_sensor_hours(
    context: Context, site: PathSite, sensor: PathSensor, page: RowPage
) -> Response:
    rows = page.read_rows(context.store, SENSOR_HOUR, site.name, {"sensor": sensor["sensor"]})
    rows = _select_measured(
        rows,
        pl.col("count").cast(pl.Int64),
        pl.col("value"),
        pl.col("flag").replace("", None),
        (pl.col("calibration").fill_null("") != "").alias("calibrated"),
    )
    return page.build_response(convert_rows(rows.with_columns(pl.col(pl.Float64).round(2))))


# Registered last, since `sensor` may contain slashes.
@router.get("/sites/{site}/sensors/{sensor:path}", response_model=schemas.Sensor)
def get_sensor(sensor: PathSensor) -> Response:
    return encode_response(sensor)


def _locate_published_sensors(site: Site) -> dict[str, Location]:
    return locate_sensors(round_locations(load_site_locations(site), site.position_decimals))


def _describe_location(location: Location) -> dict[str, Any]:
    return {
        "sensor": location.sensor,
        "name": location.name or None,
        "role": location.role or None,
        "lat": location.lat,
        "lon": location.lon,
    }


def _select_measured(rows: pl.DataFrame, *columns: pl.Expr) -> pl.DataFrame:
    """Select `time`, `pm25`, `columns` and the other quantities that have a value in `rows`."""
    measured = (name for name in QUANTITIES if name != "pm25" and name in rows.columns)
    return rows.select("time", "pm25", *columns, *(name for name in measured if rows[name].count()))
