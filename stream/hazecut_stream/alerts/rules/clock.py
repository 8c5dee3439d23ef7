"""The rule for `clock`: the hub's clock is wrong."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from hazecut_core.i18n import (
    _,
)
from hazecut_stream.alerts.alert import Alert
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
)
from hazecut_stream.alerts.rules.base import KindPolicy, Rule, RuleContext


class ClockRule(Rule):
    KINDS: ClassVar[Mapping[str, KindPolicy]] = {
        "clock": KindPolicy("dark", "failure", superseded_by=("clock",)),
    }

    has_problem: bool = False

    def on_clock_check(self, context: RuleContext, problem: str) -> Iterator[Alert]:
        """Raise one alert for each unbroken period in which `problem` is not empty."""
        site, now = context.site, context.now
        had_problem, self.has_problem = self.has_problem, bool(problem)
        if had_problem or not problem:
            return
        lines: list[str] = [
            f"{problem[0].upper()}{problem[1:].removesuffix('.')}.",
            _("The hub's clock reads {time}.", time=format_day_and_time(site, now)),
            _("Until it is right, bad air may raise no alert."),
        ]
        yield Alert(site.name, "clock", now, now, now, _("the hub's clock is wrong"), lines, {})
