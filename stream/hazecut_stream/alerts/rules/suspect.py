"""The rule for `suspect`: the quality checks have excluded a sensor for hours."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import msgspec
from msgspec import field

from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    _,
)
from hazecut_core.model.time import DAY, HOUR
from hazecut_stream.alerts.alert import Alert
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
    format_nodes_headline,
    format_sensor_name,
    truncate_list,
)
from hazecut_stream.alerts.recent_hours import SensorHour
from hazecut_stream.alerts.rules.base import HoursEvent, KindPolicy, Rule, RuleContext

_RECURRENCE_SECONDS = 2 * DAY  # A sensor that is flagged again sooner has the same fault.
_LOCAL, _DISAGREES = Flag.LOCAL.label, Flag.DISAGREES.label
_TOO_FEW_SENSORS = Flag.TOO_FEW_SENSORS.label


class _FlagStreak(msgspec.Struct, array_like=True):
    """Stored as an array: append new fields, with defaults."""

    since: int
    last_time: int = 0
    hour_count: int = 0
    flag: str = ""
    is_reported: bool = False


class SuspectSensorRule(Rule):
    KINDS: ClassVar[Mapping[str, KindPolicy]] = {"suspect": KindPolicy("suspect")}

    streaks: dict[str, _FlagStreak] = field(default_factory=dict, name="faults")
    counted_until: int = 0
    # By sensor, the consecutive hours flagged `local`.
    local_hour_counts: dict[str, int] = field(default_factory=dict)

    def get_affected_nodes(self, site: Site, now: int) -> dict[str, list[str]]:
        sensors = (name for name, s in self.streaks.items() if s.is_reported and s.hour_count)
        return {"suspect": sorted(sensors)}

    def on_hours(self, context: RuleContext, event: HoursEvent) -> list[Alert]:
        for time, rows in event.sensor_hours.items():
            self._record_hour(time, rows)
        return self._evaluate_hour(context) if event.current_rows else []

    def discard_future(self, now: int) -> None:
        if self.counted_until > now:
            self.counted_until = 0
            self.streaks = {name: s for name, s in self.streaks.items() if s.last_time < now}

    def _record_hour(self, time: int, sensors: Iterable[SensorHour]) -> None:
        """Hours must come in order. A gap or a missing reading leaves a streak unchanged.

        `local` is no fault, so those hours count only once they have turned into `disagrees`.
        """
        if time < self.counted_until:
            return
        self.counted_until = time + HOUR
        for sensor, _pm25, flag in sensors:
            if flag == _LOCAL:
                self.local_hour_counts[sensor] = self.local_hour_counts.get(sensor, 0) + 1
                continue
            local_hour_count = self.local_hour_counts.pop(sensor, 0)
            if flag == _TOO_FEW_SENSORS or not (flag or sensor in self.streaks):
                continue
            streak = self.streaks.setdefault(sensor, _FlagStreak(time))
            if flag:
                streak.hour_count += 1 + (local_hour_count if flag == _DISAGREES else 0)
                streak.last_time, streak.flag = time, flag
            elif streak.is_reported and time - streak.last_time < _RECURRENCE_SECONDS:
                streak.hour_count = 0
            else:
                del self.streaks[sensor]

    def _evaluate_hour(self, context: RuleContext) -> list[Alert]:
        site, now = context.site, context.now
        hour_start, min_hours = self.counted_until - HOUR, site.alerts.suspect_hours
        new = {
            sensor: streak
            for sensor, streak in sorted(self.streaks.items())
            if streak.last_time == hour_start and not streak.is_reported
        }
        if not any(streak.hour_count >= min_hours for streak in new.values()):
            return []
        # A streak of half the length joins this alert, so that it does not raise the next.
        new = {name: streak for name, streak in new.items() if 2 * streak.hour_count >= min_hours}
        for streak in new.values():
            streak.is_reported = True
        names = [format_sensor_name(context.readings.locations, sensor) for sensor in new]
        details = [
            _(
                '{name}: flagged "{flag}" since {time}',
                name=name,
                flag=_(streak.flag),
                time=format_day_and_time(site, streak.since),
            )
            for name, streak in zip(names, new.values(), strict=True)
        ]
        lines = [*truncate_list(details), _("Flagged hours are left out of the frames.")]
        headline, facts = format_nodes_headline(names, _("suspect")), {"nodes": list(new)}
        since = min(streak.since for streak in new.values())
        return [Alert(site.name, "suspect", since, now, hour_start, headline, lines, facts)]
