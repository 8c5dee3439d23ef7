"""Merge rows that have the same sensor and time.

Duplicates are found by sorting one integer key per row, which takes a fraction of the time and
memory of a hash table. Only the rows with a duplicate key are aggregated.
"""

from collections import Counter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.formatting import format_count
from hazecut_core.readers.partitions import KEY_COLUMNS, PartitionedTable
from hazecut_core.readers.summary import ReadSummary

SLICE_ROWS = 500_000

# Milliseconds up to the year 2100 take 42 bits, which leaves 21 for the sensor.
_KEY = pl.col("time").to_physical() * 2**21 + pl.col("sensor").to_physical().cast(pl.Int64)


def merge_duplicates(readings: PartitionedTable, summary: ReadSummary) -> PartitionedTable:
    """Drop equal rows of `readings`, join complementary ones, and average conflicting values."""
    if not any(len(_find_duplicate_keys(rows)) for rows in readings.iter_partitions(KEY_COLUMNS)):
        return readings
    counts: Counter[str] = Counter()
    merged = readings.map_partitions(lambda rows: _merge_partition(rows, counts))
    summary.count_dropped("repeats of another reading", counts["repeats"])
    if counts["conflicts"]:
        summary.add_note(
            "Differing values for one sensor and time, averaged",
            format_count(counts["conflicts"], "time"),
        )
    return merged


def _merge_partition(readings: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
    duplicate_keys = _find_duplicate_keys(readings)
    if not len(duplicate_keys):
        return readings
    unique_rows, duplicate_rows = [], []
    for rows in readings.iter_slices(SLICE_ROWS):
        keys = _compute_keys(rows)
        is_duplicate = duplicate_keys.take(duplicate_keys.searchsorted(keys), mode="clip") == keys
        unique_rows.append(rows.filter(~is_duplicate) if is_duplicate.any() else rows)
        duplicate_rows.append(rows.filter(is_duplicate))
    return pl.concat([*unique_rows, _aggregate_duplicates(pl.concat(duplicate_rows), counts)])


def _find_duplicate_keys(readings: pl.DataFrame) -> NDArray[np.int64]:
    if readings.lazy().select((_KEY.diff() > 0).all()).collect(engine="streaming").item():
        return np.empty(0, np.int64)
    keys = np.empty(readings.height, np.int64)
    for start in range(0, readings.height, SLICE_ROWS):
        keys[start : start + SLICE_ROWS] = _compute_keys(readings.slice(start, SLICE_ROWS))
    keys.sort()
    duplicate_keys: NDArray[np.int64] = keys[1:][keys[1:] == keys[:-1]]
    return duplicate_keys


def _compute_keys(rows: pl.DataFrame) -> NDArray[np.int64]:
    return rows.select(_KEY).to_series().to_numpy()


def _aggregate_duplicates(duplicate_rows: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
    distinct = duplicate_rows.lazy().unique().collect(engine="streaming")
    counts["repeats"] += duplicate_rows.height - distinct.height
    values = pl.exclude("time", "sensor")
    spreads = (values.max() - values.min()).name.suffix(" spread")
    grouped = distinct.lazy().group_by("time", "sensor").agg(values.mean(), spreads)
    merged = grouped.collect(engine="streaming")
    counts["conflicts"] += merged.select(pl.any_horizontal(pl.col("^.* spread$") > 0).sum()).item()
    return merged.select(duplicate_rows.columns)
