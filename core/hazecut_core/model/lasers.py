"""Comparison of the two laser channels (A and B) of a particle sensor.

The comparison is stateless: it uses one pair of PM2.5 values in µg/m³, so a file and a live device
get the same result.
"""

import polars as pl

# The US EPA's agreement criteria for PurpleAir sensors: within 5 µg/m³, or 70% of the mean.
ABSOLUTE_TOLERANCE = 5.0
RELATIVE_TOLERANCE = 0.7
MAX_DEAD_VALUE = 0.2  # A dead laser counts almost no particles.
MIN_SATURATED_VALUE = 1000.0  # The top of a Plantower sensor's range.
MIN_UNCONFIRMED_FAULT_VALUE = 2 * MIN_SATURATED_VALUE
MIN_SMOKE_VALUE = 35.0

SELECTION = pl.Enum(["both", "a", "b", "neither"])


def compare_channels(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Return the usable channels as a `SELECTION`, given each channel's PM2.5 in µg/m³.

    `both` means that no fault is evident, which includes a null channel. If the channels disagree,
    a dead one yields to the other, and a saturated one yields to the lower. If both exceed
    `MIN_SMOKE_VALUE`, the lower is the concentration that both confirm.
    """
    low, high = pl.min_horizontal(a, b), pl.max_horizontal(a, b)
    lower_channel = pl.when(a < b).then(pl.lit("a")).otherwise(pl.lit("b"))
    higher_channel = pl.when(a < b).then(pl.lit("b")).otherwise(pl.lit("a"))
    is_dead, is_saturated = low <= MAX_DEAD_VALUE, high >= MIN_SATURATED_VALUE
    tolerance = (RELATIVE_TOLERANCE * (low + high) / 2).clip(ABSOLUTE_TOLERANCE)
    return (
        pl.when(a.is_null() ^ b.is_null(), high >= MIN_UNCONFIRMED_FAULT_VALUE)
        .then(pl.lit("neither"))
        .when(high.is_null() | (high - low <= tolerance))
        .then(pl.lit("both"))
        .when(is_dead, ~is_saturated)
        .then(higher_channel)
        .when(~is_dead, is_saturated | (low >= MIN_SMOKE_VALUE))
        .then(lower_channel)
        .otherwise(pl.lit("neither"))
        .cast(SELECTION)
    )


def select_channels(a: float | None, b: float | None) -> str:
    """Return what `compare_channels` gives for one pair, without the cost of a Polars query."""
    if a is None or b is None:
        return "neither" if (a or b or 0) >= MIN_UNCONFIRMED_FAULT_VALUE else "both"
    low, high, lower_channel, higher_channel = (a, b, "a", "b") if a < b else (b, a, "b", "a")
    if high - low <= max(RELATIVE_TOLERANCE * (low + high) / 2, ABSOLUTE_TOLERANCE):
        return "both"
    is_saturated = high >= MIN_SATURATED_VALUE
    if low <= MAX_DEAD_VALUE:
        return "neither" if is_saturated else higher_channel
    return lower_channel if is_saturated or low >= MIN_SMOKE_VALUE else "neither"


def combine_channels(a: pl.Expr, b: pl.Expr, selection: pl.Expr) -> pl.Expr:
    """Return the mean of the channels in `selection`, for any quantity that the lasers measure."""
    return pl.mean_horizontal(
        pl.when(selection.is_in(["both", "a"])).then(a),
        pl.when(selection.is_in(["both", "b"])).then(b),
    ).round(4)
