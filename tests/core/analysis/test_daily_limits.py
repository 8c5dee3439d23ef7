"""Daily means, national limits and exceedance counts."""

from datetime import date

import polars as pl
import pytest

from hazecut_core.analysis.air_quality.daily_limits import (
    aggregate_days,
    count_exceedances,
    get_default_limit,
)
from hazecut_core.model.time import DAY, HOUR


def build_hours(means):
    """One frame per hour from time 0, except where `means` holds None."""
    hours = pl.DataFrame({"time": range(0, len(means) * HOUR, HOUR), "mean_pm25": means})
    return hours.drop_nulls().with_columns(sensors=2)


def test_exceedance_needs_18_hours_and_rounded_mean_above_limit():
    means = [15.04] * 24 + [15.05] * 18 + [None] * 6 + [90.0] * 17
    days = aggregate_days(build_hours(means), (0, 4 * DAY), "UTC")
    assert days["mean"].to_list() == [15.0, 15.1, 90.0, None]
    assert days["sensor_hours"].to_list() == [48, 36, 34, 0]
    assert count_exceedances(days, [14.9, 15, 15.1]).tolist() == [2, 1, 0]


def test_hour_belongs_to_local_day_of_its_start():
    days = aggregate_days(build_hours([10.0] * 24), (0, DAY), "Asia/Kolkata")
    assert days["day", "expected_hours"].rows() == [(date(1970, 1, 1), 19), (date(1970, 1, 2), 5)]


@pytest.mark.parametrize(
    ("timezone", "expected"),
    [
        ("Asia/Taipei", 30),
        ("America/Denver", 35),
        ("Asia/Calcutta", 60),
        ("UTC", 15),
        ("Asia/Shanghai", 60),
        ("Europe/Warsaw", 25),
        ("US/Pacific", 35),
        ("Europe/Istanbul", 15),
        ("Europe/London", 15),
        ("America/Toronto", 15),
        ("America/Sao_Paulo", 15),
    ],
)
def test_default_limit_follows_timezone(timezone, expected):
    assert get_default_limit(timezone).pm25 == expected
