"""The Fleet dashboard: the health of the hub and its nodes."""

from hazecut_view.grafana import panels
from hazecut_view.grafana.dashboards.base import (
    HOURLY_GROUPING,
    LATEST_ROW,
    SITE_FILTER,
    build_dashboard,
)
from hazecut_view.grafana.panels import (
    RELATIVE_TIME_FORMAT,
    Json,
    add_layout,
    limit_to_recent,
)


def build_fleet_dashboard() -> Json:
    heartbeat = (
        f'SELECT "updated" * 1000 AS "Heard" FROM "hub_health" WHERE {SITE_FILTER} {LATEST_ROW}'
    )
    silent = (
        f'SELECT last("silent_nodes") AS "Silent" '
        f'FROM "hub_health" WHERE {SITE_FILTER} AND $timeFilter'
    )
    sensor_counts = (
        f'SELECT mean("sensors") AS "Sensors" '
        f'FROM "town_hour" WHERE {SITE_FILTER} AND {HOURLY_GROUPING}'
    )
    nodes = (
        'SELECT "trouble" AS "Trouble", "summary" AS "State", '
        '"last_reading" * 1000 AS "Last reading", "backlog" AS "Backlog", "clock" AS "Clock", '
        '"flag" AS "Flag", "version" AS "Version" '
        f'FROM "node_health" WHERE {SITE_FILTER} AND $timeFilter GROUP BY "node" {LATEST_ROW}'
    )
    never_mapping = {"mappings": [{"type": "value", "options": {"0": {"text": "never"}}}]}
    node_field_configs: dict[str, Json] = {
        "Time": {"custom.hidden": True},
        "Last reading": RELATIVE_TIME_FORMAT | never_mapping,
    }
    nonzero_thresholds = panels.build_thresholds((None, "green"), (1, "red"))
    return build_dashboard(
        "Fleet",
        "7d",
        add_layout(
            "Hub",
            "Its last heartbeat.",
            (0, 0, 6, 5),
            panels.build_stat_panel(heartbeat, "Heard", RELATIVE_TIME_FORMAT),
        ),
        add_layout(
            "Silent nodes",
            "Nodes in service whose readings are overdue.",
            (6, 0, 4, 5),
            limit_to_recent(panels.build_stat_panel(silent, "Silent", nonzero_thresholds)),
        ),
        add_layout(
            "Sensors in use",
            "In each frame.",
            (10, 0, 14, 5),
            panels.build_series_panel(sensor_counts, {}),
        ),
        add_layout(
            "Nodes",
            "The worst come first.",
            (0, 5, 24, 18),
            limit_to_recent(panels.build_table_panel(nodes, "Trouble", node_field_configs)),
        ),
    )
