"""The query fragments, variables and settings that the dashboards share."""

from hazecut_view.grafana.panels import DATASOURCE, PM25_FORMAT, Json

# Grafana escapes a value for a regular expression, so a quote in a site's name stays text.
SITE_FILTER = '"site" =~ /^${site:regex}$/'
RUN_FILTER = f"{SITE_FILTER} AND \"slot\" = '$slot'"
# fill(null) renders an outage as a gap instead of extending the previous value.
HOURLY_GROUPING = "$timeFilter GROUP BY time(1h) fill(null)"
LATEST_ROW = "ORDER BY time DESC LIMIT 1"

EPISODE_COLUMNS = '"hours" AS "Hours", "mean_pm25" AS "Mean", "peak_pm25" AS "Peak"'
EPISODE_FIELD_CONFIGS: dict[str, Json] = {"Mean": PM25_FORMAT, "Peak": PM25_FORMAT}


def build_dashboard(title: str, period: str, *panel_list: Json, **variable_queries: str) -> Json:
    sites = 'SHOW TAG VALUES FROM "hub_health", "town_hour" WITH KEY = "site"'
    variables = [
        {"name": name, "type": "query", "datasource": DATASOURCE, "query": query}
        # Refresh on each time range change, since every nightly run switches the slot.
        | {"refresh": 2, "sort": 1, "hide": 2 if name == "slot" else 0}
        for name, query in {"site": sites, **variable_queries}.items()
    ]
    dashboard_links = {"type": "dashboards", "tags": ["hazecut"], "includeVars": True}
    return {
        "uid": f"hazecut-{title.lower()}",
        "title": title,
        "tags": ["hazecut"],
        "schemaVersion": 41,
        "editable": False,
        "timezone": "browser",
        "refresh": "1m",
        "time": {"from": f"now-{period}", "to": "now"},
        "links": [dashboard_links],
        "templating": {"list": variables},
        "panels": [{"id": number} | panel for number, panel in enumerate(panel_list, 1)],
    }
