"""`/healthz` for uptime checks, and `/metrics` for Prometheus."""

from collections import Counter
from http import HTTPStatus

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import Metric

from hazecut_core.analysis.air_quality.categories import CATEGORY_LABELS
from hazecut_core.config.settings import Site
from hazecut_core.storage.queries.heartbeat import read_heartbeat
from hazecut_core.storage.queries.node_health import STATES, list_node_health
from hazecut_core.storage.queries.problems import list_storage_problems
from hazecut_core.storage.queries.runs import get_last_run_time
from hazecut_view.api.context import Context, HubContext

router = APIRouter(include_in_schema=False)

_METRICS_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# A name that ends in `_total` is a counter, and any other is a gauge.
_HELP_TEXTS = {
    "problems": "Problems that /healthz lists for the site.",
    "heartbeat_timestamp_seconds": "The stream processor's last heartbeat.",
    "closed_until_timestamp_seconds": "The end of the last closed hour.",
    "nightly_run_timestamp_seconds": "The last nightly run.",
    "readings_stored_total": "Readings stored since the stream processor started.",
    "rejections_total": "Payloads, readings and values rejected from the nodes in service.",
    "nodes": "Nodes in each state of `hazecut node list`.",
    "backlog_readings": "Readings that wait in the nodes' spools.",
    "open_alerts": "Alerts in force.",
    "category": "1 for the current category, otherwise 0.",
    "fresh_sensors": "Sensors with a fresh reading.",
    "mean_pm25": "The current mean in ug/m3. Absent without fresh readings.",
    "max_pm25": "The highest current reading in ug/m3. Absent without fresh readings.",
    "sensor_pm25": "A sensor's fresh reading in ug/m3. Absent while the sensor is faulty.",
}


@router.get("/healthz")
def check_health(context: Context) -> Response:
    lines = _list_storage_problems(context) + [
        f"{name}: {problem}" for name in context.sites for problem in context.list_problems(name)
    ]
    if lines:
        return PlainTextResponse("\n".join(lines) + "\n", HTTPStatus.SERVICE_UNAVAILABLE)
    return PlainTextResponse("ok\n")


@router.get("/metrics")
def get_metrics(context: Context) -> Response:
    collector, storage_problem_count = _SiteCollector(), len(_list_storage_problems(context))
    for site in context.sites.values():
        problem_count = storage_problem_count + len(context.list_problems(site.name))
        collector.add_sample("problems", site, problem_count)
        _add_health_samples(collector, context, site)
        _add_air_samples(collector, context, site)
    registry = CollectorRegistry()
    registry.register(collector)
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=_METRICS_MEDIA_TYPE)


class _SiteCollector:
    def __init__(self) -> None:
        self._metrics = {
            name: Metric(
                f"hazecut_{name.removesuffix('_total')}",
                help_text,
                "counter" if name.endswith("_total") else "gauge",
            )
            for name, help_text in _HELP_TEXTS.items()
        }

    def add_sample(self, name: str, site: Site, value: float | None, **labels: str) -> None:
        """Omit a `value` of None, since 0 would read as clean air."""
        if value is not None:
            self._metrics[name].add_sample(f"hazecut_{name}", {"site": site.name} | labels, value)

    def collect(self) -> list[Metric]:
        return list(self._metrics.values())


def _list_storage_problems(context: HubContext) -> list[str]:
    site_name = context.settings.sites[0].name
    return list_storage_problems(context.store, site_name, context.settings.hub.data)


def _add_health_samples(collector: _SiteCollector, context: HubContext, site: Site) -> None:
    store, now, add_sample = context.store, context.clock(), collector.add_sample
    if heartbeat := read_heartbeat(store, site.name, now):
        add_sample("heartbeat_timestamp_seconds", site, heartbeat.updated)
        add_sample("closed_until_timestamp_seconds", site, heartbeat.closed_until)
        add_sample("readings_stored_total", site, heartbeat.stored)
        add_sample("rejections_total", site, heartbeat.rejected)
    add_sample("nightly_run_timestamp_seconds", site, get_last_run_time(store, site.name))
    nodes = list_node_health(store, site, context.get_accounts(), now)
    state_counts = Counter(node.state for node in nodes)
    for state in STATES:
        add_sample("nodes", site, state_counts[state], state=state)
    add_sample("backlog_readings", site, sum(node.backlog for node in nodes))


def _add_air_samples(collector: _SiteCollector, context: HubContext, site: Site) -> None:
    conditions, add_sample = context.conditions.get_conditions(site), collector.add_sample
    add_sample("open_alerts", site, len(conditions.alerts))
    add_sample("fresh_sensors", site, len(conditions.sensors))
    add_sample("mean_pm25", site, conditions.mean_pm25)
    add_sample("max_pm25", site, conditions.max_pm25)
    for category in CATEGORY_LABELS:
        add_sample("category", site, int(category == conditions.category), category=category)
    for sensor in conditions.sensors:
        if not sensor.is_faulty:
            add_sample("sensor_pm25", site, sensor.pm25, sensor=sensor.sensor)
