"""Merge the laser channels in a table of readings.

A channel is a column such as `pm25_a`, or a sensor whose name has a channel suffix.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain

import polars as pl

from hazecut_core.model.lasers import combine_channels, compare_channels
from hazecut_core.readers.headers import LASER_QUANTITIES
from hazecut_core.readers.merging.duplicates import merge_duplicates
from hazecut_core.readers.partitions import KEY_COLUMNS, PartitionedTable
from hazecut_core.readers.summary import ReadSummary

MAX_CHANNEL_SKEW = "60s"  # Half of PurpleAir's reporting interval.


def pivot_channel_sensors(
    readings: PartitionedTable, suffixed: Collection[str]
) -> PartitionedTable:
    """Move the laser values of sensor `X B` to the `_b` columns of sensor `X`.

    `suffixed` holds the names that end in ` A` or ` B`. `X A` is renamed to `X`.
    """
    return readings.build_table(_iter_pivoted(readings, suffixed)) if suffixed else readings


def _iter_pivoted(readings: PartitionedTable, suffixed: Collection[str]) -> Iterator[pl.DataFrame]:
    """The nearest reading of channel A may be in the previous or the next partition."""
    name = pl.col("sensor").cast(pl.String)
    has_suffix = name.is_in([*suffixed])
    partitions = (
        rows.sort("time").with_columns(
            sensor=pl.when(has_suffix).then(name.str.head(-2)).otherwise(name),
            is_b=has_suffix & name.str.ends_with("B"),
        )
        for rows in readings.iter_partitions()
    )
    current = next(partitions)
    previous = empty = current.clear()
    for following in chain(partitions, [empty]):
        nearby = pl.concat([previous, current, following]).select(*KEY_COLUMNS, "is_b")
        yield _pivot_partition(current, nearby)
        previous, current = current, following


def _pivot_partition(rows: pl.DataFrame, nearby: pl.DataFrame) -> pl.DataFrame:
    quantities = [name for name in LASER_QUANTITIES if name in rows]
    a_times = nearby.filter(~pl.col("is_b")).select("sensor", "time", a_time="time")
    b_rows = rows.filter("is_b").join_asof(
        a_times,
        on="time",
        by="sensor",
        strategy="nearest",
        tolerance=MAX_CHANNEL_SKEW,
        check_sortedness=False,
    )
    b_rows = b_rows.select(
        pl.coalesce("a_time", "time").alias("time"), "sensor", pl.col(quantities).name.suffix("_b")
    )
    a_rows = rows.filter(~pl.col("is_b")).drop("is_b")
    return pl.concat([a_rows, b_rows], how="diagonal").cast({"sensor": pl.Categorical})


def merge_channels(readings: PartitionedTable, summary: ReadSummary) -> PartitionedTable:
    """Replace the `_a` and `_b` columns with one column for each quantity.

    The comparison of PM2.5 selects the channel for every laser quantity in the row.
    """
    channel_columns = [name for name in readings.columns if name.endswith(("_a", "_b"))]
    if not channel_columns:
        return readings

    def get_column(name: str) -> pl.Expr:
        return pl.col(name) if name in readings.columns else pl.lit(None, pl.Float64)

    def get_pair(quantity: str) -> tuple[pl.Expr, pl.Expr]:
        a, b, unsuffixed = (get_column(quantity + suffix) for suffix in ("_a", "_b", ""))
        if f"{quantity}_a" not in readings.columns:
            return unsuffixed, b
        return pl.when(a.is_null(), b.is_null()).then(unsuffixed).otherwise(a), b

    paired = [name for name in LASER_QUANTITIES if {f"{name}_a", f"{name}_b"} & {*channel_columns}]
    compared = next((name for name in ("pm25", "pm25_cf1", "pm10", "pm1") if name in paired), None)
    selection = compare_channels(*get_pair(compared)) if compared else pl.lit("both")
    selected = pl.col("selection")
    merged_columns = [
        *(combine_channels(*get_pair(name), selected).alias(name) for name in paired),
        # A column without channels may be the mean of both, including the failed one.
        *(
            pl.when(selected == "both").then(name).alias(name)
            for name in LASER_QUANTITIES
            if name in readings.columns and name not in paired
        ),
    ]
    failure_counts: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}

    def merge_partition(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(selection=selection)
        failures = rows.filter(selected != "both").group_by(selected == "neither", "sensor").len()
        for is_dropped, sensor, count in failures.iter_rows():
            failure_counts[is_dropped][sensor] += count
        rows = rows.with_columns(merged_columns).drop("selection", *channel_columns)
        return rows.filter(pl.any_horizontal(pl.exclude(KEY_COLUMNS).is_not_null()))

    # In a long table the two channels are separate rows.
    merged = merge_duplicates(readings, summary).map_partitions(merge_partition)
    for reason, counts in (
        ("the failed one of channels A and B", failure_counts[False]),
        ("readings whose channels A and B disagree", failure_counts[True]),
    ):
        sensor = max(sorted(counts), key=counts.__getitem__, default="")
        summary.count_dropped(reason, counts.total(), f"sensor {sensor}")
    return merged
