"""Build Grafana's provisioning files: the datasource, dashboards and alert rules."""

import json

from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.tables import HEARTBEAT_SLOT_SECONDS
from hazecut_view.grafana.dashboards.episodes import build_episodes_dashboard
from hazecut_view.grafana.dashboards.fleet import build_fleet_dashboard
from hazecut_view.grafana.dashboards.forecast import build_forecast_dashboard
from hazecut_view.grafana.dashboards.now import build_now_dashboard
from hazecut_view.grafana.dashboards.sensor import build_sensor_dashboard
from hazecut_view.grafana.panels import DATASOURCE, Json, build_target


def build_provisioning_files() -> dict[str, str]:
    """Map each relative path to its text. The .yaml files hold JSON, which is valid YAML."""
    datasource = DATASOURCE | {
        "name": "hazecut",
        "access": "proxy",
        "url": "$HAZECUT_STORE_URL",
        "user": "grafana",
        "jsonData": {"dbName": "$HAZECUT_STORE_DATABASE", "httpMode": "GET"},
        "secureJsonData": {"password": "$HAZECUT_GRAFANA_PASSWORD"},
        "isDefault": True,
    }
    provider = {"name": "hazecut", "folder": "hazecut", "type": "file"} | {
        "options": {"path": "/etc/grafana/dashboards"}
    }
    group = {
        "name": "hazecut",
        "folder": "hazecut",
        "interval": "1m",
        "rules": _build_alert_rules(),
    }
    files = {
        "provisioning/datasources/hazecut.yaml": {"apiVersion": 1, "datasources": [datasource]},
        "provisioning/dashboards/hazecut.yaml": {"apiVersion": 1, "providers": [provider]},
        "provisioning/alerting/hazecut.yaml": {"apiVersion": 1, "groups": [group]},
        "dashboards/now.json": build_now_dashboard(),
        "dashboards/episodes.json": build_episodes_dashboard(),
        "dashboards/fleet.json": build_fleet_dashboard(),
        "dashboards/sensor.json": build_sensor_dashboard(),
        "dashboards/forecast.json": build_forecast_dashboard(),
    }
    return {path: json.dumps(content, indent=2) + "\n" for path, content in files.items()}


def _build_alert_rules() -> list[Json]:
    heartbeats = 'FROM "hub_health" WHERE $timeFilter GROUP BY'
    slots = f"time({HEARTBEAT_SLOT_SECONDS}s)"
    return [
        _build_alert_rule(
            "Hub is down",
            "The stream processor of {{ $labels.site }} has stopped writing its heartbeat.",
            # A range of one week keeps a stopped site among the query's series.
            (f'SELECT count("updated") {heartbeats} {slots}, "site" fill(0)', 7 * DAY),
            {"type": "lt", "params": [1]},
        )
        | {"noDataState": "Alerting", "execErrState": "Alerting"},
        _build_alert_rule(
            "Nodes are silent",
            "Silent nodes in {{ $labels.site }}: {{ $values.B.Value }}. See the Fleet dashboard.",
            (f'SELECT last("silent_nodes") {heartbeats} "site"', 2 * HOUR),
            {"type": "gt", "params": [0]},
        )
        # "Hub is down" already reports a stopped hub or an unreachable store.
        | {"noDataState": "OK", "execErrState": "KeepLast"},
    ]


def _build_alert_rule(title: str, summary: str, query: tuple[str, int], evaluator: Json) -> Json:
    query_text, range_seconds = query
    expressions: dict[str, Json] = {
        "B": {"type": "reduce", "expression": "A", "reducer": "last"},
        "C": {"type": "threshold", "expression": "B", "conditions": [{"evaluator": evaluator}]},
    }
    query_step = {
        "refId": "A",
        "datasourceUid": DATASOURCE["uid"],
        "model": build_target(query_text, "time_series"),
    }
    return {
        "uid": "hazecut-" + title.lower().replace(" ", "-"),
        "title": title,
        "condition": "C",
        "for": "5m",
        "annotations": {"summary": summary},
        # In labels, and only there, Grafana expands a single $ as an environment variable.
        "labels": {"hazecut_site": "{{ $$labels.site }}"},
        "data": [
            query_step | {"relativeTimeRange": {"from": range_seconds, "to": 0}},
            *(
                {"refId": name, "datasourceUid": "__expr__", "model": {"refId": name} | model}
                for name, model in expressions.items()
            ),
        ],
    }
