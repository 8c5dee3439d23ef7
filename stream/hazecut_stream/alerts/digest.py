"""The daily digest: the last 24 hours in one message."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from statistics import fmean

import msgspec

from hazecut_core.analysis.air_quality.forecast_text import describe_forecast
from hazecut_core.analysis.forecast.records import MAX_FORECAST_AGE_SECONDS
from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    Text,
    _,
    join_texts,
    ngettext,
    render_translations,
)
from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_stream.alerts.alert import MAX_ALERT_AGE_SECONDS, Alert, Message
from hazecut_stream.alerts.formatting import (
    format_day_and_time,
    format_sensor_names,
    format_time,
    to_local_time,
    truncate_list,
)
from hazecut_stream.alerts.messages import render_message
from hazecut_stream.alerts.recent_hours import RecentHours
from hazecut_stream.alerts.routing import SiteStatus, matches_recipient
from hazecut_stream.alerts.rules.registry import KIND_POLICIES


class DigestSchedule(msgspec.Struct):
    # By recipient, the local date of the last digest.
    last_dates: dict[str, str] = msgspec.field(default_factory=dict, name="sent")
    headlines: list[tuple[int, str, str]] = []
    translations: dict[str, dict[str, str]] = {}  # By English headline and language.

    def record_alerts(self, alerts: Sequence[Alert]) -> None:
        self.headlines += [(alert.raised_at, alert.kind, alert.headline) for alert in alerts]
        for alert in alerts:
            self.translations[alert.headline] = render_translations(alert.get_texts()[0])

    def expire_headlines(self, now: int) -> None:
        self.headlines = [entry for entry in self.headlines if entry[0] > now - DAY]
        if self.translations:
            texts = {entry[2] for entry in self.headlines}
            self.translations = {k: v for k, v in self.translations.items() if k in texts}

    def discard_future(self, now: int) -> None:
        self.headlines = [entry for entry in self.headlines if entry[0] <= now]

    def get_due_date(self, site: Site, recipient: Recipient, now: int) -> str | None:
        """Return the local date of a digest to send now: one a day, also across a change of
        daylight saving time. One that is over `MAX_ALERT_AGE_SECONDS` late is skipped."""
        if (time := recipient.digest_time) is None:
            return None
        wall_clock = to_local_time(site, now).replace(tzinfo=None)
        delay = (wall_clock - datetime.combine(wall_clock, time)) % timedelta(days=1)
        date = (wall_clock - delay).date().isoformat()
        is_sent = date == self.last_dates.get(recipient.name)
        return None if is_sent or delay.total_seconds() > MAX_ALERT_AGE_SECONDS else date

    def build_digest(
        self,
        site: Site,
        recipient: Recipient,
        date: str,
        hours: RecentHours,
        status: SiteStatus,
        public_url: str | None,
        now: int,
    ) -> Message:
        self.last_dates[recipient.name] = date
        headline, lines = _summarize_air(site, hours, now)
        forecast = status.forecast
        if forecast and abs(now - forecast.issued_at) <= MAX_FORECAST_AGE_SECONDS:
            lines += describe_forecast(forecast, partial(format_day_and_time, site))
        entries = [
            (kind, join_texts(" ", [format_time(site, time), self._get_headline_text(text)]))
            for time, kind, text in self.headlines
            if now - DAY < time <= now and (_is_listed(recipient, kind))
        ]
        if status.affected_nodes["local"] or any(kind == "local" for kind, _text in entries):
            headline = _("{summary}; unconfirmed local smoke", summary=headline)
        lines += ["", *truncate_list([text for _kind, text in entries])] if entries else []
        for kind, nodes in status.affected_nodes.items():
            if nodes and _is_listed(recipient, kind):
                state = (
                    _("far above the other sensors (unconfirmed)") if kind == "local" else _(kind)
                )
                names = format_sensor_names(hours.locations, nodes)
                lines.append(_("Now {state}: {names}.", state=state, names=names))
        headline = _("daily digest, {summary}", summary=headline)
        title, body = render_message(site, recipient, headline, lines, public_url, now)
        return Message(
            recipient.name, f"{site.name}-digest-{date}", site.name, "digest", now, title, body
        )

    def _get_headline_text(self, headline: str) -> Text:
        return Text(lambda language: self.translations.get(headline, {}).get(language, headline))


def _is_listed(recipient: Recipient, kind: str) -> bool:
    return KIND_POLICIES[kind].in_every_digest or matches_recipient(recipient, kind)


def _summarize_air(site: Site, hours: RecentHours, now: int) -> tuple[str, list[str]]:
    end = truncate_to_hour(now)
    if not hours.get_range(end - HOUR, end):
        end -= HOUR  # An hour that is still closing is not a gap.
    day = hours.get_range(end - DAY, end)
    if not day:
        line = _("Too few sensors reported in the last 24 hours to say how the air was.")
        return _("no data"), [line]
    peak = max(day, key=lambda hour: hour.level)
    unhealthy_count = sum(hour.level >= site.alerts.unhealthy for hour in day)
    lines: list[str] = [
        _(
            "In the last 24 hours PM2.5 averaged {mean:.0f} µg/m³.",
            mean=fmean(hour.mean for hour in day),
        ),
        _(
            "The highest was {level}, at {time}.",
            level=hours.describe_level(peak),
            time=format_time(site, peak.time),
        ),
        hours.describe_current(now),
    ]
    if gap_count := 24 - len(day):
        lines.append(
            ngettext(
                "There is no data for {count} hour.",
                "There is no data for {count} hours.",
                gap_count,
            )
        )
    if not unhealthy_count:
        return _("no unhealthy hour"), lines
    return ngettext("{count} unhealthy hour", "{count} unhealthy hours", unhealthy_count), lines
