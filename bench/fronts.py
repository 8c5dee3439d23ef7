"""Simulate a change that crosses a network, or arrives everywhere at once."""

import numpy as np
import polars as pl

from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import KM_PER_DEGREE, Location
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import NEW_YEAR_2026

BOUNDARY_TIME = NEW_YEAR_2026 + 12 * HOUR


def generate_locations(random, count, size_km):
    """Return locations near the equator, and their offsets east and north in km."""
    offsets = random.uniform(-size_km / 2, size_km / 2, (count, 2))
    locations = [
        Location(f"s{index:02}", north / KM_PER_DEGREE, 30 + east / KM_PER_DEGREE)
        for index, (east, north) in enumerate(offsets.tolist())
    ]
    return locations, offsets


def compute_delays(offsets, direction, speed_kmh):
    """Return the hours after the center at which a front from `direction` reaches `offsets`."""
    return -offsets @ [np.sin(np.radians(direction)), np.cos(np.radians(direction))] / speed_kmh


def build_readings(locations, values, interval):
    """Convert `values` (times × sensors), `interval` seconds apart, to a table of readings."""
    times = NEW_YEAR_2026 + np.arange(len(values)) * interval
    names = [location.sensor for location in locations]
    columns = {"time": times.repeat(len(names)), "sensor": names * len(times)}
    return pl.DataFrame(columns | {"pm25": values.ravel().round(1)}).with_columns(to_datetime())


def simulate_change(seed, *, sensors, size_km, interval, speed_kmh, noise=0.08):
    """Return readings, locations, the true direction, and whether the change is a rise.

    A `speed_kmh` of infinity is a simultaneous change. Its size varies across the area, each
    sensor has its own gain, a spatial gradient drifts, and 3% of the readings are missing.
    """
    random = np.random.default_rng(seed)
    locations, offsets = generate_locations(random, sensors, size_km)
    direction, is_rise = random.uniform(0, 360), bool(random.integers(2))
    arrival = 12 + random.uniform(-0.5, 0.5) + compute_delays(offsets, direction, speed_kmh)
    hours = np.arange(24 * 60)[:, None] / 60
    progress = ((hours - arrival) / random.uniform(0.1, 1.5) + 0.5).clip(0, 1)
    ratio = random.uniform(2.5, 6) * np.exp(offsets @ random.normal(0, 0.3, 2) / size_km)
    minutes = 12 * (1 + (ratio - 1) * (progress if is_rise else 1 - progress))
    drift = random.normal(0, 0.02, (25, 2)).cumsum(axis=0) @ offsets.T / size_km
    minutes *= np.exp(
        np.stack([np.interp(hours[:, 0], range(25), column) for column in drift.T], 1)
    )
    values = minutes.reshape(-1, interval // 60, sensors).mean(axis=1)
    values *= random.lognormal(0, 0.1, sensors) * random.lognormal(0, noise, values.shape)
    readings = build_readings(locations, values, interval)
    return readings.filter(random.random(len(readings)) > 0.03), locations, direction, is_rise


def compute_angle(first, second):
    """Return the angle between two directions, from 0 to 180 degrees."""
    return np.abs((first - second + 180) % 360 - 180)
