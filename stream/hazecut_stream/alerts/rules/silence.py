"""The rule for `silent`, `dark` and `back`: nodes that stop reporting."""

from collections.abc import Mapping
from statistics import median_low
from typing import ClassVar

from msgspec import field

from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    _,
    ngettext,
)
from hazecut_core.model.time import DAY
from hazecut_core.storage.queries.node_health import is_silent
from hazecut_stream.alerts.alert import Alert
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
    format_nodes_headline,
    format_sensor_name,
    truncate_list,
)
from hazecut_stream.alerts.rules.base import (
    KindPolicy,
    NodeCheckEvent,
    Rule,
    RuleContext,
)

_DARK_FRACTION = 0.75
_DEBOUNCE_SECONDS = 300  # A site must stay dark, or back, for this long.
_FLAPPING_SECONDS = 7 * DAY  # For this long after an alert, only a day's silence raises another.


class SilenceRule(Rule):
    KINDS: ClassVar[Mapping[str, KindPolicy]] = {
        "silent": KindPolicy("silent"),
        "dark": KindPolicy("dark", "failure", superseded_by=("dark", "back")),
        "back": KindPolicy("dark", "success", superseded_by=("back", "dark"), opened_by="dark"),
    }

    silent_nodes: list[str] = field(default_factory=list, name="nodes")
    reported_at: dict[str, int] = field(default_factory=dict, name="reported")  # By node.
    dark_since: int | None = None
    transition_since: int | None = field(default=None, name="turning_since")
    back_at: int = 0

    def discard_future(self, now: int) -> None:
        self.reported_at = {node: time for node, time in self.reported_at.items() if time <= now}

    def get_affected_nodes(self, site: Site, now: int) -> dict[str, list[str]]:
        return {"silent": self.silent_nodes}

    def on_node_check(self, context: RuleContext, event: NodeCheckEvent) -> list[Alert]:
        site, now = context.site, context.now
        last_reading_times, intervals = event.last_reading_times, event.intervals
        silent = {
            node: int(time)
            for node, time in last_reading_times.items()
            if is_silent(now - time, intervals[node])
        }
        self.silent_nodes, node_count = sorted(silent), len(last_reading_times)
        self.reported_at = {
            node: time
            for node, time in self.reported_at.items()
            if node in silent or now - time < _FLAPPING_SECONDS
        }
        # Downtime of the hub or of the whole site does not count against a node.
        self.back_at = min(self.back_at, now)
        uptime = now - max(event.listening_since, self.back_at)
        overdue = {
            node: time for node, time in silent.items() if is_silent(uptime, intervals[node])
        }
        dark_count = max(1, _DARK_FRACTION * node_count)
        is_dark = len(overdue if self.dark_since is None else silent) >= dark_count
        if is_dark != (self.dark_since is not None):
            return self._evaluate_transition(site, silent, node_count, now)
        self.transition_since = None
        if len(silent) >= dark_count:
            return []
        new = {node: time for node, time in overdue.items() if self._is_unreported(node, time, now)}
        if not new or min(uptime, now - min(new.values())) < site.alerts.silent_minutes * 60:
            return []
        self.reported_at |= dict.fromkeys(new, now)
        return [_build_silent_alert(context, new, node_count - len(silent))]

    def _is_unreported(self, node: str, last_reading_time: int, now: int) -> bool:
        reported_at = self.reported_at.get(node)
        return reported_at is None or reported_at < last_reading_time <= now - DAY

    def _evaluate_transition(
        self, site: Site, silent: dict[str, int], node_count: int, now: int
    ) -> list[Alert]:
        start = self.transition_since = min(self.transition_since or now, now)
        if now - start < _DEBOUNCE_SECONDS:
            return []
        self.transition_since, facts = None, {"silent": len(silent), "of": node_count}
        total = ngettext("{count:,} node", "{count:,} nodes", node_count)
        if self.dark_since is None:
            since = self.dark_since = median_low(silent.values())
            lines: list[str] = [
                _(
                    "{count} of {total} went silent at about {time}.",
                    count=len(silent),
                    total=total,
                    time=format_day_and_time(site, since),
                ),
                _("Until they are back, bad air may raise no alert."),
                _("Check the network, the broker and the store: run hazecut doctor on the hub."),
            ]
            headline = _("the site has gone dark")
            return [Alert(site.name, "dark", since, now, now, headline, lines, facts)]
        lines = [
            _(
                "{count} of {total} report again since {time}.",
                count=node_count - len(silent),
                total=total,
                time=format_day_and_time(site, start),
            ),
            _(
                "The site had been dark since {time}.",
                time=format_day_and_time(site, self.dark_since),
            ),
        ]
        self.dark_since, self.back_at = None, now
        return [Alert(site.name, "back", start, now, now, _("the site is back"), lines, facts)]


def _build_silent_alert(
    context: RuleContext, last_reading_times: dict[str, int], reporting_count: int
) -> Alert:
    site, now, nodes = context.site, context.now, sorted(last_reading_times)
    names = [format_sensor_name(context.readings.locations, node) for node in nodes]
    times = [format_day_and_time(site, last_reading_times[node]) for node in nodes]
    details = [
        _("{name}: last heard at {time}", name=name, time=time)
        for name, time in zip(names, times, strict=True)
    ]
    lines = [
        *truncate_list(details),
        ngettext(
            "{count:,} other node still reporting.",
            "{count:,} other nodes still reporting.",
            reporting_count,
        ),
    ]
    since, headline = min(last_reading_times.values()), format_nodes_headline(names, _("silent"))
    return Alert(site.name, "silent", since, now, now, headline, lines, {"nodes": nodes})
