import numpy as np
import pytest

from tests.core.analysis.networks import (
    assert_no_flags,
    get_cuts,
    get_flags,
    get_offsets_km,
    make_locations,
    make_steady_table,
    run_pipeline,
)


@pytest.fixture
def table():
    return make_steady_table(60, 16)


@pytest.mark.parametrize(
    ("value", "flag"), [(0, "zero"), (200, "local"), (1, "dip"), (9999, "out of range")]
)
def test_one_bad_hour_is_flagged_kept_and_not_mapped(table, value, flag):
    table[30, 4] = value
    analysis = run_pipeline(table)
    assert get_flags(analysis) == {(30, 4): flag}
    assert analysis.sensor_hours["pm25"].to_list() == table.ravel().tolist()
    assert 15 < analysis.frames.pm25[30].min() < analysis.frames.pm25[30].max() < 40
    assert analysis.frames.sensors[29:32].tolist() == [16, 15, 16]


def test_checks_can_be_turned_off(table):
    table[30, 4] = 200
    analysis = run_pipeline(table, checks=False)
    assert get_flags(analysis) == {}
    assert analysis.frames.pm25[30].max() > 60


def test_stuck_sensor_is_flagged_within_hours_until_its_value_changes(table):
    table[30:50, 4] = table[29, 4]
    flags = get_flags(run_pipeline(table))
    assert set(flags.values()) == {"stuck"}
    assert {(hour, 4) for hour in range(32, 50)} <= set(flags) <= {(h, 4) for h in range(31, 50)}


def test_integer_values_are_stuck_only_after_the_neighbors_change():
    table = make_steady_table(200, 16, noise=0.02)
    table[150:] *= np.geomspace(1, 1.25**50, 50).clip(max=2)[:, None]
    table = table.round()
    table[146:, 4] = table[145, 4]
    flags = get_flags(run_pipeline(table))
    assert {sensor for _, sensor in flags} == {4}
    assert 150 <= min(flags)[0] <= 156


@pytest.mark.parametrize(("factor", "first", "hours"), [(5, "local", 24), (0.1, "dip", 2)])
def test_lasting_disagreement_ends_when_the_sensor_recovers(factor, first, hours):
    table = make_steady_table(400, 16, level=50)
    table[30:380, 4] *= factor
    expected = {(hour, 4): first if hour < 30 + hours else "disagrees" for hour in range(30, 380)}
    assert get_flags(run_pipeline(table)) == expected


def test_too_few_readings_follows_each_sensors_own_interval(table):
    counts = np.full(table.shape, 60)
    counts[:, 0] = 1
    counts[20, 1], counts[20, 2] = 5, 40
    counts[30:, 3] = 6
    flags = get_flags(run_pipeline(table, counts=counts))
    assert flags == dict.fromkeys([(20, 1), (30, 3), (31, 3), (32, 3)], "too few readings")


def test_zeros_of_a_lone_sensor_are_flagged_until_a_positive_value():
    analysis = run_pipeline(np.array([[0.0], [0], [0.4], [0]]), counts=60)
    assert get_flags(analysis) == {(0, 0): "zero", (1, 0): "zero"}


def test_zeros_from_the_first_hour_are_flagged_where_a_neighbor_disagrees():
    assert get_flags(run_pipeline(np.array([[0.0, 30]]))) == {(0, 0): "zero"}


@pytest.mark.parametrize("sensors", [1, 2, 3, 16])
@pytest.mark.parametrize("air", ["constant", "zero", "very clean", "clearing"])
def test_constant_and_very_clean_air_is_no_fault(sensors, air):
    runs = np.random.default_rng(0).integers(0, 3, (30, sensors)).repeat(10, axis=0)
    table = {
        "constant": np.full((300, sensors), 20),
        "zero": np.zeros((300, sensors)),
        "very clean": runs,
        "clearing": (make_steady_table(300, sensors) * 0.5 ** np.arange(300)[:, None]).round(),
    }[air]
    analysis = assert_no_flags(table)
    assert len(analysis.frames.time) == 300


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("smoke", [[150, 130, 160], [400, 90, 50, 30], [1500, 1200, 1100]])
def test_smoke_that_several_neighbors_see_is_mapped(seed, smoke):
    locations, table = make_locations(32, seed), make_steady_table(60, 32, level=15, seed=seed)
    coordinates = get_offsets_km(locations)
    source = coordinates[np.abs(coordinates).max(axis=1).argmin()]
    table[30:50, np.hypot(*(coordinates - source).T).argsort()[: len(smoke)]] += smoke
    analysis = assert_no_flags(table, locations)
    peaks = analysis.frames.pm25[30:50].max(axis=(1, 2))
    assert peaks.min() > max(0.5 * np.median(smoke), 0.9 * peaks[0])
    assert [hour for hour, _ in get_cuts(analysis)] == [30, 50]


def test_sensors_pinned_at_their_limit_by_smoke_are_not_stuck(table):
    coordinates = get_offsets_km(make_locations(16))
    table[30:50, np.hypot(*coordinates.T).argsort()[:3]] = 999
    assert_no_flags(table)


def test_extreme_value_is_local_despite_a_wide_neighbor_range(table):
    table[:, ::2] *= 2.2
    table[30, 4] = 950
    assert get_flags(run_pipeline(table)) == {(30, 4): "local"}
