"""`compute_current_conditions` on small scenes. Readings are a minute apart unless stated."""

import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hazecut_core.analysis.air_quality.categories import get_category, round_for_display
from hazecut_core.analysis.air_quality.conditions import compute_current_conditions
from hazecut_core.analysis.air_quality.flags import LastHour
from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.analysis.air_quality.samples import SampleBuffer
from hazecut_core.analysis.settings import AnalysisSettings, LinearCorrection
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR

NOW = 1_800_000_000 + 600
SITE = Site(name="puli", centre=(23.97, 120.97))
LOCATIONS = [
    Location(f"n{index:02}", 23.97 + (index // 6 - 2) * 0.013, 120.97 + (index % 6 - 2.5) * 0.012)
    for index in range(30)
]
CLEAN_TOWN = {location.sensor: [12.0] * 20 for location in LOCATIONS}


def build_rows(series, interval=60, end=NOW):
    rows = [
        (end - (len(values) - 1 - index) * interval, sensor, float(value))
        for sensor, values in series.items()
        for index, value in enumerate(values)
    ]
    schema = {"time": int, "node": str, "pm25": float}
    return pl.DataFrame(rows, schema, orient="row").with_columns(to_datetime())


def compute_scene(*batches, site=SITE, now=NOW, locations=LOCATIONS, **options):
    buffer = SampleBuffer(site.analysis)
    buffer.set_calibration(locations, ())
    for batch in batches:
        buffer.add_readings(build_rows(batch) if isinstance(batch, dict) else batch)
    return compute_current_conditions(site, locations, buffer.samples, now, **options)


def get_flags(conditions):
    return {sensor.sensor: sensor.flag for sensor in conditions.sensors if sensor.flag}


def test_no_data_is_unknown_even_with_an_open_alert():
    result = compute_scene({}, open_alerts=[OpenAlert("id", "unhealthy", NOW, "title")])
    assert (result.mean_pm25, result.max_pm25, result.trend) == (None, None, None)
    assert (result.category, len(result.alerts)) == ("unknown", 1)


def test_first_reading_counts():
    result = compute_scene({"n00": [178]})
    assert (result.mean_pm25, result.max_pm25, result.category) == (178, 178, "very_unhealthy")


@pytest.mark.parametrize("sensor_count", [4, 30])
def test_local_sensor_counts_in_the_maximum_only(sensor_count):
    result = compute_scene(CLEAN_TOWN | {"n02": [400] * 20}, locations=LOCATIONS[:sensor_count])
    assert get_flags(result) == {"n02": "local"}
    assert (result.mean_pm25, result.max_pm25, result.category) == (12, 400, "low")
    assert result.sensors[2].pm25 == 400


@pytest.mark.parametrize("duration", [1, 10])
def test_two_agreeing_neighbors_set_the_level(duration):
    plume = [12] * 10 + [400] * duration
    result = compute_scene(CLEAN_TOWN | {"n14": plume, "n15": plume})
    assert get_flags(result) == {}
    assert result.mean_pm25 < 72 < result.level_pm25
    assert result.category == "very_unhealthy"
    assert result.level_location == pytest.approx(SITE.centre, abs=0.01)


@pytest.mark.parametrize("others", [{}, {"n01": [12] * 3}, CLEAN_TOWN])
def test_one_reading_of_900_is_listed_but_never_sets_the_level(others):
    during = compute_scene(others | {"n00": [12, 12, 900]})
    assert get_flags(during) == {"n00": "unconfirmed"}
    assert (during.level_pm25, during.category, during.sensors[0].pm25) == (12, "low", 900)
    after = compute_scene(others | {"n00": [12, 12, 900, 12]})
    assert (after.max_pm25, get_flags(after)) == (12, {})


@pytest.mark.parametrize("others", [{}, {"n01": [12] * 3}])
def test_lone_sensor_past_1000_counts_from_its_second_reading(others):
    result = compute_scene(others | {"n00": [12, 12, 1500, 1500]})
    assert (result.max_pm25, result.category, get_flags(result)) == (1500, "very_unhealthy", {})


@pytest.mark.parametrize("interval", [600, HOUR])
def test_slow_lone_sensor_awaits_confirmation_only_of_an_extreme_jump(interval):
    levels = [
        compute_scene(build_rows({"n00": [12, 12, *values]}, interval)).level_pm25
        for values in ([150], [900], [900, 900])
    ]
    assert levels == [150, 12, 900]


def test_smoke_counts_at_once_after_one_low_outlier():
    assert compute_scene({"n00": [400, 400, 0, 400]}).level_pm25 == 400


@pytest.mark.parametrize(
    ("interval", "max_age"), [(10, 900), (60, 900), (600, 1200), (HOUR, 2 * HOUR)]
)
def test_reading_is_fresh_for_15_minutes_or_two_intervals(interval, max_age):
    rows = build_rows({"n00": [20] * 4}, interval)
    assert compute_scene(rows, now=NOW + max_age).category == "raised"
    assert compute_scene(rows, now=NOW + max_age + 1).category == "unknown"


def test_outage_is_not_taken_for_the_interval():
    batches = build_rows({"n00": [20] * 9}, end=NOW - HOUR), {"n00": [20]}
    assert compute_scene(*batches, now=NOW + 900).category == "raised"
    assert compute_scene(*batches, now=NOW + 901).category == "unknown"


def test_stated_interval_applies_from_the_first_reading():
    assert (
        compute_scene({"n00": [20]}, now=NOW + HOUR, intervals={"n00": HOUR}).category == "raised"
    )


def test_readings_dated_in_the_future_are_ignored():
    future = build_rows({"n00": [500] * 8}, end=NOW + 2 * DAY)
    assert compute_scene({"n00": [20] * 8}, future, {"n00": [20] * 8}).max_pm25 == 20


@pytest.mark.parametrize(
    ("flag", "raw_pm25", "expected"),
    [
        ("stuck", 90.0, "stuck"),
        ("stuck", 55.5, None),
        ("zero", 0.0, None),
        ("disagrees", 70.0, "disagrees"),
        ("too few readings", 90.0, None),
    ],
)
def test_fault_flag_lasts_until_a_reading_contradicts_it(flag, raw_pm25, expected):
    last_hours = {"n00": LastHour(NOW - 600 - HOUR, flag, raw_pm25)}
    result = compute_scene({"n00": [90] * 5}, last_hours=last_hours)
    assert result.sensors[0].flag == expected
    assert (result.max_pm25, result.category) == (
        (None, "unknown") if expected else (90, "very_unhealthy")
    )


def test_sensors_outside_the_area_or_without_a_position_do_not_count():
    locations = [LOCATIONS[0], Location("distant", 25.0, 121.5)]
    result = compute_scene({"n00": [12], "distant": [300], "unlisted": [300]}, locations=locations)
    assert (result.max_pm25, get_flags(result)) == (12, {"distant": "outside area"})
    assert compute_scene({"distant": [300]}, locations=locations).category == "unknown"


def test_linear_correction_applies():
    site = replace(SITE, analysis=AnalysisSettings(corrections={"n00": LinearCorrection(0.5, 1)}))
    result = compute_scene({"n00": [60]}, site=site)
    assert (result.max_pm25, result.category, result.calibrated) == (31, "raised", True)
    assert not compute_scene({"n00": [60], "n01": [30]}, site=site).calibrated


def test_humidity_correction_uses_humidity_from_another_reading():
    site = replace(SITE, analysis=AnalysisSettings(humidity_correction="barkjohn2021"))
    particles = build_rows({"n00": [70]}).with_columns(pm25_cf1=100.0)
    humidity = build_rows({"n00": [50]}, end=NOW - 30).rename({"pm25": "humidity"})
    assert compute_scene(humidity, particles, site=site).max_pm25 == round(52.4 - 4.31 + 5.75, 1)
    assert get_flags(compute_scene(particles, site=site)) == {"n00": "cannot correct"}


@pytest.mark.parametrize(("kind", "expected"), [("unhealthy", "raised"), ("local", "low")])
def test_open_unhealthy_alert_keeps_the_category_raised(kind, expected):
    assert (
        compute_scene(CLEAN_TOWN, open_alerts=[OpenAlert("id", kind, NOW, "")]).category == expected
    )


@pytest.mark.parametrize(
    ("values", "interval", "expected"),
    [
        (range(20, 40), 60, "rising"),
        (range(40, 20, -1), 60, "falling"),
        ([20, 21] * 10, 60, "steady"),
        ([20, 30, 40], 60, None),
        ([20, 20, 40], HOUR, "rising"),
    ],
)
def test_trend(values, interval, expected):
    assert compute_scene(build_rows({"n00": values}, interval)).trend == expected


@given(st.floats(0, 200), st.floats(1, 100))
def test_displayed_number_has_one_category_and_hides_no_exceedance(pm25, unhealthy):
    category = get_category(pm25, unhealthy)
    assert category == get_category(round_for_display(pm25), unhealthy)
    assert pm25 < unhealthy or category in ("unhealthy", "very_unhealthy")


@pytest.mark.parametrize(
    ("pm25", "expected"),
    [
        (15.4, "low"),
        (15.5, "raised"),
        (35.4, "raised"),
        (35.6, "unhealthy"),
        (72, "very_unhealthy"),
    ],
)
def test_category_thresholds(pm25, expected):
    assert compute_scene({"n00": [pm25]}).category == expected


@given(st.lists(st.lists(st.integers(0, 2000), max_size=4), min_size=6, max_size=6), st.randoms())
def test_arrival_order_and_repeats_change_nothing(series, generator):
    rows = build_rows({f"n{index:02}": values for index, values in enumerate(series)})
    expected = compute_scene(rows)
    batches = [*rows.iter_slices(3)] * 2
    generator.shuffle(batches)
    assert compute_scene(*batches) == expected
    if len(rows):
        assert math.isfinite(expected.level_pm25)
        assert expected.mean_pm25 <= expected.level_pm25 <= expected.max_pm25
