"""The rules, state and routing of the recipients that share a selection and a threshold."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import field
from msgspec.structs import replace

from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_stream.alerts.alert import Alert, Message
from hazecut_stream.alerts.digest import DigestSchedule
from hazecut_stream.alerts.recent_hours import HourSummary, RecentHours
from hazecut_stream.alerts.recent_readings import RecentReadings
from hazecut_stream.alerts.routing import Router, SiteStatus
from hazecut_stream.alerts.rules.base import Rule, RuleContext
from hazecut_stream.alerts.rules.registry import RuleSet
from hazecut_stream.alerts.selection import SelectionHours, SensorSelection


class ScopeState(RuleSet):
    """Saved in alerts.sqlite: the encoded field names are fixed."""

    hours: dict[int, HourSummary] = field(default_factory=dict)
    router: Router = field(default_factory=Router, name="routing")
    digests: DigestSchedule = field(default_factory=DigestSchedule)


def get_scope_key(site: Site, recipient: Recipient) -> str:
    """Return the stored key of the recipient's scope, which is "" for the site's own."""
    if not recipient.has_selection and recipient.unhealthy in (None, site.alerts.unhealthy):
        return ""
    selection = sorted(recipient.sensors or ()), recipient.near, recipient.radius_km
    return msgspec.json.encode([*selection, recipient.unhealthy]).decode()


class Scope:
    """The site's own scope runs every rule. Another runs only the rules on air quality, with its
    own `site.alerts`, and receives the remaining kinds from the site's scope."""

    def __init__(
        self,
        site: Site,
        recipients: Sequence[Recipient],
        state: ScopeState,
        readings: RecentReadings,
        public_url: str | None,
    ) -> None:
        self.state, self._recipients, self._public_url = state, recipients, public_url
        self.rules: Sequence[Rule] = state.list_rules()
        self.selection: SensorSelection | None = None
        if recipients and get_scope_key(site, recipients[0]):
            site = _apply_threshold(site, recipients[0].unhealthy or site.alerts.unhealthy)
            self.rules = state.exceedance, state.early, state.local
            self.selection = (
                SensorSelection(site, recipients[0]) if recipients[0].has_selection else None
            )
        self.site, self.readings = site, readings.create_view(site, self.selection)
        self.hours = (
            SelectionHours(site, state.hours, self.selection)
            if self.selection
            else RecentHours(site, state.hours)
        )

    def build_context(self, now: int) -> RuleContext:
        self.hours.locations = self.readings.locations
        if self.selection:
            self.selection.update_sensors(self.readings.locations, now)
        return RuleContext(self.site, self.hours, self.readings, now)

    def get_next_threshold(self) -> float:
        return self.state.exceedance.get_next_threshold(self.site)

    def has_pending_all_clear(self, now: int) -> bool:
        is_open = any(rule.get_open_alerts(self.site, now) for rule in self.rules)
        return is_open or bool(self.state.router.held)

    def get_affected_nodes(self, now: int) -> dict[str, list[str]]:
        return {
            kind: nodes
            for rule in self.rules
            for kind, nodes in rule.get_affected_nodes(self.site, now).items()
        }

    def select_site_alerts(self, alerts: Sequence[Alert]) -> list[Alert]:
        """Return those of the site's `alerts` that concern this scope and have no rule in it."""
        if not alerts or (self.selection and self.selection.is_in_other_site):
            return []
        own_kinds = {kind for rule in self.rules for kind in rule.KINDS}
        return [
            alert
            for alert in alerts
            if alert.kind not in own_kinds
            if "nodes" not in alert.facts
            or any(map(self.readings.is_followed, alert.facts["nodes"]))
        ]

    def discard_future(self, now: int) -> None:
        self.hours.discard_future(now)
        self.state.digests.discard_future(now)
        for rule in self.rules:
            rule.discard_future(now)

    def route_alerts(
        self,
        alerts: Sequence[Alert],
        site_scope: "Scope",
        forecast: Forecast | None,
        is_clock_settled: bool,
        is_starting: bool,
        now: int,
    ) -> list[Message]:
        """Queue `alerts`, and return the messages and digests that are due."""
        site, router, digests, url = (
            self.site,
            self.state.router,
            self.state.digests,
            self._public_url,
        )
        router.enqueue_alerts(self._recipients, alerts)
        digests.record_alerts(alerts)
        if is_clock_settled:
            digests.expire_headlines(now)
        elif not alerts:
            return []
        is_in_other_site = self.selection and self.selection.is_in_other_site
        sends_digests = is_clock_settled and not is_starting and not is_in_other_site
        messages = []
        for recipient in self._recipients:
            if router.has_pending_messages(site, recipient, now):
                status = self._get_status(site_scope.get_affected_nodes(now), forecast, now)
                messages += router.release_messages(site, recipient, status, url, now)
            if sends_digests and (date := digests.get_due_date(site, recipient, now)):
                status = self._get_status(site_scope.get_affected_nodes(now), forecast, now)
                messages.append(
                    digests.build_digest(site, recipient, date, self.hours, status, url, now)
                )
        return messages

    def _get_status(
        self, site_nodes: Mapping[str, list[str]], forecast: Forecast | None, now: int
    ) -> SiteStatus:
        hour = self.hours.get_current(now)
        is_hour_high = hour is not None and hour.max_sensor_pm25 >= self.site.alerts.unhealthy
        affected_nodes = {**site_nodes, **self.get_affected_nodes(now)}
        return SiteStatus(
            {k: list(filter(self.readings.is_followed, v)) for k, v in affected_nodes.items()},
            self.hours.describe_current(now),
            is_hour_high or self.readings.has_unhealthy_sensor(now),
            forecast,
        )


def _apply_threshold(site: Site, unhealthy: float) -> Site:
    """A `clear` level that the site sets keeps its ratio to `unhealthy`."""
    settings = site.alerts
    clear = settings.clear and min(settings.clear * unhealthy / settings.unhealthy, unhealthy)
    return replace(site, alerts=replace(settings, unhealthy=unhealthy, clear=clear))
