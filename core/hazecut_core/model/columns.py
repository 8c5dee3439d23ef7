"""Convert a table's time column to and from Unix seconds."""

import polars as pl

TIME_DTYPE = pl.Datetime("ms", "UTC")


def to_datetime(column: str = "time") -> pl.Expr:
    """Convert `column` from Unix seconds to a UTC datetime, rounded to the millisecond."""
    return (pl.col(column).cast(pl.Float64) * 1000).round().cast(pl.Int64).cast(TIME_DTYPE)


def to_epoch_seconds(column: str = "time") -> pl.Expr:
    """Convert `column` from a datetime to whole Unix seconds."""
    return pl.col(column).dt.epoch("s")
