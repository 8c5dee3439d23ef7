"""The forecast's lines in the digest and in `hazecut now`."""

from collections.abc import Callable

from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.i18n import Text, _


def describe_forecast(forecast: Forecast, format_time: Callable[[int], str]) -> list[Text]:
    lines = []
    if peak := forecast.get_peak_hour():
        line = _(
            "Forecast: the area's average peaks at about {pm25:.0f} µg/m³ "
            "({lower:.0f} to {upper:.0f}) at {time}.",
            pm25=peak.pm25,
            lower=peak.lower,
            upper=peak.upper,
            time=format_time(peak.time),
        )
        lines.append(line)
    for hour in forecast.get_likely_unhealthy_hours()[:1]:
        lines.append(_("Unhealthy air is likely from {time}.", time=format_time(hour.time)))
    return [*lines, _(forecast.note)] if forecast.note else lines
