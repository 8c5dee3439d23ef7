from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.calibration.calibrator import Calibrator
from hazecut_core.analysis.calibration.model import compute_growth, predict_pm25
from hazecut_core.analysis.calibration.notes import describe_calibration
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings, DatedCorrection
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import PULI
from tests.support.collocation import START, Collocation, get_column, make_location

CLIMATES = {
    "dry": {"gains": [1.6], "level": 8, "humidity": 30},
    "humid": {"gains": [1.2], "level": 60, "humidity": 78, "kappa": 0.25},
    "low reading": {"gains": [0.5]},
}


def get_kinds(analysis, sensor="s0", first_day=0, last_day=None):
    kinds = get_column(analysis, sensor, "calibration")
    return set(kinds[first_day * 24 : last_day and last_day * 24])


def get_notes(network, analysis):
    return "\n".join(describe_calibration(analysis.sensor_hours, analysis.fits, network.locations))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("climate", CLIMATES)
def test_fit_removes_most_of_the_error(climate, seed):
    network = Collocation(**CLIMATES[climate], seed=seed)
    analysis = network.run_pipeline()
    raw_rmse = network.compute_rmse(network.series["s0"])
    assert network.compute_rmse(get_column(analysis)) < 0.3 * raw_rmse
    assert np.array_equal(get_column(analysis, column="pm25"), network.series["s0"])
    assert (get_kinds(analysis, last_day=5), get_kinds(analysis, first_day=7)) == ({""}, {"fit"})


def test_fit_follows_drift():
    network = Collocation(days=120)
    network.series["s0"] = network.measure_air(np.linspace(2, 3, 120 * 24))
    ratio = get_column(network.run_pipeline()) / network.truth
    assert ratio[-240:].mean() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("gain", [0.6, 1.5, 2.5])
@pytest.mark.parametrize("seed", range(3))
def test_clean_air_fit_keeps_wildfire_smoke(gain, seed):
    network = Collocation([gain], level=5, seed=seed)
    network.series["s0"][-24:] = gain * np.linspace(300, 600, 24)
    analysis = network.run_pipeline()
    assert get_kinds(analysis, first_day=29) == {"fit"}
    assert get_column(analysis)[-24:] == pytest.approx(np.linspace(300, 600, 24), rel=0.3)


@pytest.mark.parametrize("climate", CLIMATES)
def test_prediction_is_monotonic_for_any_coefficients(climate):
    random, raw = np.random.default_rng(0), np.geomspace(0.01, 5000, 500)
    fitted = np.array(Collocation(**CLIMATES[climate]).run_pipeline().fits[-1].model)
    for scale in np.linspace(0, 1, 50):
        model = fitted + np.pad(random.normal(0, scale, 11), (0, len(fitted) - 11))
        growth = compute_growth(np.full(500, random.uniform(0, 110)))
        values = predict_pm25(model, raw, growth, np.full(500, random.integers(24) * HOUR))
        assert (np.diff(values) > 0).all()


def test_reference_changes_no_value_until_a_day_later():
    network = Collocation([2, 2])
    before = network.run_pipeline()
    network.series["ref"][15 * 24 + 23] *= 1.5
    after = network.run_pipeline()
    for sensor in ("s0", "s1"):
        changed = np.flatnonzero(get_column(before, sensor) != get_column(after, sensor))
        assert changed[0] // 24 == 17


@pytest.mark.parametrize("seed", range(3))
def test_batches_restarts_and_live_readings_give_the_same_values(seed):
    network = Collocation([2, 2.2, 1.9], days=20, kappa=0.1)
    network.add_reference("ref2", 1)
    network.locations.append(make_location("s0", 0, day=9.5))
    for values in network.series.values():
        values[12 * 24 : 14 * 24] = np.nan
    means = compute_hourly_means(network.build_readings().lazy())
    expected = Pipeline(PULI, network.locations, AnalysisSettings()).process_hours(means)
    edges = [0, *np.unique(np.random.default_rng(seed).integers(1, 480, 40)).tolist(), 480]
    state, parts = None, []
    for start, end in pairwise(START + hour * HOUR for hour in edges):
        pipeline = Pipeline(PULI, network.locations, AnalysisSettings(), state)
        rows = means.filter(to_epoch_seconds().is_between(start, end, "left"))
        live = Calibrator(AnalysisSettings(), network.locations, pipeline.fits)
        parts.append(pipeline.process_hours(rows))
        assert np.array_equal(live.apply(rows[:1]).value, parts[-1].sensor_hours["value"][:1])
        state = pipeline.save()
    assert_frame_equal(
        pl.concat(part.sensor_hours for part in parts), expected.sensor_hours, check_exact=True
    )
    assert [fit for part in parts for fit in part.fits] == expected.fits
    assert get_kinds(expected, "s2") == {"", "network"}


FAILURES = {
    "stuck": lambda values, _: np.full(len(values), 37.0),
    "zero": lambda values, _: np.zeros(len(values)),
    "noise": lambda values, random: random.uniform(0, 60, len(values)).round(1),
    "shuffled": lambda values, random: random.permutation(values),
    "scaled": lambda values, _: values * 10,
    "error code": lambda values, _: np.full(len(values), 985.0),
    "silent": lambda values, _: values * np.nan,
}


@pytest.mark.parametrize("first_day", [0, 2, 14])
@pytest.mark.parametrize("failure", FAILURES)
def test_failing_reference_gives_a_note_and_no_worse_values(failure, first_day):
    network = Collocation([1.5], days=45)
    values = network.series["ref"][first_day * 24 :]
    values[:] = FAILURES[failure](values, np.random.default_rng(1))
    analysis = network.run_pipeline()
    limit = network.compute_rmse(network.series["s0"]) * (0.3 if first_day == 14 else 1.001)
    assert network.compute_rmse(get_column(analysis)) <= limit
    notes = get_notes(network, analysis)
    assert any(text in notes for text in ("discarded", "does not follow", "has no ")), notes


def test_short_collocation_is_noted_and_unused():
    network = Collocation()
    network.series["ref"][72:] = np.nan
    analysis = network.run_pipeline()
    assert get_kinds(analysis) == {""}
    assert "too short, with 72 usable hours" in get_notes(network, analysis)


def test_fit_is_withdrawn_when_the_raw_value_is_better():
    network = Collocation(days=45)
    network.series["s0"][20 * 24 :] = network.measure_air(1)[20 * 24 :]
    analysis = network.run_pipeline()
    assert (get_kinds(analysis, "s0", 10, 20), get_kinds(analysis, "s0", 26)) == ({"fit"}, {""})


def test_fit_stays_after_a_move_and_resets_on_replacement():
    network = Collocation()
    network.locations += [make_location("s0", 4, day=12), make_location("s0", 4, day=25)]
    analysis = network.run_pipeline()
    assert (get_kinds(analysis, "s0", 7, 25), get_kinds(analysis, "s0", 25)) == ({"fit"}, {""})
    assert max(fit.hours for fit in analysis.fits) == 12 * 24


@pytest.mark.parametrize(("gain", "expected"), [(2.1, "network"), (0.7, "")])
def test_network_fit_needs_agreeing_collocations(gain, expected):
    network = Collocation([2, gain, 2])
    network.add_reference("ref2", 1)
    analysis = network.run_pipeline()
    assert get_kinds(analysis, "s2", 7) == {expected}
    if expected:
        assert 1 < (get_column(analysis, "s2") / network.truth)[7 * 24 :].mean() < 1.25


def test_calibrated_sensor_is_not_flagged_for_uncalibrated_neighbors():
    network = Collocation([0.25, *[1.2] * 6], level=60)
    network.locations.append(make_location("s0", 7, day=15))
    network.series["s0"][-1] *= 50
    analysis = network.run_pipeline()
    flags = get_column(analysis, column="flag")
    assert "disagrees" in flags[: 6 * 24]
    assert (set(flags[7 * 24 : -1]), flags[-1]) == ({""}, "local")
    assert get_kinds(analysis, "s1") == {""}
    assert "reads unlike the others" in get_notes(network, analysis)


def test_reference_is_never_overruled_and_may_repeat_its_detection_limit():
    network = Collocation([2] * 7, level=40)
    network.series["ref"][100:200] = 2.0
    network.series["ref"][300:340] *= 10
    network.series["ref"][400:420] = 41.3
    flags = get_column(network.run_pipeline(), "ref", "flag")
    assert np.flatnonzero(flags != "").tolist() == list(range(405, 420))


def test_site_humidity_replaces_a_missing_hygrometer():
    network = Collocation(**CLIMATES["humid"])
    expected = get_column(network.run_pipeline())
    network.series["mast"], network.humidity_sensors = network.truth * np.nan, ["mast"]
    assert get_column(network.run_pipeline()) == pytest.approx(expected)


def test_weather_station_has_no_sensor_hours():
    network = Collocation([2, 9])
    network.locations[-1] = make_location("s1", 1, role="weather")
    assert set(network.run_pipeline().sensor_hours["sensor"]) == {"s0", "ref"}


def test_dated_correction_wins_and_a_pattern_skips_the_reference():
    network = Collocation([2, 2])
    correction = DatedCorrection(0.1, sensors=("*",), since="2026-01-11", until="2026-01-21")
    analysis = network.run_pipeline(correction=(correction,))
    assert get_column(analysis, "s1")[240:480] == pytest.approx(network.series["s1"][240:480] / 10)
    assert [get_kinds(analysis, "s0", *days) for days in ((7, 10), (10, 20), (20, 30))] == [
        {"fit"},
        {"manual"},
        {"fit"},
    ]
    assert np.array_equal(get_column(analysis, "ref"), network.series["ref"])
