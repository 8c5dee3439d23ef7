"""Build the document of the Patterns tab: time variation, daily means and means by wind."""

import polars as pl

from hazecut_core.analysis import patterns
from hazecut_core.analysis.air_quality.daily_limits import MIN_HOURS_PER_DAY
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.series import find_history_start
from hazecut_core.storage.queries.weather import read_weather
from hazecut_core.storage.tables import SENSOR_HOUR, TOWN_HOUR
from hazecut_view.documents.builders import Document
from hazecut_view.documents.hourly import SENSOR_FIELDS


def build_patterns_document(
    series: pl.DataFrame, weather: pl.DataFrame | None, timezone: str
) -> Document:
    """Each table maps a sensor of `series` to its columns. `day` counts from 1970-01-01."""
    calendar = patterns.compute_calendar(series, timezone)
    return {
        "variation": _group_columns(patterns.compute_time_variation(series, timezone)),
        "calendar": _group_columns(calendar.select("sensor", pl.col("day").to_physical(), "mean")),
        "polar": {}
        if weather is None
        else _group_columns(patterns.compute_polar_means(series, weather)),
        "ring_edges": patterns.RING_EDGES,
        "sector_count": patterns.SECTOR_COUNT,
        "min_polar_hours": patterns.MIN_POLAR_HOURS,
        "min_day_hours": MIN_HOURS_PER_DAY,
    }


def read_patterns(store: Store, site: Site, sensor: str, now: float) -> Document:
    """Summarize the history of `sensor`, or of the site's mean if it is `SITE_SERIES`."""
    period = (site.name, find_history_start(store, site.name), truncate_to_hour(now))
    if sensor == patterns.SITE_SERIES:
        hours = store.read(TOWN_HOUR, *period, fields=["mean_pm25"])
        series = patterns.build_site_series(*hours.select(to_epoch_seconds(), "mean_pm25"))
    else:
        hours = store.read(SENSOR_HOUR, *period, fields=SENSOR_FIELDS, tags={"sensor": sensor})
        series = patterns.build_sensor_series(hours)
    return build_patterns_document(series, read_weather(store, *period), site.timezone)


def _group_columns(table: pl.DataFrame) -> Document:
    groups = table.with_columns(pl.col(pl.Float64).round(1)).group_by("sensor").agg(pl.all())
    return {row.pop("sensor"): row for row in groups.sort("sensor").iter_rows(named=True)}
