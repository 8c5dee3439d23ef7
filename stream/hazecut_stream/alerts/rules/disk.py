"""The rule for `disk`: the store's disk will soon be full."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from hazecut_core.i18n import _
from hazecut_core.model.time import DAY
from hazecut_core.storage.queries.disk import LOW_DISK_DAYS, DiskEstimate
from hazecut_stream.alerts.alert import Alert
from hazecut_stream.alerts.rules.base import KindPolicy, Rule, RuleContext

_REPEAT_SECONDS = 7 * DAY


class DiskRule(Rule):
    KINDS: ClassVar[Mapping[str, KindPolicy]] = {
        "disk": KindPolicy("dark", "failure", superseded_by=("disk",)),
    }

    raised_at: int = 0

    def on_disk_check(self, context: RuleContext, estimate: DiskEstimate) -> Iterator[Alert]:
        """Raise one alert a week while fewer than `LOW_DISK_DAYS` are left."""
        now, days = context.now, int(estimate.days_left)
        if days >= LOW_DISK_DAYS or 0 <= now - self.raised_at < _REPEAT_SECONDS:
            return
        self.raised_at = now
        lines: list[str] = [
            _(
                "With {free:,.0f} MB free, the hub's disk lasts about {days} more days.",
                free=estimate.free_bytes / 1e6,
                days=days,
            ),
            _("Free some space, or set raw_days under [site.retention]."),
        ]
        headline = _("the hub's disk is filling up")
        yield Alert(context.site.name, "disk", now, now, now, headline, lines, {"days": days})
