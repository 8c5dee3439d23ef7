"""The rule for `local`: one sensor stays far above the others, with no evidence of a fault.

A very unhealthy value triggers it after `MIN_LASTING_SECONDS` of readings or two closed hours, and
a value that is only unhealthy after `MAX_STREAK_HOURS`. One reading never does.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import ClassVar, NamedTuple

import msgspec

from hazecut_core.analysis.air_quality.records import LOCAL_FLAG, OpenAlert
from hazecut_core.analysis.quality.flags import VALID_LABELS
from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    _,
    join_texts,
)
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_core.model.positions import round_position
from hazecut_core.model.time import DAY, HOUR
from hazecut_stream.alerts.alert import MAX_ALERT_AGE_SECONDS, Alert
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
    format_region,
    is_plain_name,
)
from hazecut_stream.alerts.recent_hours import HourSummary, SensorHour
from hazecut_stream.alerts.recent_readings import RecentReadings
from hazecut_stream.alerts.rules.base import (
    HoursEvent,
    KindPolicy,
    Rule,
    RuleContext,
)
from hazecut_stream.alerts.rules.rises import MIN_LASTING_SECONDS, find_lasting_run

MAX_STREAK_HOURS = 4
MIN_MEDIAN_RATIO = 3.0  # Nearer to the site's median, a value belongs to the site's own alerts.
_HISTORY_SECONDS = 7 * DAY


class _Candidate(NamedTuple):
    sensor: str
    since: int
    pm25: float
    site_median: float


class _RaisedAlert(msgspec.Struct):
    sensor: str
    raised_at: int
    pm25: float
    last_seen: int  # When the sensor last read unhealthy.
    open_alert: OpenAlert | None


def get_local_threshold(site: Site) -> float:
    """Return the lowest value that raises `local` quickly, where `very_unhealthy` starts."""
    return 2 * site.alerts.unhealthy


class LocalSmokeRule(Rule):
    KINDS: ClassVar[Mapping[str, KindPolicy]] = {"local": KindPolicy("local", in_every_digest=True)}

    history: list[_RaisedAlert] = msgspec.field(default_factory=list)  # Oldest first.
    # By sensor, the times and values of its last consecutive high hours.
    high_hours: dict[str, list[tuple[int, float]]] = msgspec.field(default_factory=dict)
    last_key: int = 0

    def get_open_alerts(self, site: Site, now: int) -> list[OpenAlert]:
        return [
            entry.open_alert
            for entry in self.history
            if entry.open_alert and abs(now - entry.last_seen) <= MAX_ALERT_AGE_SECONDS
        ]

    def get_affected_nodes(self, site: Site, now: int) -> dict[str, list[str]]:
        return {"local": [alert.sensors[0] for alert in self.get_open_alerts(site, now)]}

    def on_hours(self, context: RuleContext, event: HoursEvent) -> list[Alert]:
        site, hours, readings, now = context
        for time, rows in event.sensor_hours.items():
            if now - time < (MAX_STREAK_HOURS + 2) * HOUR:
                self._record_hour(site, time, rows, hours.get_summary(time))
        if not event.current_rows:
            return []
        return self._evaluate_hour(site, readings, event.current_rows, now)

    def on_scan(self, context: RuleContext, threshold: float) -> list[Alert]:
        site, readings, now = context.site, context.readings, context.now
        self._update_from_readings(site, readings, now)
        newest = {
            sensor: samples[-1].pm25
            for sensor, samples in readings.samples.items()
            if abs(now - samples[-1].time) <= 2 * HOUR and samples[-1].pm25 >= 0
        }
        site_median = median_low(newest.values()) if newest else 0.0
        min_pm25 = max(get_local_threshold(site), MIN_MEDIAN_RATIO * site_median)
        candidates = []
        for sensor in [sensor for sensor, pm25 in newest.items() if pm25 >= min_pm25]:
            if not readings.is_followed(sensor) or readings.has_known_fault(sensor):
                continue
            if run := find_lasting_run(readings.samples[sensor], min_pm25):
                candidate = _Candidate(sensor, *run, site_median)
                if not self._is_suppressed(site, candidate, now):
                    candidates.append(candidate)
        if not candidates:
            return []
        # As in `_record_hour`, a sensor in the frame counts only while the level is still healthy.
        is_healthy = readings.compute_level(now) < site.alerts.unhealthy
        flags = (LOCAL_FLAG, None) if is_healthy else (LOCAL_FLAG,)
        sensors = readings.get_credible_sensors(now)
        local_sensors = {name for name, sensor in sensors.items() if sensor.flag in flags}
        candidates = [candidate for candidate in candidates if candidate.sensor in local_sensors]
        return self._raise_alerts(site, readings, candidates, now)

    def _record_hour(
        self, site: Site, time: int, sensors: Sequence[SensorHour], summary: HourSummary | None
    ) -> None:
        """Track the high sensors that the hour's level does not reflect. `summary` is None for an
        hour without a frame. Hours must come in order, and the newest may be repeated."""
        unhealthy = site.alerts.unhealthy
        # In the frame, a sensor counts only if it stands out and the level is still healthy.
        min_unflagged_pm25 = MIN_MEDIAN_RATIO * summary.mean if summary else 0.0
        if summary and summary.level >= unhealthy:
            min_unflagged_pm25 = math.inf
        previous, self.high_hours = self.high_hours, {}
        open_entries = {entry.sensor: entry for entry in self.history if entry.open_alert}
        for sensor, pm25, flag in sensors:
            is_high = pm25 >= unhealthy and flag in VALID_LABELS
            if is_high and (flag or pm25 >= min_unflagged_pm25):
                streak = previous.get(sensor, [])
                streak = [hour for hour in streak if hour[0] < time][1 - MAX_STREAK_HOURS :]
                is_continued = bool(streak) and streak[-1][0] == time - HOUR
                self.high_hours[sensor] = [*(streak if is_continued else []), (time, pm25)]
            if entry := open_entries.get(sensor):
                if is_high:
                    entry.last_seen = max(entry.last_seen, time + HOUR)
                elif time >= entry.raised_at:
                    entry.open_alert = None

    def _evaluate_hour(
        self,
        site: Site,
        readings: RecentReadings,
        sensors: Sequence[SensorHour],
        now: int,
    ) -> list[Alert]:
        """Evaluate the hour last passed to `_record_hour`, whose rows are `sensors`."""
        if not self.high_hours:
            return []
        site_median = median_low([row.pm25 for row in sensors if not row.flag] or [0.0])
        threshold = max(get_local_threshold(site), MIN_MEDIAN_RATIO * site_median)
        candidates = []
        for sensor, streak in self.high_hours.items():
            values = [pm25 for _, pm25 in streak]
            is_very_high = len(values) >= 2 and min(values[-2:]) >= threshold
            is_persistent = len(values) == MAX_STREAK_HOURS and site_median < site.alerts.unhealthy
            if is_very_high or is_persistent:
                candidates.append(_Candidate(sensor, streak[0][0], values[-1], site_median))
        return self._raise_alerts(site, readings, candidates, now)

    def _update_from_readings(self, site: Site, readings: RecentReadings, now: int) -> None:
        """Close an alert whose sensor has been below `unhealthy` for `MIN_LASTING_SECONDS`."""
        for entry in self.history:
            if entry.open_alert and (samples := readings.samples.get(entry.sensor)):
                newest = samples[-1]
                if newest.pm25 >= site.alerts.unhealthy:
                    entry.last_seen = max(entry.last_seen, min(newest.time, now))
                elif newest.time - entry.last_seen >= MIN_LASTING_SECONDS:
                    entry.open_alert = None

    def _is_suppressed(self, site: Site, candidate: _Candidate, now: int) -> bool:
        """True if recipients already know of this sensor's smoke."""
        factor = site.alerts.worse_factor
        if any(candidate.sensor in alert.sensors for alert in self.get_open_alerts(site, now)):
            return True
        history = [entry for entry in self.history if abs(now - entry.raised_at) < _HISTORY_SECONDS]
        own_history = [entry for entry in history if entry.sensor == candidate.sensor]
        if any(abs(now - entry.raised_at) < DAY for entry in own_history):
            return True
        return len(own_history) >= 2 and candidate.pm25 < factor * max(e.pm25 for e in own_history)

    def _raise_alerts(
        self,
        site: Site,
        readings: RecentReadings,
        candidates: Sequence[_Candidate],
        now: int,
    ) -> list[Alert]:
        alerts = []
        for candidate in sorted(candidates, key=lambda candidate: -candidate.pm25):
            if not readings.is_followed(candidate.sensor):
                continue
            location = locate_sensors(readings.locations, now).get(candidate.sensor)
            if location is None or self._is_suppressed(site, candidate, now):
                continue
            # An id holds the key's minute, so two alerts of one minute need different keys.
            self.last_key = self.last_key + 60 if abs(now - self.last_key) < 60 * 5 else now
            alert = _build_alert(site, location, candidate, self.last_key, now)
            open_alert = OpenAlert(
                alert.id, "local", alert.time, alert.get_title_text(), (location.sensor,)
            )
            self.history = [e for e in self.history if abs(now - e.raised_at) < _HISTORY_SECONDS]
            self.history.append(_RaisedAlert(location.sensor, now, candidate.pm25, now, open_alert))
            alerts.append(alert)
        return alerts


def _build_alert(
    site: Site, location: Location, candidate: _Candidate, key: int, now: int
) -> Alert:
    sensor, since, pm25, site_median = candidate
    region = format_region(site.area, location.lat, location.lon)
    name, start = location.name or sensor, format_day_and_time(site, since)
    others = _("Most sensors read about {pm25:.0f}. ", pm25=site_median) if site_median else ""
    caveat = _("This reading is unconfirmed: it may be smoke close to the sensor, or a fault.")
    first_line = _(
        "One sensor, {name}, reads {pm25:.0f} µg/m³ {region}, and has been high since {time}.",
        name=name,
        pm25=pm25,
        region=region,
        time=start,
    )
    lines: list[str] = [first_line, join_texts("", [others, caveat])]
    position = round_position(float(location.lat), float(location.lon), site.position_decimals)
    facts = {"where": region, "spot": position, "sensors": [sensor]}
    headline = _(
        "one sensor{name} reads {pm25:.0f} µg/m³ {region} (unconfirmed)",
        name=_(", {name},", name=name) if is_plain_name(name) else "",
        pm25=pm25,
        region=region,
    )
    return Alert(
        site.name, "local", since, now, key, headline, lines, facts | {"after": round(pm25, 2)}
    )
