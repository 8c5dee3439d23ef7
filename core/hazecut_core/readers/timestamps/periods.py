"""Move timestamps that name the end of an averaging period to its start."""

from collections.abc import Iterable, Sequence
from functools import partial

import polars as pl

from hazecut_core.model.time import DAY, HOUR
from hazecut_core.readers.partitions import KEY_COLUMNS, PartitionedTable

_MINUTE_MS, _HOUR_MS, _DAY_MS = 60_000, HOUR * 1000, DAY * 1000
_HOUR_24 = r"(^|[ T])24[:.h]?00(:00)?(\D|$)|T24$|^\d{8}24(00)?(\.0+)?$"
_MIN_REGULAR_SHARE = 0.9


def has_hour_24(rows: pl.DataFrame) -> bool:
    """Return whether any `time_cell` of `rows` writes its `clock` of midnight as 24:00."""
    midnights = rows["time_cell"].filter(rows["clock"].to_physical() % _DAY_MS == 0)
    return midnights.cast(pl.String).str.contains(_HOUR_24).any()


def count_steps(partitions: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return `sensor`, `step` (ms between distinct times), its `count`, and the `last` time in ms.

    `partitions` have `time` and `sensor`, and follow each other in time. Every sensor has one row
    with a null `step`. The result is sorted by `step`.
    """
    time = pl.col("time")
    last_times = pl.DataFrame(schema={"sensor": pl.Categorical, "time": pl.Int64})
    counts = last_times.select("sensor", step="time", count="time")
    for rows in partitions:
        times = pl.concat([last_times, rows.select("sensor", time.to_physical())])
        steps = times.group_by("sensor").agg(step=time.unique().sort().diff().drop_nulls())
        new_counts = steps.explode("step").drop_nulls().group_by("sensor", "step").len("count")
        counts = pl.concat([counts, new_counts], how="vertical_relaxed")
        counts = counts.group_by("sensor", "step").sum()
        last_times = times.group_by("sensor").max()
    counts = pl.concat([last_times.select("sensor"), counts], how="diagonal")
    return counts.join(last_times.rename({"time": "last"}), on="sensor").sort("step")


def infer_periods(partitions: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return `sensor` and `period_ms`, its averaging period, which is 0 for irregular times.

    `partitions` are as for `count_steps`. Steps of several hours are gaps in an hourly series.
    """
    steps, counts = pl.col("step"), pl.col("count")
    step, total = steps.filter(counts == counts.max()).min(), counts.sum()
    lower_median = steps.filter(counts.cum_sum() * 2 >= total).min()
    upper_median = steps.filter(counts.cum_sum() * 2 > total).min()
    statistics = (
        count_steps(partitions)
        .group_by("sensor")
        .agg(
            step=step,
            median=(lower_median + upper_median) / 2,
            regular_share=counts.filter(steps % step == 0).sum() / total,
            is_daily=(total > 1) & (steps.min() >= _DAY_MS - _HOUR_MS),
            is_whole_minute=pl.first("last") % _MINUTE_MS == 0,
        )
    )
    step = pl.col("step")
    is_regular = (pl.col("regular_share") >= _MIN_REGULAR_SHARE) & (step % _MINUTE_MS == 0)
    period = (
        pl.when("is_daily")
        .then(_DAY_MS)
        .when(
            (pl.col("median") >= _MIN_REGULAR_SHARE * _HOUR_MS).fill_null(pl.col("is_whole_minute"))
        )
        .then(_HOUR_MS)
        .when(is_regular, _HOUR_MS % step == 0)
        .then(step)
        .otherwise(0)
    )
    return statistics.select("sensor", period_ms=period.cast(pl.Int64))


def shift_to_start(
    series: Sequence[PartitionedTable], positions: Sequence[pl.DataFrame], *, shift_days: bool
) -> tuple[list[PartitionedTable], list[pl.DataFrame]]:
    """Subtract each sensor's period from `time`. Without `shift_days`, a daily time names its day.

    Each table of `series` has other quantities, and may have other periods.
    """
    periods = [infer_periods(table.iter_partitions(KEY_COLUMNS)) for table in series]
    if not shift_days:
        periods = [each.filter(pl.col("period_ms") < _DAY_MS) for each in periods]
    if not periods:
        return [], [*positions]
    longest = pl.concat(periods).group_by("sensor").max()
    shifted = [
        table.map_partitions(partial(_subtract_period, periods=table_periods))
        for table, table_periods in zip(series, periods, strict=True)
    ]
    return shifted, [_subtract_period(table, longest) for table in positions]


def _subtract_period(table: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    period = pl.duration(milliseconds=pl.col("period_ms").fill_null(0), time_unit="ms")
    joined = table.join(periods, on="sensor", how="left", maintain_order="left")
    return joined.with_columns(pl.col("time") - period).drop("period_ms")
