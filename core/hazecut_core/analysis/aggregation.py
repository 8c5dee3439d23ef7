"""Aggregate readings into sensor-hours."""

import polars as pl

from hazecut_core.model.quantities import AVERAGED_QUANTITIES, DESPIKED_QUANTITIES

# A spike is one reading that exceeds every other of its sensor-hour by this ratio and difference.
SPIKE_RATIO = 4.0
SPIKE_DIFFERENCE_PM25 = 100.0

_MAX_SQUARED_VALUE = 100_000  # Clipping here keeps a sum of squared tenths within Int64.


def compute_hourly_means(readings: pl.LazyFrame) -> pl.DataFrame:
    """Return `time`, `sensor`, `count` and `AVERAGED_QUANTITIES` for each sensor-hour with PM2.5.

    `readings` has `time`, `sensor` and any quantities, and no sensor and time twice. Humidity may
    come in separate readings; `count` is the number with PM2.5. A PM2.5 mean excludes a spike.
    The result is sorted by time and sensor.
    """
    present = [name for name in AVERAGED_QUANTITIES if name in readings.collect_schema()]
    means = (
        readings.group_by(pl.col("time").dt.truncate("1h"), "sensor")
        .agg(aggregate for name in present for aggregate in _build_aggregates(name))
        .filter(pl.col("pm25_count") > 0)
        .select(
            "time",
            "sensor",
            pl.col("pm25_count").alias("count"),
            *(
                (_build_mean(name) if name in present else pl.lit(None, pl.Float64)).alias(name)
                for name in AVERAGED_QUANTITIES
            ),
        )
        .collect(engine="streaming")
    )
    # One integer key sorts twice as fast as a time and a name. Sensor codes fit in an hour's ms.
    names = pl.Enum(means["sensor"].unique().cast(pl.String).sort())
    order = pl.col("time").to_physical() + pl.col("sensor").cast(names).to_physical()
    return means.sort(order).cast({"sensor": pl.String})


def _build_aggregates(name: str) -> list[pl.Expr]:
    # Integer sums are exact, so the mean does not depend on the order of readings.
    column = pl.col(name)
    aggregates = [
        column.count().cast(pl.Int64).alias(f"{name}_count"),
        _to_thousandths(column).sum().alias(f"{name}_sum"),
    ]
    if name in DESPIKED_QUANTITIES:
        aggregates += [
            column.max().alias(f"{name}_max"),
            _to_squared_tenths(column).sum().alias(f"{name}_squares"),
        ]
    return aggregates


def _build_mean(name: str) -> pl.Expr:
    count, total = pl.col(f"{name}_count"), pl.col(f"{name}_sum")
    mean = (total / (count * 1000)).fill_nan(None)
    if name not in DESPIKED_QUANTITIES:
        return mean
    maximum = pl.col(f"{name}_max")
    other_mean = (total - _to_thousandths(maximum)) / ((count - 1) * 1000)
    other_squares = (pl.col(f"{name}_squares") - _to_squared_tenths(maximum)) / 100
    # An upper bound of the second highest reading, which a streaming aggregation cannot give.
    other_bound = other_mean + (other_squares - (count - 1) * other_mean**2).clip(0).sqrt()
    threshold = pl.max_horizontal(other_bound * SPIKE_RATIO, other_bound + SPIKE_DIFFERENCE_PM25)
    return pl.when((count > 1) & (maximum > threshold)).then(other_mean).otherwise(mean)


def _to_thousandths(value: pl.Expr) -> pl.Expr:
    return (value * 1000).round().cast(pl.Int64)


def _to_squared_tenths(value: pl.Expr) -> pl.Expr:
    tenths = (value.clip(-_MAX_SQUARED_VALUE, _MAX_SQUARED_VALUE) * 10).round().cast(pl.Int64)
    return tenths * tenths
