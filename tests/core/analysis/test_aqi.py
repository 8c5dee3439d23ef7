"""The official indices, against their publishers' tables and worked examples."""

from math import inf, nan

import numpy as np
import pytest

from hazecut_core.analysis.air_quality.aqi import compute_aqi, compute_current_aqi
from hazecut_core.analysis.air_quality.categories import get_category
from hazecut_core.analysis.air_quality.countries import get_default_index
from hazecut_core.analysis.air_quality.headline import select_headline
from hazecut_core.analysis.air_quality.indices import INDICES
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import HOUR

STEADY_VALUES = {
    "us": {0: 0, 9.0: 50, 9.09: 50, 9.1: 51, 35.9: 102, 325.4: 500, 500: 848},
    "eu": {0: 1, 5: 1, 5.4: 2, 15: 2, 50: 3, 90: 4, 140: 5, 141: 6},
    "tw": {12.4: 50, 12.45: 51, 30.4: 100, 30.5: 101, 50.5: 151, 325.5: 401, 900: 500},
    "cn": {0: 1, 36: 52, 60: 100, 60.5: 100, 61: 101, 80: 119, 900: 500},
    "in": {30: 50, 60: 100, 90: 200, 250: 400, 380: 500},
    "uk": {11.4: 1, 11.5: 2, 41: 4, 70: 9, 71: 10},
    "kr": {15: 50, 16: 51, 40: 100, 1000: 500},  # A steady 40 is adjusted to 35.
    "ca": {0: 1, 30: 3, 30.1: 4, 100: 10, 100.1: 11},
}


@pytest.mark.parametrize("index", INDICES)
def test_steady_air_gives_the_tabulated_value(index):
    expected = STEADY_VALUES[index]
    assert {pm25: compute_aqi([pm25] * 24, index).value for pm25 in expected} == expected


@pytest.mark.parametrize(
    ("newest_first", "expected"),
    [
        ([21, nan, 35, 49.2, 48.6, 53.7, 66.2, 69.2, 64.9, 50, 43, 34.9], (28.4, 87)),
        ([13, 16, 10, 21, 74, 64, 53, 82, 90, 75, 80, 50], (17.4, 66)),
        ([30.5, 28.8, 29.5, 30, 32.4, 31.1, 28.2, 30.7, 32.8, 32.6, 33.1, 28.5], (30.3, 90)),
    ],
)
def test_nowcast_examples(newest_first, expected):
    aqi = compute_aqi(newest_first[::-1])
    assert (aqi.pm25, aqi.value, aqi.category) == (*expected, "Moderate")


@pytest.mark.parametrize(
    ("index", "min_count"), {"us": 2, "eu": 1, "tw": 6, "in": 16, "uk": 18}.items()
)
def test_too_few_hours_give_no_value(index, min_count):
    assert compute_aqi([nan] * 30 + [20] * min_count, index).value > 0
    aqi = compute_aqi([20] + [nan] * 30 + [20] * (min_count - 1), index)
    assert (aqi.value, aqi.category) == (None, "unknown")


def test_taiwan_weights_the_last_four_hours():
    assert compute_aqi([10] * 8 + [70] * 4, "tw").pm25 == 50


@pytest.mark.parametrize("index", INDICES)
def test_value_and_band_never_fall_as_steady_air_worsens(index):
    concentrations = np.sort(np.random.default_rng(1).uniform(50, 600, 60))
    results = [compute_aqi([pm25] * 24, index) for pm25 in concentrations]
    values = [aqi.value for aqi in results]
    assert values == sorted(values)
    assert results[-1].category == INDICES[index].bands[-1].label


@pytest.mark.parametrize("arguments", [([1], "pl"), ([inf],), (["x"],), ([[1, 2]],), (5,)])
def test_invalid_input_is_rejected(arguments):
    with pytest.raises(HazecutError, match="must be"):
        compute_aqi(*arguments)


def test_closing_hour_is_not_a_gap_but_a_missing_one_is():
    assert compute_current_aqi({0: 20}, "eu", 2 * HOUR + 30).value == 3
    assert compute_current_aqi({0: 20}, "eu", 2.9 * HOUR).value is None


@pytest.mark.parametrize(
    ("index", "past", "level", "expected"),
    [
        ("uk", 5, 90, ("Very unhealthy", "current")),
        ("us", 60, 5, ("Unhealthy", "index")),
        ("us", 80, 80, ("Unhealthy", "index")),
        ("us", 60, 400, ("Hazardous", "current")),
        ("in", 50, 50, ("Unhealthy", "current")),
        ("us", 5, None, ("No data", "current")),
    ],
)
def test_headline_is_the_worse_of_index_and_current_category(index, past, level, expected):
    headline = select_headline(get_category(level, 36), level, compute_aqi([past] * 24, index))
    assert (headline.label, headline.source) == expected


def test_default_index_follows_the_country_of_the_timezone():
    expected = {"Asia/Taipei": "tw", "US/Pacific": "us", "America/Toronto": "ca"}
    expected |= {"Europe/London": "uk", "Europe/Warsaw": "eu", "Asia/Calcutta": "in"}
    expected |= dict.fromkeys(["Europe/Istanbul", "America/Mexico_City", "UTC", "CET"])
    assert {zone: get_default_index(zone) for zone in expected} == expected
