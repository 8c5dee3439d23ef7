"""The rule for `boundary`."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import msgspec

from hazecut_core.analysis.records import Boundary
from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    N_,
    _,
)
from hazecut_core.model.time import HOUR, format_iso
from hazecut_stream.alerts.alert import MAX_ALERT_AGE_SECONDS, Alert
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
    format_region,
)
from hazecut_stream.alerts.recent_hours import RecentHours
from hazecut_stream.alerts.rules.base import (
    HoursEvent,
    KindPolicy,
    Rule,
    RuleContext,
)

_HEADLINES = {
    "rise": N_("PM2.5 has risen"),
    "fall": N_("PM2.5 has fallen"),
    "shift": N_("the pattern of PM2.5 has shifted"),
}


class BoundaryRule(Rule):
    KINDS: ClassVar[Mapping[str, KindPolicy]] = {
        "boundary": KindPolicy("boundary", "info", superseded_by=("boundary",)),
    }

    last_boundary_time: int = msgspec.field(default=0, name="announced")

    def discard_future(self, now: int) -> None:
        if self.last_boundary_time > now:
            self.last_boundary_time = 0

    def on_hours(self, context: RuleContext, event: HoursEvent) -> Iterator[Alert]:
        """A boundary that a revision moves by under `min_episode_hours` is not raised again."""
        site, hours, now = context.site, context.hours, context.now
        min_separation = site.analysis.min_episode_hours * HOUR
        for boundary in event.boundaries:
            is_distinct = boundary.time - self.last_boundary_time >= min_separation
            if is_distinct and 0 <= now - boundary.detected_at <= MAX_ALERT_AGE_SECONDS:
                self.last_boundary_time = boundary.time
                yield _build_alert(site, hours, boundary, now)


def _build_alert(site: Site, hours: RecentHours, boundary: Boundary, now: int) -> Alert:
    time = boundary.time
    lines: list[str] = [
        _(
            "A new episode began at {time}. "
            "The area's average went from {before:.0f} to {after:.0f} µg/m³.",
            time=format_day_and_time(site, time),
            before=boundary.before,
            after=boundary.after,
        )
    ]
    facts = {
        "kind": boundary.kind,
        "detected_at": format_iso(boundary.detected_at),
        "score": round(boundary.score, 3),
        "before": round(boundary.before, 2),
        "after": round(boundary.after, 2),
    }
    for hour in hours.get_range(time, boundary.detected_at)[-1:]:
        lines.append(_("The highest is now {level}.", level=hours.describe_level(hour)))
        extent = format_region(site.area, *hour.hotspot) if hour.hotspot else hours.whole_extent
        facts |= {"where": extent, "highest": hour.level, "spot": hour.coordinates}
    for hour in hours.get_range(time - HOUR, time):
        lines.append(_("Before, it was {level}.", level=hours.describe_level(hour)))
    type_lines, type_facts = hours.describe_episode_type(time)
    headline = _(_HEADLINES[boundary.kind])
    return Alert(
        site.name, "boundary", time, now, time, headline, lines + type_lines, facts | type_facts
    )
