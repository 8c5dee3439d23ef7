"""Preview the alerts that stored readings or files would raise, and count them."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl
from msgspec.structs import replace

from hazecut_core.config.alerts import Recipient
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Area, Location
from hazecut_core.model.quantities import AVERAGED_QUANTITIES
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.readers.files import Readings
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.chunks import iter_chunks
from hazecut_core.storage.queries.runs import load_types
from hazecut_core.storage.tables import READING
from hazecut_stream.alerts.alert import Message
from hazecut_stream.alerts.formatting import to_local_time
from hazecut_stream.alerts.preview import Preview
from hazecut_stream.alerts.selection import describe_selection_problem

Period = tuple[float | None, float | None]

log = logging.getLogger(__name__)

_WEEK = 7 * DAY
_SILENCE_KINDS = ("silent", "dark")
_DEFAULT_RECIPIENT = Recipient(name="(default kinds)", url="")


@dataclass
class PreviewResult:
    site: Site
    recipients: Sequence[Recipient]
    hour_count: int = 0
    is_hourly: bool = False
    raised: dict[str, list[int]] = field(default_factory=dict)  # Times, by kind.
    messages: list[Message] = field(default_factory=list)

    def format_messages(self, *, full: bool) -> Iterator[str]:
        for message in self.messages:
            local_time = to_local_time(self.site, message.written_at)
            yield f"{local_time:%Y-%m-%d %H:%M}  {message.recipient}  {message.title}"
            if full:
                yield from (f"    {line}" for line in message.body.splitlines())
                yield ""

    def format_counts(self) -> Iterator[str]:
        sent = {
            recipient.name: [m.written_at for m in self.messages if m.recipient == recipient.name]
            for recipient in self.recipients
        }
        width = max(map(len, ["Recipient", *self.raised, *sent]))
        days = self.hour_count * HOUR / DAY
        yield f"{self.site.name}: {days:,.1f} days, with times in {self.site.timezone}"
        for heading, rows in (("Kind", dict(sorted(self.raised.items()))), ("Recipient", sent)):
            yield f"\n{heading:<{width}}   total  a week  worst week"
            for name, times in rows.items():
                weekly = len(times) * 7 / days
                max_weekly = max(Counter(each // _WEEK for each in times).values(), default=0)
                yield f"{name:<{width}}  {len(times):6}  {weekly:6.1f}  {max_weekly:10}"
        if self.is_hourly:
            yield "\nThese readings are hourly, so they show no early warnings."


def preview_store(
    store: Store,
    site: Site,
    recipients: Sequence[Recipient],
    period: Period,
    public_url: str | None = None,
) -> PreviewResult:
    recipients = _select_recipients(site, recipients)
    locations, types = load_site_locations(site), load_types(store, site.name)
    _warn_of_uncovered_selections(site, recipients, locations)
    preview = Preview(site, recipients, locations, types, public_url)
    chunks = iter_chunks(store, READING, site.name, *period, fields=AVERAGED_QUANTITIES)
    renamed_chunks = (chunk.rename({"node": "sensor"}) for chunk in chunks)
    return _run_preview(site, recipients, preview, renamed_chunks)


def select_site(readings: Readings, site: Site | None) -> Site:
    """Return `site` if a sensor of `readings` is in it. Otherwise apply its settings, or the
    defaults, to an area fitted to the readings."""
    if not readings.locations:
        if site is None or not {location.sensor for location in load_site_locations(site)} & {
            *readings.sensors
        }:
            raise HazecutError("the files give no positions: add --sensors FILE")
        return site
    if site is not None:
        lats, lons = zip(
            *((location.lat, location.lon) for location in readings.locations), strict=True
        )
        if abs(site.area.compute_offsets_km(lats, lons)).max(axis=1).min() <= site.size_km / 2:
            return site
    area = Area.fit_to_locations(readings.locations)
    template = site or Site(name="preview", centre=area.centre)
    return replace(template, centre=area.centre, size_km=area.size_km, timezone=readings.timezone)


def preview_files(
    readings: Readings,
    site: Site,
    recipients: Sequence[Recipient],
    period: Period,
    public_url: str | None = None,
) -> PreviewResult:
    recipients = _select_recipients(site, recipients)
    locations = readings.locations or load_site_locations(site)
    _warn_of_uncovered_selections(site, recipients, locations)
    preview = Preview(site, recipients, locations, public_url=public_url)
    start, end = period
    in_period = to_epoch_seconds().is_between(start or -math.inf, end or math.inf, closed="left")
    table = readings.table.filter(in_period).sort("time")
    return _run_preview(site, recipients, preview, [table] if "pm25" in table else [])


def _select_recipients(site: Site, recipients: Sequence[Recipient]) -> list[Recipient]:
    return [recipient for recipient in recipients if recipient.matches_site(site.name)] or [
        _DEFAULT_RECIPIENT
    ]


def _warn_of_uncovered_selections(
    site: Site, recipients: Sequence[Recipient], locations: Sequence[Location]
) -> None:
    for recipient in recipients:
        if problem := describe_selection_problem(recipient, [(site, locations)], int(time.time())):
            log.warning("%s: %s", site.name, problem)


def _run_preview(
    site: Site, recipients: Sequence[Recipient], preview: Preview, chunks: Iterable[pl.DataFrame]
) -> PreviewResult:
    last_reading_time = 0

    def record_last_time(chunk: pl.DataFrame) -> pl.DataFrame:
        nonlocal last_reading_time
        last_reading_time = chunk.select(to_epoch_seconds().max()).item() or last_reading_time
        return chunk

    def is_caused_by_end_of_input(kind: str, raised_at: int) -> bool:
        # The replay runs to the end of the last hour, which the readings may not fill.
        return kind in _SILENCE_KINDS and raised_at > last_reading_time

    rule_results = [each for each in preview.run(map(record_last_time, chunks)) if any(each)]
    result = PreviewResult(site, recipients)
    for alerts, messages in rule_results:
        result.messages += [
            message
            for message in messages
            if not is_caused_by_end_of_input(message.kind, message.written_at)
        ]
        for alert in alerts:
            if not is_caused_by_end_of_input(alert.kind, alert.raised_at):
                result.raised.setdefault(alert.kind, []).append(alert.raised_at)
    if not preview.hour_count:
        raise HazecutError("there are no PM2.5 readings to preview in that period")
    result.hour_count, result.is_hourly = preview.hour_count, preview.is_hourly
    return result
