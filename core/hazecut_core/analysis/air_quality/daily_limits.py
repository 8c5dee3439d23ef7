"""National limits on daily mean PM2.5, and the days that exceed a limit."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from hazecut_core.analysis.air_quality.categories import WHO_DAILY_GUIDELINE
from hazecut_core.analysis.air_quality.countries import EU_COUNTRIES, US_COUNTRIES, get_country
from hazecut_core.i18n import N_
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import HOUR

MIN_HOURS_PER_DAY = 18  # 75% data capture.


class DailyLimit(NamedTuple):
    """A limit of `pm25` µg/m³, the default in `countries`. `name` is a message id."""

    name: str
    pm25: int
    countries: tuple[str, ...]


DAILY_LIMITS = (
    DailyLimit(N_("the WHO's guideline"), WHO_DAILY_GUIDELINE, ()),
    DailyLimit(N_("the EU's 2030 limit"), 25, EU_COUNTRIES),
    DailyLimit(N_("Taiwan's limit"), 30, ("TW",)),
    DailyLimit(N_("the US limit"), 35, US_COUNTRIES),
    DailyLimit(N_("Australia's limit"), 25, ("AU",)),
    DailyLimit(N_("Japan's limit"), 35, ("JP",)),
    DailyLimit(N_("South Korea's limit"), 35, ("KR",)),
    DailyLimit(N_("India's limit"), 60, ("IN",)),
    DailyLimit(N_("China's limit"), 60, ("CN",)),
)


def get_default_limit(timezone: str) -> DailyLimit:
    """Return the limit of the country of the IANA name `timezone`, or else the WHO's guideline."""
    country = get_country(timezone)
    return next((limit for limit in DAILY_LIMITS if country in limit.countries), DAILY_LIMITS[0])


def aggregate_days(hours: pl.DataFrame, period: tuple[int, int], timezone: str) -> pl.DataFrame:
    """Aggregate the hours that start in `period` (Unix seconds) by their date in `timezone`.

    `hours` has one row per frame: `time` (Unix seconds), `mean_pm25` (µg/m³) and `sensors`.
    The result has one row per `day`, gaps included: `expected_hours`, `hours`, `sensor_hours`,
    `pm25_sum`, `mean` (rounded half up to 0.1 µg/m³) and `is_valid` (enough hours to count).
    """
    start, end = period
    expected = pl.select(time=pl.int_range(start + -start % HOUR, end, HOUR))
    day = to_datetime().dt.convert_time_zone(timezone).dt.date()
    # Hourly means have two decimals. Integer sums keep a tie such as 15.05 from rounding down.
    hundredths = (pl.col("mean_pm25") * 100).round().cast(pl.Int64).sum()
    hour_count = pl.col("mean_pm25").count().cast(pl.Int64)
    return (
        expected.join(hours, on="time", how="left")
        .group_by(day=day)
        .agg(
            expected_hours=pl.len(),
            hours=hour_count,
            sensor_hours=pl.col("sensors").sum().cast(pl.Int64),
            pm25_sum=hundredths / 100,
            # Integer division by zero is null, which is the mean of a day without frames.
            mean=((hundredths + 5 * hour_count) // (10 * hour_count) / 10).round(1),
            is_valid=hour_count >= MIN_HOURS_PER_DAY,
        )
        .sort("day")
    )


def count_exceedances(days: pl.DataFrame, limits: ArrayLike) -> NDArray[np.intp]:
    """Count, for each of `limits` (µg/m³), the valid `days` whose mean is strictly above it."""
    means = days.filter("is_valid")["mean"].sort().to_numpy()
    return len(means) - means.searchsorted(np.asarray(limits), side="right")
