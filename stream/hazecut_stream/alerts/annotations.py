"""Add to an alert on air quality its advice, direction of arrival, phase and a warning of fog."""

from statistics import fmean
from typing import Any

from msgspec.structs import replace

from hazecut_core.analysis.air_quality.aqi import compute_current_aqi
from hazecut_core.analysis.air_quality.categories import CATEGORY_ADVICE, get_category
from hazecut_core.analysis.air_quality.headline import select_headline
from hazecut_core.analysis.calibration.corrections import FOG_HUMIDITY
from hazecut_core.analysis.episodes.phases import classify_phase
from hazecut_core.analysis.episodes.transport import estimate_recent_transport
from hazecut_core.i18n import N_, _
from hazecut_core.model.explanation import build_pm25_scale
from hazecut_core.model.regions import describe_bearing
from hazecut_core.model.time import DAY
from hazecut_stream.alerts.alert import Alert
from hazecut_stream.alerts.rules.base import RuleContext

_INCREASE_KINDS = ("early", "unhealthy", "worse")
_ADVISED_KINDS = (*_INCREASE_KINDS, "local", "cleared", "withdrawn")

PHASE_LINES = {
    "clean": N_("Provisional phase: clean."),
    "accumulation": N_("Provisional phase: accumulation (pollution is building up)."),
    "transport": N_("Provisional phase: transport (pollution is moving in)."),
    "stagnation": N_("Provisional phase: stagnation (pollution is lingering)."),
    "dispersion": N_("Provisional phase: dispersion (pollution is clearing quickly)."),
    "diminishing": N_("Provisional phase: diminishing (pollution is easing)."),
}
_RISING_PHASES = ("accumulation", "transport", "stagnation")


def annotate_alert(
    alert: Alert, context: RuleContext, site_context: RuleContext, episode_start: int
) -> Alert:
    """`context` is that of the scope that raised `alert`, and `site_context` that of the site."""
    lines: list[str] = []
    facts: dict[str, Any] = {}
    is_rise = alert.kind in _INCREASE_KINDS or alert.facts.get("kind") == "rise"
    if is_rise:
        readings = site_context.readings
        history = readings.get_history(context.now)
        if transport := estimate_recent_transport(history, readings.locations):
            direction = describe_bearing(transport.from_direction)
            line = _("It is arriving from the {direction}.", direction=_(direction))
            lines.append(line)
            facts = {"from_direction": transport.from_direction, "speed_kmh": transport.speed_kmh}
    if alert.kind in ("unhealthy", "worse", "boundary"):
        phase = _classify_open_episode(site_context, episode_start, has_direction=bool(facts))
        # The phase describes the area's mean, and must not contradict a plume's alert.
        if phase and (alert.kind == "boundary" or phase in _RISING_PHASES):
            lines.append(_(PHASE_LINES[phase]))
            facts["phase"] = phase
    if is_rise or alert.kind == "local":
        humidity = context.readings.get_uncalibrated_humidity(
            alert.facts.get("sensors"), context.now
        )
        if humidity is not None and humidity >= FOG_HUMIDITY:
            line = _(
                "Humidity is {humidity:.0f}% and these readings are uncalibrated, "
                "so fog may inflate them.",
                humidity=humidity,
            )
            lines.append(line)
            facts["humidity"] = round(humidity)
    if alert.kind in _ADVISED_KINDS:
        facts["advice"] = select_advice(alert.facts["after"], context, site_context)
    elif alert.kind == "boundary":
        level = alert.facts.get("highest", alert.facts["after"])
        facts["advice"] = select_advice(level, context, site_context)
    elif alert.kind == "forecast":
        facts["advice"] = CATEGORY_ADVICE["unhealthy"]
    return replace(alert.extend(lines, facts), language=context.site.language)


def select_advice(level: float, context: RuleContext, site_context: RuleContext) -> str:
    """Return the headline's advice at `level`. A recipient's threshold can only strengthen it."""
    site, hours, _readings, now = context
    category = get_category(level, min(site.alerts.unhealthy, site_context.site.alerts.unhealthy))
    means = {hour.time: hour.mean for hour in hours.get_range(now - 2 * DAY, now)}
    aqi = compute_current_aqi(means, site.index, now) if site.index else None
    return select_headline(category, level, aqi).advice


def _classify_open_episode(context: RuleContext, start: int, has_direction: bool) -> str | None:
    site, hours, _readings, now = context
    means = [hour.mean for hour in hours.get_range(start, now)]
    earlier = [hour.mean for hour in hours.get_range(start - DAY, start)]
    if not means:
        return None
    scale = build_pm25_scale(site.alerts.unhealthy)
    return classify_phase(means, fmean(earlier) if earlier else None, has_direction, scale)
