"""Convert local times to UTC. Rows have `clock` and `offset`, as `parsing` returns them."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import TIME_DTYPE
from hazecut_core.readers.summary import describe_first_cell


def check_dates_only(rows: pl.DataFrame, column: str) -> None:
    """Raise if `column` of `rows`, whose time zone is unknown, has a time of day."""
    clock = rows["clock"]
    has_time_of_day = rows[column].cast(pl.String).str.contains(":").any() and clock.n_unique() == 1
    if has_time_of_day or (clock != clock.dt.truncate("1d")).any():
        raise HazecutError(
            f"the time {describe_first_cell(rows, column)} has no zone; "
            "give --timezone, such as UTC or Asia/Taipei"
        )


def convert_to_utc(timezone: str, ambiguous: pl.Expr | Literal["earliest", "null"]) -> pl.Expr:
    """Return `clock` in UTC, or null in a DST gap. `ambiguous` resolves a repeated hour.

    `timezone` applies to rows without an `offset`.
    """
    local = pl.col("clock").dt.replace_time_zone(timezone, ambiguous=ambiguous, non_existent="null")
    return pl.coalesce(subtract_offset(), local.dt.convert_time_zone("UTC"))


def subtract_offset() -> pl.Expr:
    """Return `clock` minus `offset` (seconds) as a UTC datetime."""
    return (pl.col("clock").dt.epoch("ms") - pl.col("offset").cast(pl.Int64) * 1000).cast(
        TIME_DTYPE
    )


def is_descending(series: Sequence[str]) -> pl.Expr:
    """Return whether the newest rows come first, in each group of the `series` columns."""
    return pl.col("clock").dt.epoch("ms").diff().sign().sum().over(series) < 0


def resolve_repeated_hour(series: Sequence[str]) -> pl.Expr:
    """Return `earliest` or `latest` for each row of the repeated hour at the end of DST.

    Rows are in file order, have `descending`, and are grouped by the `series` columns. The second
    pass starts where `clock` steps back or repeats.
    """
    clock = pl.col("clock").dt.epoch("ms") * pl.when("descending").then(-1).otherwise(1)
    day_key = [*series, pl.col("clock").dt.date()]
    is_second_pass = ~clock.is_first_distinct() | (clock < clock.cum_max()).cum_max()
    is_latest = (is_second_pass ^ (pl.col("descending") & is_second_pass.any())).over(day_key)
    return pl.when(is_latest).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
