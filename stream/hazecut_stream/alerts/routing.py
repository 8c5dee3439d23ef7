"""Route alerts to recipients by `kinds` and `quiet_hours`; drop held alerts that are obsolete."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    _,
    join_texts,
)
from hazecut_stream.alerts.alert import Alert, Message
from hazecut_stream.alerts.formatting import format_time, to_local_time
from hazecut_stream.alerts.messages import render_message
from hazecut_stream.alerts.rules.registry import KIND_POLICIES


class SiteStatus(NamedTuple):
    """What still holds when held alerts or a digest are sent."""

    affected_nodes: Mapping[str, list[str]]  # By kind.
    air_summary: str
    has_unhealthy_sensor: bool
    forecast: Forecast | None


def matches_recipient(recipient: Recipient, kind: str) -> bool:
    return KIND_POLICIES[kind].subscription in recipient.kinds


class Router(msgspec.Struct):
    held: dict[str, list[Alert]] = {}  # By recipient.
    last_raised: dict[str, int] = {}

    def enqueue_alerts(self, recipients: Sequence[Recipient], alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            # A later time comes from a clock that ran ahead, and must not supersede this alert.
            self.last_raised = {k: min(t, alert.raised_at) for k, t in self.last_raised.items()}
            self.last_raised[alert.kind] = alert.raised_at
            for recipient in recipients:
                confirms = "confirms" in alert.facts and matches_recipient(recipient, "early")
                if confirms or matches_recipient(recipient, alert.kind):
                    self.held.setdefault(recipient.name, []).append(alert)

    def has_pending_messages(self, site: Site, recipient: Recipient, now: int) -> bool:
        return recipient.name in self.held and not recipient.is_quiet_time(
            to_local_time(site, now).time()
        )

    def release_messages(
        self, site: Site, recipient: Recipient, status: SiteStatus, public_url: str | None, now: int
    ) -> list[Message]:
        held, messages = self.held.pop(recipient.name), []
        for alert in held:
            headline, *texts = alert.get_texts()
            lines: list[str] = list(texts)
            if advice := alert.facts.get("advice"):
                lines.append(_(advice))
            if alert.raised_at != now:
                if self._is_obsolete(alert, held, status):
                    continue
                if alert.kind in ("cleared", "withdrawn") and status.has_unhealthy_sensor:
                    self.held.setdefault(recipient.name, []).append(alert)
                    continue
                time = format_time(site, alert.raised_at)
                note = _("Held since {time} for your quiet hours.", time=time)
                is_about_area = "where" in alert.facts and alert.kind != "local"
                lines += [
                    "",
                    join_texts(" ", [note, status.air_summary]) if is_about_area else note,
                ]
            link_time = alert.time if alert.kind == "withdrawn" else alert.key
            title, body = render_message(site, recipient, headline, lines, public_url, link_time)
            messages.append(
                Message(recipient.name, alert.id, site.name, alert.kind, now, title, body)
            )
        return messages

    def _is_obsolete(self, alert: Alert, held: list[Alert], status: SiteStatus) -> bool:
        if alert.kind in status.affected_nodes:
            nodes = alert.facts["sensors" if alert.kind == "local" else "nodes"]
            return set(status.affected_nodes[alert.kind]).isdisjoint(nodes)
        policy = KIND_POLICIES[alert.kind]
        if any(self.last_raised.get(k, 0) > alert.raised_at for k in policy.superseded_by):
            return True
        kinds = [other.kind for other in held]
        if alert.kind == "unhealthy":
            return "worse" in kinds[held.index(alert) :]
        # An end is dropped if its start, and any warning of that start, were never delivered.
        undelivered_ids = {None, *(other.id for other in held)}
        return any(
            other.kind == policy.opened_by and other.facts.get("confirms") in undelivered_ids
            for other in held[: kinds.index(alert.kind)]
        )
