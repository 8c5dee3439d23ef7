"""The rule for `unhealthy`, `worse` and `cleared`.

Only the newest hour is evaluated, and only against the values last reported. So a slow increase
needs no boundary, and neither a replay nor a backlog raises an alert about the past.
"""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar

import msgspec
from msgspec import field

from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.analysis.quality.flags import FAULT_LABELS
from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    Text,
    _,
)
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR
from hazecut_stream.alerts.alert import Alert, format_alert_id
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
    format_region,
    format_sensor_name,
    format_time,
    truncate_list,
)
from hazecut_stream.alerts.recent_hours import Coordinates, HourSummary, RecentHours, SensorHour
from hazecut_stream.alerts.rules.base import (
    HoursEvent,
    KindPolicy,
    Rule,
    RuleContext,
)

_BASELINE_LOOKBACK_SECONDS = 6 * HOUR
_BELOW_UNHEALTHY_HOURS = 12  # This long between `clear` and `unhealthy` also ends an exceedance.
_get_level = attrgetter("level")


class Exceedance(msgspec.Struct):
    """A period of unhealthy air. `worse` is measured from the reported level and mean."""

    since: int
    peak: HourSummary
    coordinates: Coordinates | None = field(name="spot")  # Of the last unhealthy hour.
    reported_level: float = field(name="told_worst")
    reported_mean: float = field(name="told_mean")
    last_seen: int
    alert_hour: int = 0  # The key of its `unhealthy` alert.
    # The last value of each sensor that read unhealthy and has not credibly read lower since.
    high_sensors: dict[str, float] = {}


class ExceedanceRule(Rule):
    KINDS: ClassVar[Mapping[str, KindPolicy]] = {
        "unhealthy": KindPolicy(
            "unhealthy", superseded_by=("unhealthy", "cleared"), in_every_digest=True
        ),
        "worse": KindPolicy(
            "worse", "failure", superseded_by=("worse", "cleared"), in_every_digest=True
        ),
        "cleared": KindPolicy(
            "cleared",
            "success",
            superseded_by=("cleared", "unhealthy"),
            opened_by="unhealthy",
            in_every_digest=True,
        ),
    }

    exceedance: Exceedance | None = field(default=None, name="spell")
    last_alert_hour: int = field(default=0, name="spoken_of")

    def __post_init__(self) -> None:
        if self.exceedance and not self.exceedance.alert_hour:  # Saved by release 0.1.0.
            self.exceedance.alert_hour = self.last_alert_hour

    def get_next_threshold(self, site: Site) -> float:
        """Return the level that would raise the next `unhealthy` or `worse` alert."""
        if self.exceedance is None:
            return site.alerts.unhealthy
        return self.exceedance.reported_level * site.alerts.worse_factor

    def get_open_alerts(self, site: Site, now: int) -> list[OpenAlert]:
        exceedance = self.exceedance
        if exceedance is None or now - exceedance.last_seen > DAY + 2 * HOUR:
            return []
        alert_id = format_alert_id(site.name, "unhealthy", exceedance.alert_hour)
        since = format_day_and_time(site, exceedance.since)
        title = _("{site}: unhealthy air since {time}", site=site.name, time=since)
        return [OpenAlert(alert_id, "unhealthy", exceedance.since, title)]

    def discard_future(self, now: int) -> None:
        if self.last_alert_hour + HOUR > now:
            self.last_alert_hour = 0
        if self.exceedance and self.exceedance.since + HOUR > now:
            self.exceedance = None

    def on_hours(self, context: RuleContext, event: HoursEvent) -> Iterator[Alert]:
        site, hours, readings, now = context
        if (hour := event.current_hour) is None or hour.time <= self.last_alert_hour:
            return
        sensors = [row for row in event.sensor_hours[hour.time] if readings.is_followed(row.sensor)]
        alert = None
        # After a gap of over a day, recipients no longer assume that an exceedance continues.
        if self.exceedance is None or hour.time - self.exceedance.last_seen > DAY:
            alert = self._evaluate_start(site, hours, hour, now)
        if exceedance := self.exceedance:
            alert = alert or self._evaluate_increase(exceedance, site, hours, hour, now)
            _update_exceedance(exceedance, site, hours, hour, sensors)
            if alert is None:
                alert = _evaluate_end(exceedance, site, hours, hour, sensors, now)
                if alert is None or readings.has_unhealthy_sensor(now):
                    return
                self.exceedance = None
        if alert:
            self.last_alert_hour = hour.time
            yield alert

    def _evaluate_start(
        self, site: Site, hours: RecentHours, hour: HourSummary, now: int
    ) -> Alert | None:
        threshold = site.alerts.unhealthy
        streak = hours.find_streak(hour, lambda past: past.level >= threshold)
        if not streak:
            return None
        since, peak = streak[0].time, max(streak, key=_get_level)
        start_text = format_day_and_time(site, since)
        line = _(
            "PM2.5 has been at {pm25:g} µg/m³ or more since {time}.",
            pm25=threshold,
            time=start_text,
        )
        alert = self._build_increase_alert(site, hours, streak, "unhealthy", line, now)
        self.exceedance = Exceedance(
            since, peak, hour.coordinates, hour.level, hour.mean, hour.time, alert.key
        )
        return alert

    def _evaluate_increase(
        self, exceedance: Exceedance, site: Site, hours: RecentHours, hour: HourSummary, now: int
    ) -> Alert | None:
        """Test the mean as well as the level, for a plume that spreads over the area."""
        settings, threshold = site.alerts, self.get_next_threshold(site)
        mean_threshold = max(settings.unhealthy, exceedance.reported_mean * settings.worse_factor)
        streak = hours.find_streak(
            hour, lambda past: past.level >= threshold or past.mean >= mean_threshold
        )
        if not streak:
            return None
        exceedance.reported_level = max(exceedance.reported_level, hour.level)
        exceedance.reported_mean = max(exceedance.reported_mean, hour.mean)
        line = _(
            "The air has been unhealthy since {start}, and clearly worse since {time}.",
            start=format_day_and_time(site, exceedance.since),
            time=format_time(site, streak[0].time),
        )
        return self._build_increase_alert(site, hours, streak, "worse", line, now)

    def _build_increase_alert(
        self,
        site: Site,
        hours: RecentHours,
        streak: list[HourSummary],
        kind: str,
        first_line: str,
        now: int,
    ) -> Alert:
        since, hour = streak[0].time, streak[-1]
        lookback_start = max(since - _BASELINE_LOOKBACK_SECONDS, self.last_alert_hour)
        baseline = min(hours.get_range(lookback_start, since)[::-1], key=_get_level, default=None)
        level_change = mean_change = ""
        if baseline:
            change, time = (
                _describe_change(baseline.level, hour.level),
                format_time(site, baseline.time),
            )
            level_change = _("{change} at {time}", change=change, time=time)
            mean_change = _describe_change(baseline.mean, hour.mean)
        highest = _(
            "Highest: {level}{change}.", level=hours.describe_level(hour), change=level_change
        )
        average = _(
            "Average: {mean:.0f} µg/m³ in the hour {period}{change}.",
            mean=hour.mean,
            period=hours.format_period(hour),
            change=mean_change,
        )
        type_lines, type_facts = hours.describe_episode_type(since)
        lines = [first_line, highest, average, *type_lines]
        extent = hours.describe_extent(hour)
        if kind == "worse":
            headline = _("the air is clearly worse {extent}", extent=extent)
        else:
            headline = _("the air is unhealthy {extent}", extent=extent)
        facts = _build_facts(extent, baseline, hour) | type_facts
        return Alert(site.name, kind, since, now, hour.time, headline, lines, facts)


def _update_exceedance(
    exceedance: Exceedance,
    site: Site,
    hours: RecentHours,
    hour: HourSummary,
    sensors: Sequence[SensorHour],
) -> None:
    unhealthy = site.alerts.unhealthy
    exceedance.last_seen, exceedance.peak = hour.time, max(exceedance.peak, hour, key=_get_level)
    if hour.level >= unhealthy:
        exceedance.coordinates = hour.coordinates
    # A peak that is over a day old must not suppress a new one.
    daily_max = max(map(_get_level, hours.get_range(hour.time - DAY, hour.time + HOUR)))
    exceedance.reported_level = max(unhealthy, min(exceedance.reported_level, daily_max))
    for row in sensors:
        if not row.is_credible:
            continue
        if row.pm25 >= unhealthy:
            exceedance.high_sensors[row.sensor] = round(row.pm25, 1)
        else:
            exceedance.high_sensors.pop(row.sensor, None)


def _evaluate_end(
    exceedance: Exceedance,
    site: Site,
    hours: RecentHours,
    hour: HourSummary,
    sensors: Sequence[SensorHour],
    now: int,
) -> Alert | None:
    """An hour is not clear if it is a gap, or if any credible sensor read unhealthy in it."""
    settings = site.alerts

    def find_hours_below(threshold: float) -> list[HourSummary]:
        return hours.find_streak(
            hour, lambda past: past.level < threshold and past.max_sensor_pm25 < settings.unhealthy
        )

    streak = find_hours_below(threshold := settings.clear_below)
    if len(streak) < settings.clear_hours:
        streak = find_hours_below(threshold := settings.unhealthy)
        if len(streak) < max(settings.clear_hours, _BELOW_UNHEALTHY_HOURS):
            return None
    since = streak[0].time
    excluded = describe_excluded_sensors(site, hours.locations, exceedance.high_sensors, sensors)
    lines = [
        _(
            "PM2.5 has been under {pm25:.3g} µg/m³ since {time}.",
            pm25=threshold,
            time=format_day_and_time(site, since),
        ),
        hours.describe_hour(hour),
        _(
            "The air was unhealthy from {time}, and peaked at {level}.",
            time=format_day_and_time(site, exceedance.since),
            level=hours.describe_level(exceedance.peak),
        ),
        *truncate_list(list(excluded.values())),
    ]
    if coordinates := exceedance.coordinates:
        cell_value = hours.get_cell_value(hour, coordinates)
        if cell_value is None and hour.time - since >= DAY:
            region = format_region(site.area, *coordinates)
            lines.append(_("No sensor now covers the spot {region}.", region=region))
        elif cell_value is None or cell_value >= threshold:
            return None
    extent = hours.whole_extent
    facts = _build_facts(extent, exceedance.peak, hour) | {"set_aside": list(excluded)}
    headline = (
        _("the air has cleared {extent}", extent=extent)
        if hours.IS_SELECTION
        else _("the air has cleared")
    )
    return Alert(site.name, "cleared", since, now, hour.time, headline, lines, facts)


def describe_excluded_sensors(
    site: Site,
    locations: Sequence[Location],
    high_sensors: dict[str, float],
    sensors: Sequence[SensorHour],
) -> dict[str, str]:
    """Return a line for each sensor whose high reading an all-clear disregards: one flagged as
    faulty that reads unhealthy, and any of `high_sensors` that is now faulty or absent."""
    lines = {
        sensor: _(
            "Sensor {name} last read {pm25:.0f} µg/m³, and has stopped reporting.",
            name=format_sensor_name(locations, sensor),
            pm25=pm25,
        )
        for sensor, pm25 in high_sensors.items()
    }
    for sensor, pm25, flag in sensors:
        was_high = lines.pop(sensor, None) is not None
        if flag in FAULT_LABELS and (was_high or pm25 >= site.alerts.unhealthy):
            lines[sensor] = _(
                'Sensor {name} reads {pm25:.0f} µg/m³, and was set aside as faulty ("{flag}").',
                name=format_sensor_name(locations, sensor),
                pm25=pm25,
                flag=_(flag),
            )
    return dict(sorted(lines.items()))


def _describe_change(before: float, after: float) -> Text:
    if round(after) > round(before):
        return _(", up from {pm25:.0f}", pm25=before)
    return _(", against {pm25:.0f}", pm25=before)


def _build_facts(extent: str, before: HourSummary | None, hour: HourSummary) -> dict[str, Any]:
    return {
        "where": extent,
        "before": before and before.level,
        "after": hour.level,
        "mean": hour.mean,
        "spot": hour.coordinates,
    }
