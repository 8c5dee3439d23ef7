"""The Forecast dashboard: the next 24 hours, and the skill of recent forecasts."""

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
)


def build_forecast_dashboard() -> Json:
    band = (
        'SELECT mean("pm25") AS "Forecast", mean("lower") AS "Lower", mean("upper") AS "Upper" '
        f'FROM "forecast_latest" WHERE {SITE_FILTER} AND {HOURLY_GROUPING}'
    )
    observed = (
        'SELECT mean("mean_pm25") AS "Observed" '
        f'FROM "town_hour" WHERE {SITE_FILTER} AND {HOURLY_GROUPING}'
    )
    risk = (
        'SELECT mean("p_unhealthy") AS "Probability" '
        f'FROM "forecast_latest" WHERE {SITE_FILTER} AND {HOURLY_GROUPING}'
    )
    issue = (
        'SELECT "status" AS "Status", "mae_ratio" AS "Error ratio", "coverage" AS "Coverage" '
        f'FROM "forecast_issue" WHERE {SITE_FILTER} {LATEST_ROW}'
    )
    percent_format = {"unit": "percentunit", "decimals": 0}
    issue_field_configs: dict[str, Json] = {
        "Time": RELATIVE_TIME_FORMAT,
        "Error ratio": {"decimals": 2},
        "Coverage": percent_format,
    }
    band_panel = panels.build_band_panel(band, "Lower", "Upper")
    band_panel["targets"].append(band_panel["targets"][0] | {"refId": "B", "query": observed})
    return build_dashboard(
        "Forecast",
        "2d",
        add_layout(
            "Town mean forecast",
            "With its 80% interval. A past hour shows its last forecast.",
            (0, 0, 24, 11),
            band_panel,
        ),
        add_layout(
            "Chance of unhealthy air",
            "That the town's mean reaches the unhealthy level.",
            (0, 11, 24, 7),
            panels.build_series_panel(risk, percent_format | {"max": 1}),
        ),
        add_layout(
            "Latest forecast",
            "An error ratio below 1 beats 'no change'. Coverage should be near 80%.",
            (0, 18, 24, 4),
            panels.build_table_panel(issue, "Time", issue_field_configs),
        ),
    ) | {"time": {"from": "now-2d", "to": "now+24h"}}
