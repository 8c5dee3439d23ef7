"""The Now dashboard: current values, the latest frame and the current episode."""

from hazecut_core.storage.queries.snapshots import SNAPSHOT_SLOT_SECONDS
from hazecut_view.grafana import panels
from hazecut_view.grafana.dashboards.base import (
    EPISODE_COLUMNS,
    EPISODE_FIELD_CONFIGS,
    HOURLY_GROUPING,
    LATEST_ROW,
    SITE_FILTER,
    build_dashboard,
)
from hazecut_view.grafana.panels import (
    DATASOURCE,
    PM25_FORMAT,
    RELATIVE_TIME_FORMAT,
    Json,
    add_layout,
    limit_to_recent,
)

_SNAPSHOT_PERIOD = f"{2 * SNAPSHOT_SLOT_SECONDS // 60}m"


def build_now_dashboard() -> Json:
    frame = f'FROM "frame" WHERE {SITE_FILTER} AND $timeFilter GROUP BY "cell" {LATEST_ROW}'
    mean = (
        f'SELECT last("mean_pm25") AS "Mean" FROM "town_hour" WHERE {SITE_FILTER} AND $timeFilter'
    )
    episode_type = (
        f'SELECT last("episode_type") AS "Type" '
        f'FROM "hub_health" WHERE {SITE_FILTER} AND $timeFilter'
    )
    episode = (
        f'SELECT "end" * 1000 AS "Until", {EPISODE_COLUMNS} '
        f'FROM "episode" WHERE {SITE_FILTER} {LATEST_ROW}'
    )
    hourly = (
        'SELECT mean("mean_pm25") AS "Town mean", max("peak_pm25") AS "Highest cell" '
        f'FROM "town_hour" WHERE {SITE_FILTER} AND {HOURLY_GROUPING}'
    )
    boundaries = f'SELECT "kind" FROM "boundary" WHERE {SITE_FILTER} AND $timeFilter'
    cells = panels.build_map_panel(
        f'SELECT "pm25", "lat", "lon" {frame}', "pm25", "square", panels.build_pm25_thresholds()
    )
    local = (
        'SELECT "value" AS "Hourly mean" FROM "sensor_hour" '
        f'WHERE {SITE_FILTER} AND "flag" = \'local\' AND $timeFilter GROUP BY "sensor" {LATEST_ROW}'
    )
    annotation = {
        "name": "Boundaries",
        "datasource": DATASOURCE,
        "enable": True,
        "iconColor": "blue",
        "target": panels.build_target(boundaries, "time_series")
        | {"textColumn": "kind", "fromAnnotations": True},
    }
    return build_dashboard(
        "Now",
        "7d",
        *_build_current_panels(),
        add_layout(
            "Latest frame", "PM2.5 in each cell, in µg/m³.", (0, 15, 11, 17), limit_to_recent(cells)
        ),
        add_layout(
            "Town mean",
            "PM2.5 in the latest frame.",
            (11, 15, 5, 4),
            limit_to_recent(panels.build_stat_panel(mean, "Mean", panels.build_pm25_thresholds())),
        ),
        add_layout(
            "Type of the current episode",
            "The stored type that it is most like.",
            (16, 15, 8, 4),
            limit_to_recent(panels.build_stat_panel(episode_type, "Type", {})),
        ),
        add_layout(
            "Latest episode",
            "It is under way if it lasts until the hour that closed last.",
            (11, 19, 13, 4),
            panels.build_table_panel(
                episode, "Time", EPISODE_FIELD_CONFIGS | {"Until": RELATIVE_TIME_FORMAT}
            ),
        ),
        add_layout(
            "PM2.5",
            "Lines mark boundaries.",
            (11, 23, 13, 9),
            panels.build_series_panel(hourly, PM25_FORMAT),
        ),
        add_layout(
            "Local smoke",
            "Sensors far above their neighbours in the last hours, with no evidence of a fault. "
            "They are not in the frame or the mean.",
            (0, 32, 24, 6),
            limit_to_recent(
                panels.build_table_panel(local, "Hourly mean", {"Hourly mean": PM25_FORMAT})
            ),
        ),
    ) | {"annotations": {"list": [annotation]}}


def _build_current_panels() -> list[Json]:
    site = (
        'SELECT "category" AS "Category", "mean_pm25" AS "Mean", "max_pm25" AS "Highest" '
        f'FROM "current_site" WHERE {SITE_FILTER} AND $timeFilter {LATEST_ROW}'
    )
    sensors = (
        'SELECT "pm25", "lat", "lon" FROM "current_sensor" '
        f'WHERE {SITE_FILTER} AND $timeFilter GROUP BY "sensor" {LATEST_ROW}'
    )
    thresholds = panels.build_pm25_thresholds()
    current_panels = [
        add_layout(
            "Sensors now",
            "Each sound sensor's newest PM2.5 in µg/m³, as on the page.",
            (0, 0, 16, 15),
            panels.build_map_panel(sensors, "pm25", "circle", thresholds),
        ),
        add_layout(
            "Air now",
            "The category that alerts use.",
            (16, 0, 8, 5),
            panels.build_stat_panel(site, "Category", {}),
        ),
        add_layout(
            "Mean now",
            "PM2.5 from the newest readings.",
            (16, 5, 8, 5),
            panels.build_stat_panel(site, "Mean", thresholds),
        ),
        add_layout(
            "Highest now",
            "The highest sound sensor.",
            (16, 10, 8, 5),
            panels.build_stat_panel(site, "Highest", thresholds),
        ),
    ]
    return [limit_to_recent(panel, _SNAPSHOT_PERIOD) for panel in current_panels]
