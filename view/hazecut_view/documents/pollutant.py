"""Adapt a report's documents to a pollutant other than PM2.5."""

from typing import Any

import numpy as np
import polars as pl

from hazecut_core.analysis.air_quality.daily_limits import DAILY_LIMITS
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.explanation import PM25_SCALE
from hazecut_core.model.pollutants import Pollutant
from hazecut_view.palette import PM25_RAMP

_MIN_WINDOW_COVERAGE = 0.75


def build_pollutant_fields(pollutant: Pollutant | None) -> dict[str, Any]:
    """Return the fields that `pollutant` overrides in the site document. None is PM2.5."""
    if pollutant is None:
        return {}
    scale, guideline_name = pollutant.scale, DAILY_LIMITS[0].name
    return {
        "pollutant": {
            "label": pollutant.label,
            "ramp": build_ramp(pollutant),
            "guideline_hours": pollutant.guideline_hours,
        },
        "daily_guideline": scale.clean,
        "daily_limits": {guideline_name: scale.clean},
        "default_daily_limit": guideline_name,
        "max_daily_limit": 10 * scale.unhealthy,
    }


def build_ramp(pollutant: Pollutant) -> list[tuple[int, str]]:
    """Move the stops of `PM25_RAMP`, so that a color marks the same category for `pollutant`."""
    values, colors = zip(*PM25_RAMP, strict=True)
    scale = pollutant.scale
    stops = np.interp(
        values,
        [0, PM25_SCALE.clean, PM25_SCALE.unhealthy, 80, values[-1]],
        [0, scale.clean, scale.unhealthy, 2 * scale.unhealthy, 6 * scale.unhealthy],
    )
    rounded = (
        int(stop if stop == scale.unhealthy else float(f"{stop:.2g}")) for stop in stops.tolist()
    )
    return list(zip(rounded, colors, strict=True))


def apply_guideline_period(
    days: pl.DataFrame, hours: pl.DataFrame, timezone: str, pollutant: Pollutant | None
) -> pl.DataFrame:
    """Replace each day's `mean` by its highest running mean, if the guideline is for under a day.

    `days` is the result of `aggregate_days` for `hours` and `timezone`.
    """
    if pollutant is None or pollutant.guideline_hours == 24:
        return days
    window_hours = pollutant.guideline_hours
    running_mean = pl.col("mean_pm25").rolling_mean_by(
        "time", f"{window_hours}h", min_samples=round(window_hours * _MIN_WINDOW_COVERAGE)
    )
    maxima = (
        hours.with_columns(to_datetime())
        .with_columns(maximum=running_mean)
        .group_by(day=pl.col("time").dt.convert_time_zone(timezone).dt.date())
        .agg(pl.max("maximum").round(1))
    )
    joined = days.join(maxima, on="day", how="left", maintain_order="left")
    return joined.with_columns(mean=pl.coalesce("maximum", "mean")).drop("maximum")
