"""The rule for `early` and `withdrawn`: neighboring sensors agree on a sharp rise, or fewer
sensors see one that lasts and that brings the current level to the threshold."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean, median
from typing import ClassVar

from msgspec import field

from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    _,
)
from hazecut_core.model.locations import Location
from hazecut_core.model.positions import round_position
from hazecut_core.model.time import HOUR
from hazecut_stream.alerts.alert import MAX_ALERT_AGE_SECONDS, Alert
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
    format_region,
    format_sensor_names,
    format_time,
    sort_by_distance,
    truncate_list,
)
from hazecut_stream.alerts.rules.base import (
    HoursEvent,
    KindPolicy,
    ReadingsEvent,
    Rule,
    RuleContext,
)
from hazecut_stream.alerts.rules.exceedance import describe_excluded_sensors
from hazecut_stream.alerts.rules.rises import (
    MAX_RISE_AGE_SECONDS,
    Rise,
    detect_lasting_rise,
    detect_rise,
)

_COOLDOWN_SECONDS = 3 * HOUR  # Between two warnings, unless the first was confirmed.


class EarlyWarningRule(Rule):
    KINDS: ClassVar[Mapping[str, KindPolicy]] = {
        "early": KindPolicy(
            "early",
            superseded_by=("early", "withdrawn", "unhealthy", "worse"),
            in_every_digest=True,
        ),
        "withdrawn": KindPolicy(
            "early",
            "success",
            superseded_by=("withdrawn", "early", "unhealthy", "worse"),
            opened_by="early",
            in_every_digest=True,
        ),
    }

    warning: Alert | None = None  # Until a closed hour confirms or withdraws it.
    cooldown_end: int = field(default=0, name="rests_until")
    # The last warning's time and sensors. A lasting rise at one of them is the same smoke.
    last_warned: tuple[int, list[str]] | None = None

    def get_open_alerts(self, site: Site, now: int) -> list[OpenAlert]:
        if (warning := self._get_pending_warning(now)) is None:
            return []
        sensors = tuple(warning.facts["sensors"])
        return [OpenAlert(warning.id, "early", warning.time, warning.get_title_text(), sensors)]

    def on_readings(self, context: RuleContext, event: ReadingsEvent) -> Iterator[Alert]:
        site, readings, now, threshold = (
            context.site,
            context.readings,
            context.now,
            event.threshold,
        )
        if self._is_in_cooldown(now):
            return
        high_sensors = [
            name for name in event.sensors if readings.samples[name][-1].pm25 >= threshold
        ]
        updated_rises = (detect_rise(readings, name, threshold, now) for name in high_sensors)
        if not any(rise and rise.is_sustained for rise in updated_rises):
            return
        all_rises = {
            name: rise
            for name in readings.samples
            if (rise := detect_rise(readings, name, threshold, now))
        }
        if sum(rise.is_sustained for rise in all_rises.values()) < site.alerts.early_sensors:
            return
        sensors = readings.get_credible_sensors(now).values()
        locations = [Location(sensor.sensor, sensor.lat, sensor.lon) for sensor in sensors]
        rises = {
            location: all_rises[location.sensor]
            for location in locations
            if location.sensor in all_rises
        }
        if not (cluster := _find_rising_cluster(context, locations, rises)):
            return
        is_area_wide = len(rises) > len(locations) / 2
        yield self._raise_warning(
            context, rises if is_area_wide else cluster, is_area_wide, threshold
        )

    def on_scan(self, context: RuleContext, threshold: float) -> Iterator[Alert]:
        readings, now = context.readings, context.now
        if self._is_in_cooldown(now):
            return
        warned_at, warned = self.last_warned or (0, [])
        known = set(warned if abs(now - warned_at) < _COOLDOWN_SECONDS else ())
        # In an exceedance recipients are already warned, so few sensors must show much more.
        min_pm25 = threshold * (1 if threshold <= context.site.alerts.unhealthy else 2)
        lasting = {
            name: rise
            for name, samples in readings.samples.items()
            if samples[-1].pm25 >= min_pm25 and readings.is_followed(name) and name not in known
            if (rise := detect_lasting_rise(readings, name, min_pm25, now))
        }
        if not lasting or readings.compute_level(now) < threshold:
            return
        sensors = readings.get_level_sensors(now)
        rises = {
            Location(s.sensor, s.lat, s.lon): lasting[s.sensor]
            for s in sensors
            if s.sensor in lasting
        }
        if rises:
            yield self._raise_warning(context, rises, len(rises) > len(sensors) / 2, threshold)

    def on_hour_alert(
        self, context: RuleContext, event: HoursEvent, alert: Alert
    ) -> Iterable[Alert]:
        if alert.kind in ("unhealthy", "worse"):
            return [self._confirm_warning(context.site, alert)]
        if alert.kind == "cleared":  # The withdrawal precedes the all-clear.
            return [*self.on_hours(context, event), alert]
        return [alert]

    def on_hours(self, context: RuleContext, event: HoursEvent) -> Iterator[Alert]:
        """Withdraw a warning that the hour did not confirm. While a credible sensor reads
        unhealthy, in that hour or now, the warning stays pending until it expires."""
        site, hours, readings, now = context
        warning, hour = self._get_pending_warning(now), event.current_hour
        if warning is None or hour is None or hour.time + HOUR <= warning.time:
            return
        facts, unhealthy = warning.facts, site.alerts.unhealthy
        if max(hour.level, hour.max_sensor_pm25) >= unhealthy or readings.has_unhealthy_sensor(now):
            return
        if readings.get_credible_sensors(now).keys().isdisjoint(facts["sensors"]):
            # Without their current values, only a whole hour that covers the location decides.
            is_covered = hours.get_cell_value(hour, tuple(facts["spot"])) is not None
            if hour.time < warning.time or not is_covered:
                return
        self.warning = None
        high_sensors = dict.fromkeys(facts["sensors"], facts["after"])
        rows = [row for row in event.sensor_hours[hour.time] if readings.is_followed(row.sensor)]
        extent = facts["where"]
        excluded = describe_excluded_sensors(site, hours.locations, high_sensors, rows)
        lines = [
            _(
                "The rise {extent} at {time} did not bring the hour to {pm25:.0f} µg/m³.",
                extent=_(extent),
                time=format_day_and_time(site, warning.time),
                pm25=facts["level"],
            ),
            hours.describe_hour(hour),
            *truncate_list(list(excluded.values())),
        ]
        facts = {"withdraws": warning.id, "where": facts["where"], "after": hour.level}
        facts["set_aside"] = list(excluded)
        headline = _("the early warning is withdrawn")
        yield Alert(site.name, "withdrawn", hour.time, now, warning.key, headline, lines, facts)

    def _confirm_warning(self, site: Site, alert: Alert) -> Alert:
        """Return the `unhealthy` or `worse` alert, extended to refer to a pending warning."""
        warning, self.warning = self._get_pending_warning(alert.raised_at), None
        if warning is None:
            return alert
        self.cooldown_end = warning.raised_at + MAX_RISE_AGE_SECONDS + 60
        time = format_time(site, warning.raised_at)
        line = _("This confirms the early warning of {time}.", time=time)
        return alert.extend([line], {"confirms": warning.id})

    def _is_in_cooldown(self, now: int) -> bool:
        """A cooldown that ends further ahead than its length was set by a clock that ran ahead."""
        return 0 < self.cooldown_end - now <= _COOLDOWN_SECONDS

    def _raise_warning(
        self,
        context: RuleContext,
        rises: dict[Location, Rise],
        is_area_wide: bool,
        threshold: float,
    ) -> Alert:
        followed = {p: rise for p, rise in rises.items() if context.readings.is_followed(p.sensor)}
        self.warning = _build_warning(context, followed, is_area_wide, threshold)
        self.cooldown_end = context.now + _COOLDOWN_SECONDS
        self.last_warned = context.now, self.warning.facts["sensors"]
        return self.warning

    def _get_pending_warning(self, now: int) -> Alert | None:
        warning = self.warning
        if warning is None or abs(now - warning.raised_at) > MAX_ALERT_AGE_SECONDS:
            return None
        return warning


def _find_rising_cluster(
    context: RuleContext, locations: list[Location], rises: dict[Location, Rise]
) -> dict[Location, Rise]:
    """Return the first neighborhood in which half of the sensors show a sustained rise, and
    one of those is followed."""
    site = context.site
    min_count = site.alerts.early_sensors
    sustained = {location: rise for location, rise in rises.items() if rise.is_sustained}
    for center in sustained:
        neighbors = sort_by_distance(site.area, locations, center.lat, center.lon)[: 2 * min_count]
        cluster = {location: sustained[location] for location in neighbors if location in sustained}
        is_followed = any(context.readings.is_followed(location.sensor) for location in cluster)
        if is_followed and len(cluster) >= min_count:
            return cluster
    return {}


def _build_warning(
    context: RuleContext, rises: dict[Location, Rise], is_area_wide: bool, threshold: float
) -> Alert:
    site, hours, readings, now = context
    centroid = (round(fmean(p.lat for p in rises), 5), round(fmean(p.lon for p in rises), 5))
    if hours.IS_SELECTION:  # A withdrawal looks up the sensor at these coordinates.
        highest = max(rises, key=lambda location: rises[location].after)
        centroid = float(highest.lat), float(highest.lon)
    elif len(rises) < 3:  # The centroid would disclose a sensor's position.
        centroid = round_position(*centroid, site.position_decimals)
    is_whole = is_area_wide or hours.IS_SELECTION
    extent = hours.whole_extent if is_whole else format_region(site.area, *centroid)
    since = min(rise.since for rise in rises.values())
    before = median(rise.before for rise in rises.values())
    after = median(rise.after for rise in rises.values())
    sensors = sorted(location.sensor for location in rises)
    lines: list[str] = [
        _(
            "Since {time}, PM2.5 {extent} has jumped from {before:.0f} to {after:.0f} µg/m³.",
            time=format_day_and_time(site, since),
            extent=extent,
            before=before,
            after=after,
        ),
        _("Seen by {names}.", names=format_sensor_names(readings.locations, sensors)),
        _("The hour's figures will confirm or withdraw this."),
    ]
    facts = {"where": extent, "before": round(before, 2), "after": round(after, 2)}
    facts |= {"spot": centroid, "sensors": sensors, "level": round(threshold, 2)}
    headline = _("early warning of a sharp rise {extent}", extent=extent)
    return Alert(site.name, "early", since, now, now, headline, lines, facts)
