"""Record the UTC days whose stored hourly means are those of their raw readings.

A day's digest covers the inputs and the outputs of averaging. It stops matching when a reading, a
sensor-hour, the weather or the analysis version changes, so it never needs invalidating.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from hazecut_core.analysis import pipeline
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.weather import read_weather
from hazecut_core.storage.tables import READING, Table, define_text_fields
from hazecut_stream.windowing.sensor_hours import (
    INPUT_FIELDS,
    MEAN_FIELDS,
    read_stored_means,
    recompute_means,
)

AVERAGED_DAY = Table("averaged_day", (), define_text_fields("digest"))


class Changes(NamedTuple):
    ranges: list[tuple[int, int]]  # To average again.
    checksums: dict[int, str]  # Of the readings of the whole days among them, by start.


class AveragedDays:
    def __init__(self, store: Store, site: str, locations: Sequence[Location]) -> None:
        self._store, self._site = store, site
        # They have no sensor-hours, so a change of role must average again.
        self._weather_sensors = sorted(
            {each.sensor for each in locations if each.role == "weather"}
        )

    def find_changes(self, start: int, end: int, stored_means: pl.DataFrame) -> Changes:
        """Return [`start`, `end`) without its unchanged days. `stored_means` covers the period."""
        days = range(-(-start // DAY) * DAY, end // DAY * DAY, DAY)
        if not days:
            return Changes([(start, end)], {})
        rows = self._store.read(AVERAGED_DAY, self._site, start, end)
        stored_digests = dict(rows.select(to_epoch_seconds(), "digest").rows())
        checksums = self._get_checksums(days)
        digests = self._compute_digests(checksums, stored_means) if stored_digests else {}
        ranges = []
        for day, digest in digests.items():
            if stored_digests.get(day) == digest:
                ranges.append((start, day))
                start = day + DAY
                del checksums[day]
        return Changes([each for each in (*ranges, (start, end)) if each[0] < each[1]], checksums)

    def record_days(self, checksums: Mapping[int, str], means: pl.DataFrame) -> None:
        """Record the stored `means` of the days in `checksums`, taken before they were read."""
        if digests := self._compute_digests(checksums, means):
            rows = pl.DataFrame({"time": [*digests], "digest": [*digests.values()]})
            self._store.write(AVERAGED_DAY, self._site, rows.with_columns(to_datetime()))

    def verify_next_day(self, start: int, end: int) -> int | None:
        """Record the first day with readings in [`start`, `end`) if averaging reproduces its means.

        Return the end of that day, or None if there is no whole day.
        """
        store, site = self._store, self._site
        first = store.get_first_time(READING, site, start)
        if first is None or (day := int(first // DAY * DAY)) + DAY > end:
            return None
        stored_means = read_stored_means(store, site, day, day + DAY)
        if checksums := self.find_changes(day, day + DAY, stored_means).checksums:
            means = recompute_means(store, site, day, day + DAY)
            self.record_days(
                checksums, means.filter(~pl.col("sensor").is_in(self._weather_sensors))
            )
        return day + DAY

    def find_recorded_end(self) -> int:
        """Return the end of the last recorded day, or 0."""
        last_day = self._store.get_last_time(AVERAGED_DAY, self._site)
        return 0 if last_day is None else int(last_day) + DAY

    def _get_checksums(self, days: Sequence[int]) -> dict[int, str]:
        checksums = {
            day: self._store.get_reading_checksum(self._site, day, day + DAY, INPUT_FIELDS)
            for day in days
        }
        return {day: checksum for day, checksum in checksums.items() if checksum is not None}

    def _compute_digests(self, checksums: Mapping[int, str], means: pl.DataFrame) -> dict[int, str]:
        if not checksums:
            return {}
        weather = read_weather(self._store, self._site, min(checksums), max(checksums) + DAY)
        means = means.select("time", "sensor", pl.col(MEAN_FIELDS).cast(pl.Float64))
        outputs = [_hash_days(means), _hash_days(weather)]
        settings = (pipeline.VERSION, self._weather_sensors)
        return {
            day: hashlib.sha256(
                str((settings, checksum, [hashes.get(day) for hashes in outputs])).encode()
            ).hexdigest()[:16]
            for day, checksum in checksums.items()
        }


def _hash_days(rows: pl.DataFrame) -> dict[int, int]:
    """Another Polars version may give other hashes, which costs only one more averaging."""
    hashes = rows.select(day=to_epoch_seconds() // DAY * DAY, hash=rows.hash_rows() % 2**40)
    return dict(hashes.group_by("day").sum().rows())
