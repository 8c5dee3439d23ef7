"""Smoke that few sensors see, and faults that resemble it, on seeded random networks."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.quality.comparison import compare_with_neighbors
from hazecut_core.analysis.quality.flags import FAULT_LABELS
from hazecut_core.analysis.quality.neighbors import NeighborIndex
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import PULI
from tests.core.analysis.networks import (
    START,
    assert_no_flags,
    get_cuts,
    get_flags,
    get_offsets_km,
    make_locations,
    make_means,
    run_pipeline,
)

UNHEALTHY_PM25 = 35

pytestmark = pytest.mark.parametrize("seed", range(4))


class Network:
    """Random locations, level, gains and noise, with a daily cycle that peaks at `peak_pm25`."""

    def __init__(self, seed, sensor_count, hour_count=90, peak_pm25=None):
        self.random = random = np.random.default_rng([seed, sensor_count])
        self.locations = make_locations(sensor_count, seed)
        self.offsets_km = get_offsets_km(self.locations)
        cycle = 0.75 + 0.25 * np.sin(np.arange(hour_count)[:, None] * np.pi / 12)
        errors = random.normal(0, random.uniform(0.02, 0.1), sensor_count)
        errors = errors + random.normal(0, random.uniform(0.02, 0.08), (hour_count, sensor_count))
        self.pm25 = (peak_pm25 or random.uniform(6, 28)) * cycle * np.exp(errors)
        source_km = self.offsets_km[random.integers(sensor_count)]
        self.by_distance = np.hypot(*(self.offsets_km - source_km).T).argsort().tolist()
        self.source = self.by_distance[0]

    def add_smoke(self, hours, sensor_count, pm25=400):
        shape = len(hours), sensor_count
        cells = np.ix_(hours, self.by_distance[:sensor_count])
        self.pm25[cells] = pm25 * self.random.lognormal(0, 0.05, shape)

    def run_analysis(self, counts=1):
        return run_pipeline(self.pm25, self.locations, counts)

    def build_flags(self, hours, flag):
        return {(hour, self.source): flag for hour in hours}


def get_peaks(analysis):
    return analysis.frames.pm25.max(axis=(1, 2))


@pytest.mark.parametrize("sensor_count", [3, 4, 9, 30])
@pytest.mark.parametrize("pm25", [150, 400, 1500])
def test_one_high_sensor_is_local_for_24_hours_and_then_disagrees(seed, sensor_count, pm25):
    network = Network(seed, sensor_count)
    network.add_smoke(range(30, 70), 1, pm25)
    analysis = network.run_analysis()
    expected = network.build_flags(range(30, 54), "local")
    assert get_flags(analysis) == expected | network.build_flags(range(54, 70), "disagrees")
    assert analysis.sensor_hours.filter(flag="local")["value"].min() > 0.8 * pm25
    assert get_peaks(analysis).max() < 40


def test_run_ends_at_the_sensors_baseline_ratio(seed):
    network = Network(seed, 12, hour_count=120, peak_pm25=30)
    network.pm25[:, network.source] = 1.75 * np.sort(network.pm25)[:, -2]
    network.add_smoke(range(60, 64), 1)
    assert get_flags(network.run_analysis()) == network.build_flags(range(60, 64), "local")


def test_recurring_source_stays_local(seed):
    network = Network(seed, 12, hour_count=24 * 20)
    hours = [hour for hour in range(30, 24 * 20) if hour % 12 < 4]
    network.add_smoke(hours, 1, 150)
    assert get_flags(network.run_analysis()) == network.build_flags(hours, "local")


@pytest.mark.parametrize("sensor_count", [3, 4, 5, 12, 30])
@pytest.mark.parametrize("initial_count", [2, 3])
def test_two_neighbors_that_agree_are_mapped_for_days(seed, sensor_count, initial_count):
    network = Network(seed, sensor_count)
    network.add_smoke(range(30, 36), initial_count)
    network.add_smoke(range(36, 90), 2)
    analysis = assert_no_flags(network.pm25, network.locations)
    assert get_peaks(analysis)[30:].min() > 100


def test_two_distant_sensors_do_not_support_each_other(seed):
    network = Network(seed, 60)
    network.add_smoke(range(30, 36), 1)
    network.pm25[30:36, network.by_distance[-1]] = network.pm25[30:36, network.source]
    assert list(get_flags(network.run_analysis()).values()) == ["local"] * 12


def test_plume_that_narrows_to_one_sensor_becomes_local(seed):
    network = Network(seed, 30)
    network.add_smoke(range(10, 50), 2)
    network.add_smoke(range(50, 60), 1)
    assert get_flags(network.run_analysis()) == network.build_flags(range(50, 60), "local")


def test_neighbor_clears_disagrees_in_its_second_hour(seed):
    network = Network(seed, 30)
    network.add_smoke(range(10, 50), 1)
    network.add_smoke(range(50, 60), 2)
    flags = get_flags(network.run_analysis())
    late_flags = {key: flag for key, flag in flags.items() if key[0] >= 50}
    assert late_flags == {(50, network.source): "disagrees", (50, network.by_distance[1]): "local"}


@pytest.mark.parametrize("sensor_count", [1, 2])
@pytest.mark.parametrize(("count", "local_hours"), [(1, [30]), (30, [])])
def test_small_site_maps_heavy_smoke(seed, sensor_count, count, local_hours):
    network = Network(seed, sensor_count)
    network.add_smoke(range(30, 90), 1, 1500)
    analysis = network.run_analysis(count)
    assert get_flags(analysis) == network.build_flags(local_hours, "local")
    assert get_peaks(analysis)[31:].min() > 700


@pytest.mark.parametrize("sensor_count", [1, 2, 3, 30])
@pytest.mark.parametrize("readings_per_hour", [1, 2, 6, 60])
def test_one_reading_of_900_is_not_mapped(seed, sensor_count, readings_per_hour):
    network = Network(seed, sensor_count, hour_count=12, peak_pm25=20)
    pm25 = network.pm25.repeat(readings_per_hour, axis=0)
    pm25 *= network.random.lognormal(0, 0.05, pm25.shape)
    pm25[6 * readings_per_hour + network.random.integers(readings_per_hour), network.source] = 900
    step, sensor = np.indices(pm25.shape).reshape(2, -1)
    columns = {"time": START + step * (HOUR // readings_per_hour), "sensor": sensor}
    readings = pl.DataFrame(columns | {"pm25": pm25.ravel()}).with_columns(
        to_datetime(), pl.col("sensor").cast(pl.String).str.zfill(2)
    )
    means = compute_hourly_means(readings.lazy())["pm25"].to_numpy().reshape(12, sensor_count)
    analysis = run_pipeline(means, network.locations, readings_per_hour)
    assert get_flags(analysis) == network.build_flags([6] * (readings_per_hour == 1), "local")
    assert get_peaks(analysis).max() < UNHEALTHY_PM25


@pytest.mark.parametrize("sensor_count", [3, 5, 30])
@pytest.mark.parametrize("stable_days", [0, 30])
def test_slow_drift_disagrees_before_it_makes_an_unhealthy_cell(seed, sensor_count, stable_days):
    network = Network(seed, sensor_count, 24 * (stable_days + 70), peak_pm25=24)
    network.pm25 *= 24 / network.pm25.mean(axis=1).max()
    days = np.arange(len(network.pm25)) / 24 - stable_days
    network.pm25[:, network.source] *= np.interp(days, [0, 60], [1, 3])
    analysis = network.run_analysis()
    flags = get_flags(analysis)
    assert {(sensor, flag) for (_, sensor), flag in flags.items()} == {
        (network.source, "disagrees")
    }
    assert min(flags)[0] > 24 * stable_days
    assert all((hour, network.source) in flags for hour in np.flatnonzero(days > 50).tolist())
    assert get_peaks(analysis).max() < UNHEALTHY_PM25


def test_flags_do_not_depend_on_batches_or_checkpoints(seed):
    network = Network(seed, 14, 500, peak_pm25=24)
    network.pm25[:, network.by_distance[-1]] *= np.linspace(1, 3, 500)
    network.add_smoke(range(100, 140), 1)
    network.add_smoke(range(140, 150), 2)
    network.pm25[470:] = network.pm25[469]
    network.pm25[network.random.random(network.pm25.shape) < 0.05] = np.nan
    hours = make_means(network.pm25).partition_by("time")
    edges = np.unique([0, *network.random.integers(500, size=40), 500])
    analyses, state = [], None
    for start, stop in pairwise(edges):
        pipeline = Pipeline(PULI, network.locations, AnalysisSettings(), state)
        analyses.append(pipeline.process_hours(pl.concat(hours[start:stop])))
        state = pipeline.save()
    expected = network.run_analysis()
    assert set(get_flags(expected).values()) >= {"local", "disagrees", "stuck"}
    assert pl.concat(each.sensor_hours for each in analyses).equals(expected.sensor_hours)
    maps = np.concatenate([each.frames.pm25 for each in analyses])
    np.testing.assert_array_equal(maps, expected.frames.pm25)


def test_smoke_at_a_drifting_sensor_is_local(seed):
    network = Network(seed, 12, 24 * 40, peak_pm25=24)
    network.pm25[:, network.source] *= np.interp(range(24 * 40), [24 * 10, 24 * 35], [1, 1.8])
    network.add_smoke(range(950, 955), 1)
    flags = get_flags(network.run_analysis())
    assert "disagrees" in flags.values()
    assert [hour for (hour, _), flag in flags.items() if flag == "local"][:5] == [*range(950, 955)]


@pytest.mark.parametrize("sensor_count", [1, 2, 4, 30])
def test_site_that_repeats_its_decimal_values_is_stuck(seed, sensor_count):
    network = Network(seed, sensor_count, hour_count=48 + 84)
    network.pm25 = network.pm25.round(1)
    network.pm25[47, 0] = network.pm25[47, 0].round() + 0.3
    network.pm25[48:] = network.pm25[47]
    analysis = network.run_analysis()
    flags = get_flags(analysis)
    assert set(flags.values()) & FAULT_LABELS == {"stuck"}
    assert min(flags)[0] > 48
    assert analysis.frames.time[-1] < START + (48 + 24) * HOUR


@pytest.mark.parametrize("count", [1, 60])
def test_lone_sensor_that_falls_to_zero_is_clean_air(seed, count):
    network = Network(seed, 1, hour_count=140, peak_pm25=25)
    network.pm25[30:] = 0
    analysis = assert_no_flags(network.pm25, network.locations, count)
    assert get_peaks(analysis)[30:].tolist() == [0] * 110
    assert get_cuts(analysis)[-1] == (30, "fall")


@pytest.mark.parametrize("late_count", [1, 2])
def test_sensors_that_a_clean_front_reaches_late_are_mapped(seed, late_count):
    network = Network(seed, 12, peak_pm25=15)
    network.add_smoke(range(30), 12, 200)
    network.add_smoke(range(30, 33), late_count, 200)
    analysis = assert_no_flags(network.pm25, network.locations)
    assert analysis.frames.sensors.tolist() == [12] * 90


def test_background_sensor_that_stays_clean_is_mapped(seed):
    network = Network(seed, 12, peak_pm25=10)
    network.pm25[30:, network.by_distance[1:]] *= 15
    analysis = assert_no_flags(network.pm25, network.locations)
    assert analysis.frames.sensors.tolist() == [12] * 90


@pytest.mark.parametrize("smoke_count", [1, 2])
def test_stateless_comparison_needs_no_history(seed, smoke_count):
    network = Network(seed, 30, hour_count=1)
    network.add_smoke([0], smoke_count)
    comparison = compare_with_neighbors(network.pm25, NeighborIndex(network.offsets_km))
    in_smoke = network.pm25 > 100
    np.testing.assert_array_equal(comparison.is_local, in_smoke & (smoke_count == 1))
    assert comparison.is_supported[in_smoke].tolist() == [smoke_count == 2] * smoke_count
