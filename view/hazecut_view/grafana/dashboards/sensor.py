"""The Sensor dashboard: one sensor's history."""

from hazecut_view.grafana import panels
from hazecut_view.grafana.dashboards.base import (
    HOURLY_GROUPING,
    SITE_FILTER,
    build_dashboard,
)
from hazecut_view.grafana.panels import (
    PM25_FORMAT,
    Json,
    add_layout,
    limit_to_recent,
)


def build_sensor_dashboard() -> Json:
    sensor_hours = f'FROM "sensor_hour" WHERE {SITE_FILTER} AND "sensor" =~ /^${{sensor:regex}}$/'
    hours = (
        'SELECT mean("pm25") AS "Raw", mean("value") AS "Calibrated" '
        f"{sensor_hours} AND {HOURLY_GROUPING}"
    )
    flags = (
        f'SELECT "flag" AS "Flag", "pm25" AS "Raw" {sensor_hours} AND "flag" =~ /./ AND $timeFilter'
    )
    readings = (
        f'SELECT "pm25" AS "Raw" FROM "reading" WHERE {SITE_FILTER} '
        'AND "node" =~ /^${sensor:regex}$/ AND $timeFilter'
    )
    readings_panel = panels.build_series_panel(readings, PM25_FORMAT)
    readings_panel["fieldConfig"]["defaults"]["custom"] |= {"drawStyle": "points"}
    return build_dashboard(
        "Sensor",
        "7d",
        add_layout(
            "Hourly means",
            "The two are equal where no calibration applies. Flagged hours are included.",
            (0, 0, 24, 10),
            panels.build_series_panel(hours, PM25_FORMAT),
        ),
        add_layout(
            "Readings",
            "The last three hours, as measured.",
            (0, 10, 14, 9),
            limit_to_recent(readings_panel),
        ),
        add_layout(
            "Flagged hours",
            "These are not in the frames.",
            (14, 10, 10, 9),
            panels.build_table_panel(flags, "Time", {"Raw": PM25_FORMAT}),
        ),
        sensor=f'SHOW TAG VALUES FROM "sensor_hour" WITH KEY = "sensor" WHERE {SITE_FILTER}',
    )
