"""Write and read the dated calibration fits."""

import math
from collections.abc import Sequence

import msgspec
import polars as pl

from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import DAY
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import Table, define_float_fields, define_text_fields

# One row for each UTC day and each sensor that was ever collocated. `model` is a JSON array.
CALIBRATION_FIT = Table(
    "calibration_fit",
    ("sensor",),
    define_float_fields("hours", "discarded_hours")
    | define_text_fields("reference", "status", "model"),
)


def write_fits(store: Store, site: str, fits: Sequence[Fit], start: int, end: int) -> None:
    """Store the `fits` of the hours in [`start`, `end`), replacing those of days that begin in it.

    A day's hours produce the fits dated to the next day.
    """
    first, stop = (math.ceil(time / DAY) * DAY + DAY for time in (start, end))
    if first < stop:
        keys = {(fit.time, fit.sensor) for fit in fits}
        stored = read_fits(store, site, first, stop)
        if stale := [fit.time for fit in stored if (fit.time, fit.sensor) not in keys]:
            store.delete_rows(CALIBRATION_FIT, site, stale[0], stale[-1] + 1)
    if fits:
        rows = [
            msgspec.structs.asdict(fit) | {"model": msgspec.json.encode(fit.model).decode()}
            for fit in fits
        ]
        store.write(CALIBRATION_FIT, site, pl.DataFrame(rows).with_columns(to_datetime()))


def read_fits(
    store: Store, site: str, start: float | None = None, end: float | None = None
) -> list[Fit]:
    """Return the fits dated in [`start`, `end`), in Unix seconds."""
    rows = store.read(CALIBRATION_FIT, site, start, end)
    if rows.is_empty():
        return []
    rows = rows.with_columns(
        to_epoch_seconds(),
        pl.col("hours", "discarded_hours").cast(pl.Int64),
        pl.col("reference").fill_null(""),
    )
    return [
        msgspec.convert(row | {"model": msgspec.json.decode(row["model"])}, Fit)
        for row in rows.iter_rows(named=True)
    ]


def read_current_fits(store: Store, site: str, now: float, start: float | None = None) -> list[Fit]:
    """Return the fits in force from `start` (by default a day ago) to a day after `now`."""
    start = now - DAY if start is None else start
    first = store.get_last_time(CALIBRATION_FIT, site, start + 1) or start
    return read_fits(store, site, first, now + DAY)
