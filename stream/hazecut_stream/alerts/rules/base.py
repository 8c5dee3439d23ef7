"""The interface of an alert rule, and the events that the engine passes to every rule.

Times are Unix seconds, and concentrations are µg/m³.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import msgspec

from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.analysis.records import Boundary
from hazecut_core.config.alerts import SubscriptionKind
from hazecut_core.config.settings import Site
from hazecut_core.storage.queries.disk import DiskEstimate
from hazecut_stream.alerts.alert import Alert
from hazecut_stream.alerts.recent_hours import HourSummary, RecentHours, SensorHour
from hazecut_stream.alerts.recent_readings import RecentReadings


class KindPolicy(NamedTuple):
    """How alerts of one kind are routed and presented."""

    subscription: SubscriptionKind  # The entry of a recipient's `kinds` that selects them.
    severity: Literal["info", "success", "warning", "failure"] = "warning"
    superseded_by: tuple[str, ...] = ()  # A later alert of these kinds cancels a held one.
    opened_by: str | None = None  # For a kind that ends a condition, the kind that started it.
    in_every_digest: bool = False  # Otherwise only a subscriber's digest lists them.


class RuleContext(NamedTuple):
    """What a rule may read during any event."""

    site: Site
    hours: RecentHours
    readings: RecentReadings
    now: int


@dataclass(frozen=True)
class HoursEvent:
    """Hours were analyzed: live, as a revision or as a backlog. An hour may be repeated."""

    sensor_hours: Mapping[int, Sequence[SensorHour]]  # The hours that have ended, in time order.
    boundaries: Sequence[Boundary]
    # Alert only on the next two fields, so that a backlog raises nothing about the past.
    current_rows: Sequence[SensorHour]  # The newest hour's rows, or none if it is not current.
    current_hour: HourSummary | None  # The current frame, if its hour is in `sensor_hours`.


@dataclass(frozen=True)
class ReadingsEvent:
    """A batch of readings was added to `RuleContext.readings`."""

    sensors: Iterable[str]  # Those in the batch that have a PM2.5 sample.
    threshold: float  # The level that would raise the next `unhealthy` or `worse` alert.


@dataclass(frozen=True)
class NodeCheckEvent:
    """The periodic check of the site's nodes: once a minute in a live hub."""

    last_reading_times: Mapping[str, float]
    intervals: Mapping[str, float]  # Seconds between readings, by node.
    listening_since: int  # The engine's start, or its last clock step.


class Rule(msgspec.Struct):
    """Override the handlers that the rule needs. They do no I/O and read no clock.

    A rule's fields are its state. They are saved with its alerts, so each needs a default, and a
    released field's encoded name is fixed.
    """

    KINDS: ClassVar[Mapping[str, KindPolicy]] = {}  # Every kind that the rule raises.

    def on_hours(self, context: RuleContext, event: HoursEvent) -> Iterable[Alert]:
        return ()

    def on_hour_alert(
        self, context: RuleContext, event: HoursEvent, alert: Alert
    ) -> Iterable[Alert]:
        """Return the alerts that replace `alert`, which an earlier rule raised for `event`."""
        return (alert,)

    def on_readings(self, context: RuleContext, event: ReadingsEvent) -> Iterable[Alert]:
        """Called for every batch, so the cost must not grow with the site's sensor count."""
        return ()

    def on_scan(self, context: RuleContext, threshold: float) -> Iterable[Alert]:
        """Scan all sensors. Called after new readings, every 30 s or once per sensor count.
        `threshold` is as in `ReadingsEvent`."""
        return ()

    def on_node_check(self, context: RuleContext, event: NodeCheckEvent) -> Iterable[Alert]:
        return ()

    def on_clock_check(self, context: RuleContext, problem: str) -> Iterable[Alert]:
        """`problem` describes the fault of the hub's clock, and is empty if there is none."""
        return ()

    def on_disk_check(self, context: RuleContext, estimate: DiskEstimate) -> Iterable[Alert]:
        """Called at a start and then hourly."""
        return ()

    def on_forecast(self, context: RuleContext, forecast: Forecast) -> Iterable[Alert]:
        """Called for each issued forecast, and at a start for the stored one."""
        return ()

    def get_open_alerts(self, site: Site, now: int) -> Iterable[OpenAlert]:
        """Return the alerts in force at `now`, for the current conditions."""
        return ()

    def get_affected_nodes(self, site: Site, now: int) -> Mapping[str, list[str]]:
        """Return, by kind, the nodes whose condition persists. A held alert of that kind is sent
        only if one of its nodes is listed."""
        return {}

    def discard_future(self, now: int) -> None:
        """Remove state dated after `now`, which a clock that ran ahead has left."""
