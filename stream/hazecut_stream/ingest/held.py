"""The `held` table: acknowledged readings whose time cannot be trusted, and their release."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from hazecut_core.model import wire
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import HELD, READING
from hazecut_stream.decoders.rows import FIRST_QUANTITY, TIME, Row

_RELEASE_WINDOW_SECONDS = 30 * DAY
_MAX_RUN_GAP_SECONDS = 3 * HOUR
_MILLISECOND = 0.001

# The monotonic clock is comparable between processes, but only during one boot.
_BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")
_BOOT_ID = _BOOT_ID_PATH.read_text().strip() if _BOOT_ID_PATH.exists() else secrets.token_hex(8)


class HoldReason(StrEnum):
    """The values are stored in the `reason` tag."""

    AHEAD = "dated over five minutes ahead"
    HUB_CLOCK = "no time while the hub's clock is behind"
    NO_OFFSET = "a time with no offset that is not the present"
    NO_TIME = "several readings with no time in one message"
    TOO_OLD = "dated years before the site's readings"
    CONFLICT = "dated the same as a different stored reading"


class HeldReading(msgspec.Struct, eq=False):
    site: str
    node: str
    reason: HoldReason
    row: Row
    received: float  # The hub's clock, in Unix seconds.
    uptime: float = msgspec.field(default_factory=time.monotonic)
    key_ms: int = 0  # Its `time` in the table, from the first attempt to write it.


class ClockState(NamedTuple):
    """The hub's clock at a moment when it may have been corrected."""

    now: float
    uptime: float
    closed_until: int


class Release(NamedTuple):
    site: str
    node: str
    reason: HoldReason
    rows: pl.DataFrame  # `time` is the true time; `key_ms` and `index` locate the held row.


class HeldStore:
    """Used by the writer thread only."""

    def __init__(self, store: Store, sites: Iterable[str]) -> None:
        self._store = store
        self._last_keys = {
            site: round((store.get_last_time(HELD, site) or 0) * 1000) for site in sites
        }

    def build_table(self, readings: Sequence[HeldReading]) -> pl.DataFrame:
        """Build rows for `HELD`. A reading keeps its key, so a repeated write adds nothing."""
        for reading in readings:
            if not reading.key_ms:
                key = max(self._last_keys[reading.site] + 1, int(reading.received * 1000))
                reading.key_ms = self._last_keys[reading.site] = key
        schema = {"site": str, "node": str, "reason": str, "boot_id": str}
        times = dict.fromkeys(("time", "received", "uptime", "stated_time"), float)
        rows = [
            (
                *(reading.site, reading.node, reading.reason.value, _BOOT_ID),
                *(reading.key_ms / 1000, reading.received, reading.uptime, reading.row[TIME]),
                *reading.row[FIRST_QUANTITY:],
            )
            for reading in readings
        ]
        columns = schema | times | dict.fromkeys(QUANTITIES, float)
        return pl.DataFrame(rows, columns, orient="row").with_columns(to_datetime())

    def delete_reading(self, reading: HeldReading) -> None:
        """Delete the row of `reading`, which `build_table` has given a key."""
        self._delete_keys(reading, reading.key_ms, reading.key_ms)

    def delete_release(self, release: Release) -> None:
        """Delete the rows of `release`, with one call per consecutive range."""
        consecutive = pl.col("index") - pl.int_range(pl.len())
        key_ranges = (
            release.rows.sort("index")
            .group_by(consecutive)
            .agg(first=pl.col("key_ms").min(), last=pl.col("key_ms").max())
        )
        for first, last in key_ranges.select("first", "last").rows():
            self._delete_keys(release, first, last)

    def find_releases(self, clock: ClockState) -> Iterator[Release]:
        """Find the readings that were held only because the hub's clock was behind."""
        for site, last_key in self._last_keys.items():
            start = last_key / 1000 - _RELEASE_WINDOW_SECONDS
            for reason in (HoldReason.AHEAD, HoldReason.HUB_CLOCK) if last_key else ():
                held = self._store.read(HELD, site, start, tags={"reason": reason.value})
                held = held.with_columns(key_ms=pl.col("time").dt.epoch("ms"))
                for (node,), rows in held.partition_by("node", as_dict=True).items():
                    indexed = rows.with_row_index().cast({"index": pl.Int64})
                    if reason is HoldReason.AHEAD:
                        runs = self._select_reached_runs(site, str(node), indexed, clock)
                    else:
                        runs = [_restore_arrival_times(indexed, clock)]
                    yield from (Release(site, str(node), reason, run) for run in runs if len(run))

    def _select_reached_runs(
        self, site: str, node: str, rows: pl.DataFrame, clock: ClockState
    ) -> list[pl.DataFrame]:
        """Select each unbroken run of `rows` in which the hub's clock was the wrong one."""
        stated_time = pl.col("stated_time")
        run_number = (stated_time.diff().fill_null(0) > _MAX_RUN_GAP_SECONDS).cum_sum()
        selected = []
        for run in rows.sort(stated_time).with_columns(run=run_number).partition_by("run"):
            first, last = run["stated_time"][0], run["stated_time"][-1]
            if last > clock.now + wire.MAX_AHEAD_SECONDS or not _is_lead_explained(run, clock):
                continue
            timed = run.with_columns(time=to_datetime("stated_time"))
            stored = self._store.read(
                READING, site, first, last + _MILLISECOND, tags={"node": node}
            )
            # Other readings in the same period prove that the device's clock was set back.
            if stored.join(timed, ["time", "pm25"], "anti", nulls_equal=True).is_empty():
                selected.append(timed)
        return selected

    def _delete_keys(self, owner: HeldReading | Release, first_ms: int, last_ms: int) -> None:
        tags = {"node": owner.node, "reason": owner.reason.value}
        self._store.delete_rows(HELD, owner.site, first_ms / 1000, (last_ms + 1) / 1000, tags=tags)


def _compute_correction(clock: ClockState) -> pl.Expr:
    """Seconds by which the hub's clock was moved since a row of this boot was held."""
    return clock.now - clock.uptime + pl.col("uptime") - pl.col("received")


def _is_lead_explained(run: pl.DataFrame, clock: ClockState) -> bool:
    """Whether the hub's clock has moved by about the lead of `run`. A reboot may have moved it."""
    if run["boot_id"][-1] != _BOOT_ID:
        return True
    lead, correction = run.select(
        lead=(pl.col("stated_time") - pl.col("received")).max(),
        correction=_compute_correction(clock).last(),
    ).row(0)
    # A far larger step is a new error of the hub's clock.
    return bool(lead / 2 <= correction <= 2 * lead + HOUR)


def _restore_arrival_times(rows: pl.DataFrame, clock: ClockState) -> pl.DataFrame:
    """Date `rows` by the monotonic clock, if the hub's clock has been corrected since."""
    correction = _compute_correction(clock)
    # Whole seconds keep the result the same if an interrupted release is repeated.
    dated = rows.with_columns(arrival=pl.col("received") + correction.round())
    is_corrected = (correction > wire.MAX_AHEAD_SECONDS) | (pl.col("arrival") >= clock.closed_until)
    return dated.filter(pl.col("boot_id") == _BOOT_ID, is_corrected).with_columns(
        time=to_datetime("arrival")
    )
