"""The direction and speed of simulated fronts, and the phase rules."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from bench.fronts import (
    BOUNDARY_TIME,
    build_readings,
    compute_angle,
    compute_delays,
    generate_locations,
    simulate_change,
)
from hazecut_core.analysis.episodes.phases import classify_phase
from hazecut_core.analysis.episodes.transport import TransportEstimator, estimate_recent_transport
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.explanation import build_pm25_scale
from hazecut_core.model.time import HOUR

FRONT = {"sensors": 30, "size_km": 8, "interval": 120, "speed_kmh": 15}


def estimate_change(seed, **options):
    readings, locations, direction, is_rise = simulate_change(seed, **options)
    return TransportEstimator(readings, locations).estimate_boundary(
        BOUNDARY_TIME, is_rise
    ), direction


@pytest.mark.parametrize(
    ("sensors", "size_km", "interval", "speed_kmh"),
    [(30, 8, 120, 15), (8, 8, 300, 15), (12, 60, 3600, 20)],
)
def test_front_has_a_velocity_and_simultaneous_change_has_none(
    sensors, size_km, interval, speed_kmh
):
    network = {"sensors": sensors, "size_km": size_km, "interval": interval}
    fronts = [estimate_change(seed, speed_kmh=speed_kmh, **network) for seed in range(20)]
    found = [(transport, direction) for transport, direction in fronts if transport]
    assert len(found) >= 17
    assert np.median([compute_angle(each.from_direction, true) for each, true in found]) < 6
    assert np.median([each.speed_kmh for each, _ in found]) == pytest.approx(speed_kmh, rel=0.15)
    invented = [estimate_change(seed, speed_kmh=np.inf, **network)[0] for seed in range(20)]
    assert invented.count(None) >= 19


def test_unsynchronized_sensors_and_one_wrong_clock_keep_the_direction():
    readings, locations, direction, is_rise = simulate_change(1, **FRONT)
    shift = pl.col("sensor").str.slice(1).cast(pl.Int64) * 37 % 120
    shift = pl.when(sensor="s04").then(1500).otherwise(shift)
    shifted = readings.with_columns(pl.col("time") + pl.duration(seconds=shift))
    transport = TransportEstimator(shifted, locations).estimate_boundary(BOUNDARY_TIME, is_rise)
    assert compute_angle(transport.from_direction, direction) < 8


def test_moved_sensors_are_at_their_positions_of_that_time():
    readings, locations, direction, is_rise = simulate_change(1, **FRONT)
    mirrored = [
        replace(each, lat=-each.lat, lon=60 - each.lon, since=BOUNDARY_TIME + 8 * HOUR)
        for each in locations
    ]
    transport = TransportEstimator(readings, locations + mirrored).estimate_boundary(
        BOUNDARY_TIME, is_rise
    )
    assert compute_angle(transport.from_direction, direction) < 5


def test_collinear_or_too_few_sensors_give_no_direction():
    readings, locations, _, is_rise = simulate_change(1, **FRONT)
    on_line = [replace(each, lat=0.0) for each in locations]
    results = [
        TransportEstimator(readings, network).estimate_boundary(BOUNDARY_TIME, is_rise)
        for network in (locations, on_line, locations[:4])
    ]
    assert [result is not None for result in results] == [True, False, False]


def test_rise_in_progress_has_a_direction_before_it_reaches_every_sensor():
    random = np.random.default_rng(0)
    locations, offsets = generate_locations(random, 30, 8)
    has_arrived = np.arange(360)[:, None] / 60 > 4 + compute_delays(offsets, 270, 8)
    values = np.where(has_arrived, 80, 10) * random.lognormal(0, 0.05, has_arrived.shape)
    readings = build_readings(locations, values, 60)
    minutes = (to_epoch_seconds() - to_epoch_seconds().min()) / 60
    assert not has_arrived[250].all()
    transport = estimate_recent_transport(readings.filter(minutes <= 250), locations)
    assert compute_angle(transport.from_direction, 270) < 15
    assert estimate_recent_transport(readings.filter(minutes < 180), locations) is None
    assert estimate_recent_transport(readings.clear(), locations) is None


@pytest.mark.parametrize(
    ("hourly_means", "previous_mean", "has_direction", "expected"),
    [
        ([9, 10], 4, True, "clean"),
        ([50, 60], 20, False, "accumulation"),
        ([50, 60], 20, True, "transport"),
        ([100, 104], 95, False, "stagnation"),
        ([12, 8], 120, True, "dispersion"),
        ([8] * 60, 120, False, "clean"),
        ([50] * 12, 300, False, "dispersion"),
        ([130] * 9, 300, False, "diminishing"),
        ([150, 110], 300, False, "dispersion"),
        ([16], 30, False, "diminishing"),
        ([20, 50, 80], None, False, "accumulation"),
        ([80, 80], None, False, "stagnation"),
    ],
)
def test_phase_rules(hourly_means, previous_mean, has_direction, expected):
    assert classify_phase(hourly_means, previous_mean, has_direction) == expected


def test_phase_follows_the_unhealthy_level():
    assert classify_phase([20], 60, False) == "dispersion"
    assert classify_phase([20], 60, False, build_pm25_scale(75)) == "diminishing"
