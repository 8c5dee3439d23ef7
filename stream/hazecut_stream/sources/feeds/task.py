"""The base of a feed's periodic tasks, and their way into the sensors file and the store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import polars as pl

from hazecut_core.config.feed_state import FeedState, read_feed_state, write_feed_state
from hazecut_core.config.feeds import FEED_SERVICES, Feed
from hazecut_core.config.secrets import read_secret
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.model import wire
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import READING
from hazecut_stream.sources.feeds.client import FeedError, ServiceClient

_T = TypeVar("_T")

Values = dict[str, float]  # By quantity.
Series = dict[int, Values]  # By time, in Unix seconds.
LocationWriter = Callable[[Site, Sequence[Location]], None]


@dataclass(frozen=True)
class FeedContext:
    site: Site
    feed: Feed
    store: Store
    data_directory: Path
    clock: Clock
    add_locations: LocationWriter
    # Takes a site and pairs of sensor and payload. Returns once the ingest loop has written them.
    write_payloads: Callable[[str, list[tuple[str, bytes]]], None]


class FeedTask(ABC):
    INTERVAL_SECONDS: ClassVar[float]
    SPACING_SECONDS: ClassVar[float]  # Between requests, across all sites.
    API_PATH: ClassVar[str]  # Where the service's own paths begin; `url` may include it.

    def __init__(self, context: FeedContext, client: ServiceClient) -> None:
        self.context, self.client = context, client
        self.site, self.feed, self.store = context.site, context.feed, context.store
        # Fetching readings that retention has deleted would repeat every day.
        raw_days = self.site.retention.raw_days
        self.history_days = (
            min(self.feed.history_days, raw_days - 1) if raw_days else self.feed.history_days
        )
        service = FEED_SERVICES[self.feed.kind]
        self.url = self._get_base_url(self.feed.url or service.url)
        # A mirror or proxy that `url` names also stands in for the public archive.
        default_archive_url = service.archive_url if self.url == service.url else None
        self.archive_url = self._get_base_url(
            self.feed.archive_url or default_archive_url or self.url
        )

    @abstractmethod
    def poll_service(self, now: float) -> None:
        """Fetch and store what is missing at `now` (Unix seconds). A failure causes a retry."""

    def read_api_key(self) -> str | None:
        name = f"{self.feed.kind.replace('-', '_')}_api_key"
        return self.feed.api_key or read_secret(self.context.data_directory, name)

    def read_state(self) -> FeedState:
        state = read_feed_state(self.context.data_directory, self.site.name, self.feed.kind)
        return state or FeedState()

    def register_sensors(self, locations: Iterable[Location], state: FeedState, now: float) -> None:
        """Add new and moved sensors to the sensors file, and save `state`.

        A position that the operator has corrected stays until the service reports a move.
        """
        listed, additions = locate_sensors(load_site_locations(self.site)), []
        for location in locations:
            name, position = location.sensor, (location.lat, location.lon)
            if name not in listed:
                additions.append(location)
            elif state.positions.get(name, position) != position:
                moved = replace(listed[name], lat=location.lat, lon=location.lon, since=int(now))
                additions.append(moved)
            state.positions[name] = position
        if additions:
            self.context.add_locations(self.site, additions)
        write_feed_state(self.context.data_directory, self.site.name, self.feed.kind, state)

    def read_times(self, sensor: str, quantity: str, start: float, end: float) -> list[int]:
        """List the times in [`start`, `end`) at which `sensor` has a stored `quantity`."""
        rows = self.store.read(
            READING, self.site.name, start, end, fields=[quantity], tags={"node": sensor}
        )
        return rows["time"].dt.epoch("s").to_list()

    def write_readings(self, series_by_sensor: Mapping[str, Series]) -> None:
        """Store the values that the store lacks. The first version of a revised value stays."""
        max_time, payloads = self.context.clock() + wire.MAX_AHEAD_SECONDS, []
        for sensor, series in series_by_sensor.items():
            readings = [
                item for item in self._drop_stored(sensor, series) if item["time"] <= max_time
            ]
            payloads += [
                (sensor, msgspec.json.encode(readings[index : index + wire.MAX_BATCH_READINGS]))
                for index in range(0, len(readings), wire.MAX_BATCH_READINGS)
            ]
        self.context.write_payloads(self.site.name, payloads)

    def _drop_stored(self, sensor: str, series: Series) -> list[dict[str, float]]:
        fields = sorted({name for values in series.values() for name in values})
        if not fields:
            return []
        period = min(series), max(series) + 1
        rows = self.store.read(
            READING, self.site.name, *period, fields=fields, tags={"node": sensor}
        )
        stored = {
            row["time"]: row for row in rows.with_columns(pl.col("time").dt.epoch("s")).to_dicts()
        }
        readings = []
        for time, values in sorted(series.items()):
            row = stored.get(time, {})
            if missing := {name: value for name, value in values.items() if row.get(name) is None}:
                readings.append({"time": float(time), **missing})
        return readings

    def _get_base_url(self, url: str) -> str:
        base, separator, _ = f"{url.rstrip('/')}/".rpartition(f"{self.API_PATH}/")
        return base if separator else url.rstrip("/")


def parse_values(
    raw_values: Mapping[str, Any], scales: Mapping[str, float] | None = None
) -> Values:
    """Keep those of `raw_values` that are numbers in their quantity's range, after `scales`."""
    values = {}
    for name, raw_value in raw_values.items():
        try:
            value = round(float(raw_value) * (scales or {}).get(name, 1), 4)
        except (TypeError, ValueError, OverflowError):
            continue
        if QUANTITIES[name].minimum <= value <= QUANTITIES[name].maximum:
            values[name] = value
    return values


def convert_records(items: Sequence[Any], record_type: type[_T]) -> list[_T]:
    """Convert `items`, skipping malformed ones. Raise `FeedError` if all are malformed."""
    records, problem = [], ""
    for item in items:
        try:
            records.append(msgspec.convert(item, record_type, strict=False))
        except msgspec.ValidationError as error:
            problem = str(error)[:100]
    if problem and not records:
        raise FeedError(f"unexpected reply: {problem}")
    return records
