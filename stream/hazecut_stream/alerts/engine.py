"""The rule engine of one site. It is pure: time is an argument, and state is saved as bytes."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec
import polars as pl
from msgspec import field

from hazecut_core.analysis.air_quality.conditions import MAX_CLOCK_SKEW_SECONDS
from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.analysis.records import Analysis
from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_core.model.locations import Location
from hazecut_core.model.results import EpisodeType
from hazecut_core.model.time import HOUR
from hazecut_core.storage.queries.disk import DiskEstimate
from hazecut_stream.alerts.alert import Alert, RuleResult
from hazecut_stream.alerts.annotations import annotate_alert
from hazecut_stream.alerts.recent_hours import (
    SensorHour,
    group_sensor_hours,
    is_current,
)
from hazecut_stream.alerts.recent_readings import RecentReadings
from hazecut_stream.alerts.rules.base import (
    HoursEvent,
    NodeCheckEvent,
    ReadingsEvent,
    Rule,
    RuleContext,
)
from hazecut_stream.alerts.scope import Scope, ScopeState, get_scope_key

_MAX_CALL_GAP_SECONDS = 3 * HOUR  # A longer gap between calls is a clock step or a suspension.
_CLOCK_SETTLING_SECONDS = 60  # After a forward step, digests and held alerts wait this long.
_SCAN_INTERVAL_SECONDS = 30
_STARTUP_SECONDS = 60  # After a start, digests wait this long for the hours and the forecast.


class _EngineState(ScopeState):
    """Saved in alerts.sqlite: the encoded field names are fixed."""

    max_time: int = field(default=0, name="latest")  # The highest value that the clock has had.
    scopes: dict[str, ScopeState] = field(default_factory=dict)  # By `get_scope_key`.


class RuleEngine:
    """Passes each event to every scope's rules, and routes their alerts. Only the alerts of the
    site's own scope are published. `now` is in Unix seconds."""

    def __init__(
        self,
        site: Site,
        recipients: Sequence[Recipient],
        now: int,
        state: bytes | None = None,
        public_url: str | None = None,
    ) -> None:
        self._site = site
        self._state = msgspec.json.decode(state, type=_EngineState) if state else _EngineState()
        self._readings = RecentReadings(site)
        groups: dict[str, list[Recipient]] = {"": []}
        for recipient in recipients:
            if recipient.matches_site(site.name):
                groups.setdefault(get_scope_key(site, recipient), []).append(recipient)
        states = {key: self._state.scopes.get(key) or ScopeState() for key in groups if key}
        self._state.scopes = states
        self._scopes = [  # The first is the site's.
            Scope(site, members, states.get(key, self._state), self._readings, public_url)
            for key, members in groups.items()
        ]
        self._forecast: Forecast | None = None
        self._started_at = self._listening_since = self._last_call_time = now
        self._settling_until = self._scanned_at = self._unscanned_row_count = 0

    def save(self) -> bytes:
        return msgspec.json.encode(self._state)

    def set_fits(self, fits: Sequence[Fit]) -> None:
        """Set the calibration fits that apply to later readings."""
        self._readings.set_fits(fits)

    def get_next_thresholds(self) -> set[float]:
        """Return each scope's level that would raise its next `early`, `unhealthy` or `worse`."""
        return {scope.get_next_threshold() for scope in self._scopes}

    def get_open_alerts(self, now: int) -> list[OpenAlert]:
        """Return the site's alerts that are in force at `now`."""
        rules = self._scopes[0].rules
        return [alert for rule in rules for alert in rule.get_open_alerts(self._site, now)]

    def could_raise_all_clear(self, rows: Sequence[SensorHour], now: int) -> bool:
        """True if the hour of `rows` could raise or release an all-clear or a withdrawal."""
        return any(
            scope.has_pending_all_clear(now)
            and not any(
                row.pm25 >= scope.site.alerts.unhealthy
                and row.is_credible
                and scope.readings.is_followed(row.sensor)
                for row in rows
            )
            for scope in self._scopes
        )

    def process_hours(
        self,
        locations: Sequence[Location],
        analysis: Analysis,
        types: Sequence[EpisodeType],
        now: int,
    ) -> RuleResult:
        """Evaluate the hours in `analysis`, which may be live, revised or a backlog."""
        self._start_event(now)
        sensor_hours = group_sensor_hours(analysis.sensor_hours)
        newest_time = max(sensor_hours, default=0)
        current_rows = sensor_hours[newest_time] if is_current(newest_time, now) else []
        if current_rows and self._state.max_time > now + MAX_CLOCK_SKEW_SECONDS:
            self._discard_future(now)
        self._readings.set_locations(locations)
        if current_rows:
            self._readings.add_closed_hour(analysis.sensor_hours.tail(len(current_rows)))
        ended_hours = {time: rows for time, rows in sensor_hours.items() if time + HOUR <= now}

        def evaluate_scope(scope: Scope, context: RuleContext) -> list[Alert]:
            hours = scope.hours
            hours.types = types
            hours.add_frames(analysis.frames, sensor_hours)
            # An all-clear needs the hour's own rows, which the call for a later gap lacks.
            if (current_hour := hours.get_current(now)) and current_hour.time not in ended_hours:
                current_hour = None
            event = HoursEvent(ended_hours, analysis.boundaries, current_rows, current_hour)
            alerts: list[Alert] = []
            for rule in scope.rules:
                alerts = [new for old in alerts for new in rule.on_hour_alert(context, event, old)]
                alerts += rule.on_hours(context, event)
            return alerts

        return self._route_alerts(self._evaluate_scopes(evaluate_scope, now), now)

    def process_readings(
        self, locations: Sequence[Location], rows: pl.DataFrame, now: int
    ) -> RuleResult:
        """`rows` has `time`, `node`, `pm25` and any inputs of the site's corrections."""
        self._start_event(now)
        self._readings.set_locations(locations)
        self._readings.add_readings(rows, now)
        self._unscanned_row_count += len(rows)
        sensors = self._readings.samples.keys() & rows.get_column("node").to_list()
        is_scan_due = self._claim_scan(now)

        def evaluate_scope(scope: Scope, context: RuleContext) -> list[Alert]:
            event = ReadingsEvent(sensors, scope.get_next_threshold())
            alerts = [alert for rule in scope.rules for alert in rule.on_readings(context, event)]
            return alerts + _scan_sensors(scope, context) if is_scan_due else alerts

        alerts = self._evaluate_scopes(evaluate_scope, now)
        return self._route_alerts(alerts, now) if any(alerts) else RuleResult()

    def process_node_check(
        self, last_reading_times: Mapping[str, float], intervals: Mapping[str, float], now: int
    ) -> RuleResult:
        """Both mappings are by node, and `intervals` holds the seconds between readings."""
        self._start_event(now)
        event = NodeCheckEvent(last_reading_times, intervals, self._listening_since)
        is_scan_due = self._claim_scan(now)

        def evaluate_scope(scope: Scope, context: RuleContext) -> list[Alert]:
            alerts = _scan_sensors(scope, context) if is_scan_due else []
            return alerts + [
                new for rule in scope.rules for new in rule.on_node_check(context, event)
            ]

        return self._route_alerts(self._evaluate_scopes(evaluate_scope, now), now)

    def process_clock_check(self, problem: str, now: int) -> RuleResult:
        """`problem` describes the fault of the hub's clock, and is empty if there is none."""
        return self._process_event(lambda rule, context: rule.on_clock_check(context, problem), now)

    def process_disk_check(self, estimate: DiskEstimate, now: int) -> RuleResult:
        return self._process_event(lambda rule, context: rule.on_disk_check(context, estimate), now)

    def process_forecast(self, forecast: Forecast, now: int) -> RuleResult:
        """Evaluate `forecast`, and keep it for digests."""
        self._forecast = forecast
        return self._process_event(lambda rule, context: rule.on_forecast(context, forecast), now)

    def _process_event(
        self, handler: Callable[[Rule, RuleContext], Iterable[Alert]], now: int
    ) -> RuleResult:
        self._start_event(now)
        alerts = self._evaluate_scopes(
            lambda scope, context: [new for rule in scope.rules for new in handler(rule, context)],
            now,
        )
        return self._route_alerts(alerts, now) if any(alerts) else RuleResult()

    def _start_event(self, now: int) -> None:
        """Handle any clock step since the last event."""
        step, self._last_call_time = now - self._last_call_time, now
        if step > _MAX_CALL_GAP_SECONDS:
            self._listening_since, self._settling_until = now, now + _CLOCK_SETTLING_SECONDS
        elif step < -MAX_CLOCK_SKEW_SECONDS:
            self._listening_since, self._settling_until = min(self._listening_since, now), 0
            self._readings.discard_future(now + MAX_CLOCK_SKEW_SECONDS)

    def _discard_future(self, now: int) -> None:
        """Remove what a clock that ran ahead left in the state, and keep the rest. Only a current
        hour justifies this, since a clock that is behind also sees a state from the future."""
        self._state.max_time = now
        for scope in self._scopes:
            scope.discard_future(now)

    def _claim_scan(self, now: int) -> bool:
        """A scan visits every sensor, so it runs on a timer or once per round of readings."""
        row_count = self._unscanned_row_count
        is_due = abs(now - self._scanned_at) >= _SCAN_INTERVAL_SECONDS
        if not row_count or not (is_due or row_count >= len(self._readings.samples)):
            return False
        self._scanned_at, self._unscanned_row_count = now, 0
        return True

    def _evaluate_scopes(
        self, evaluate_scope: Callable[[Scope, RuleContext], list[Alert]], now: int
    ) -> list[list[Alert]]:
        """Return the annotated alerts of each scope."""
        contexts = [scope.build_context(now) for scope in self._scopes]
        return [
            [
                annotate_alert(alert, context, contexts[0], self._state.boundary.last_boundary_time)
                for alert in evaluate_scope(scope, context)
            ]
            for scope, context in zip(self._scopes, contexts, strict=True)
        ]

    def _route_alerts(self, alerts_by_scope: Sequence[list[Alert]], now: int) -> RuleResult:
        self._state.max_time = max(self._state.max_time, now)
        site_scope, site_alerts = self._scopes[0], alerts_by_scope[0]
        is_clock_settled, messages = now >= self._settling_until, []
        is_starting = 0 <= now - self._started_at < _STARTUP_SECONDS
        for scope, own_alerts in zip(self._scopes, alerts_by_scope, strict=True):
            alerts = [*scope.select_site_alerts(site_alerts), *own_alerts]
            messages += scope.route_alerts(
                alerts, site_scope, self._forecast, is_clock_settled, is_starting, now
            )
        return RuleResult(site_alerts, messages)


def _scan_sensors(scope: Scope, context: RuleContext) -> list[Alert]:
    threshold = scope.get_next_threshold()
    return [alert for rule in scope.rules for alert in rule.on_scan(context, threshold)]
