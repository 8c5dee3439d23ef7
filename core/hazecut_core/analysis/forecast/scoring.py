"""Score forecasts against the observed means and against the baselines."""

from collections.abc import Sequence
from statistics import fmean

import msgspec
import polars as pl

from hazecut_core.analysis.forecast.records import REPORTED_HORIZONS, HorizonSkill


def compute_skill(
    forecasts: pl.DataFrame, horizons: Sequence[int] = REPORTED_HORIZONS
) -> list[HorizonSkill]:
    """Score the rows of `forecasts` that have `observed`, for each of `horizons` that has any."""
    observed = pl.col("observed")
    mae, persistence_mae, yesterday_mae = (
        (pl.col(name) - observed).abs().mean() for name in ("pm25", "persistence", "yesterday")
    )
    scores = (
        forecasts.filter(observed.is_not_null(), pl.col("horizon_hours").is_in(horizons))
        .group_by("horizon_hours")
        .agg(
            count=pl.len(),
            mae=mae.round(2),
            persistence_mae=persistence_mae.round(2),
            yesterday_mae=yesterday_mae.round(2),
            mae_ratio=pl.when(persistence_mae > 0).then(mae / persistence_mae).round(3),
            coverage=observed.is_between("lower", "upper").mean().round(3),
        )
        .sort("horizon_hours")
    )
    return msgspec.convert(scores.to_dicts(), list[HorizonSkill])


def compute_mean_ratio(skill: Sequence[HorizonSkill]) -> float | None:
    """Return the mean `mae_ratio` of the horizons in `skill`, or None if none has one."""
    ratios = [horizon.mae_ratio for horizon in skill if horizon.mae_ratio is not None]
    return round(fmean(ratios), 3) if ratios else None
