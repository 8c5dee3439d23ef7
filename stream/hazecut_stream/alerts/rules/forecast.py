"""The rule for `forecast`."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import msgspec

from hazecut_core.analysis.forecast.records import MAX_FORECAST_AGE_SECONDS, Forecast, ForecastHour
from hazecut_core.i18n import (
    _,
)
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_stream.alerts.alert import Alert
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
)
from hazecut_stream.alerts.rules.base import KindPolicy, Rule, RuleContext

# Likely unhealthy hours that are no further apart than this belong to one period.
_MAX_GAP_SECONDS = 12 * HOUR


class ForecastRule(Rule):
    """Warns once for each period of likely unhealthy air."""

    KINDS: ClassVar[Mapping[str, KindPolicy]] = {
        "forecast": KindPolicy("forecast", superseded_by=("forecast", "unhealthy", "worse")),
    }

    likely_times: list[int] = msgspec.field(default_factory=list)  # Hours already warned of.

    def discard_future(self, now: int) -> None:
        self.likely_times = [time for time in self.likely_times if time < now + DAY]

    def on_forecast(self, context: RuleContext, forecast: Forecast) -> Iterator[Alert]:
        site, now = context.site, context.now
        if not 0 <= now - forecast.issued_at <= MAX_FORECAST_AGE_SECONDS:
            return
        known_times = {time for time in self.likely_times if time >= now - DAY}
        likely_hours: list[ForecastHour] = []  # From the start of the first new period.
        for hour in forecast.get_likely_unhealthy_hours():
            if likely_hours or all(
                abs(hour.time - time) > _MAX_GAP_SECONDS for time in known_times
            ):
                likely_hours.append(hour)
            known_times.add(hour.time)
        self.likely_times = sorted(known_times)
        if not likely_hours:
            return
        first, peak = likely_hours[0], max(likely_hours, key=lambda hour: hour.pm25)
        probability = max(hour.p_unhealthy for hour in likely_hours)
        lines: list[str] = [
            _("Unhealthy air is likely from {time}.", time=format_day_and_time(site, first.time)),
            _(
                "The area's average may reach about {pm25:.0f} µg/m³ "
                "({lower:.0f} to {upper:.0f}) at {time}.",
                pm25=peak.pm25,
                lower=peak.lower,
                upper=peak.upper,
                time=format_day_and_time(site, peak.time),
            ),
            _("This is a forecast, not a measurement, and it can be wrong."),
        ]
        facts = {
            "issued_at": format_iso(forecast.issued_at),
            "peak_time": format_iso(peak.time),
            "pm25": peak.pm25,
            "lower": peak.lower,
            "upper": peak.upper,
            "p_unhealthy": probability,
        }
        headline = _("forecast: unhealthy air is likely")
        yield Alert(
            site.name, "forecast", first.time, now, forecast.issued_at, headline, lines, facts
        )
