"""Small networks whose readings a test writes as a table of hours × sensors."""

import numpy as np
import polars as pl

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import NEW_YEAR_2026, PULI, Town

START = NEW_YEAR_2026


def make_locations(sensors, seed=0):
    return Town(seed, hours=1, sensors=sensors).locations


def get_offsets_km(locations):
    return PULI.compute_offsets_km(
        [location.lat for location in locations], [location.lon for location in locations]
    )


def make_steady_table(hours, sensors, level=25.0, noise=0.05, seed=0):
    """Return hours × sensors of constant air, with a per-sensor bias and hourly `noise`."""
    random = np.random.default_rng(seed)
    errors = random.normal(0, 0.15, sensors) + random.normal(0, noise, (hours, sensors))
    return (level * np.exp(errors)).round(2)


def make_means(table, counts=1):
    """NaN is an hour with no reading."""
    hour, sensor = np.nonzero(~np.isnan(table))
    readings = pl.DataFrame(
        {
            "time": START + hour * HOUR,
            "sensor": [f"n{index:02}" for index in sensor],
            "pm25": table[hour, sensor].astype(float),
        }
    )
    count = pl.Series(np.broadcast_to(counts, table.shape)[hour, sensor])
    return compute_hourly_means(readings.with_columns(to_datetime()).lazy()).with_columns(
        count=count
    )


def run_pipeline(table, locations=None, counts=1, **settings):
    locations = make_locations(table.shape[1]) if locations is None else locations
    return Pipeline(PULI, locations, AnalysisSettings(**settings)).process_hours(
        make_means(table, counts)
    )


def get_flags(analysis):
    """Map (hour index, sensor index) to each non-empty flag."""
    flagged = analysis.sensor_hours.filter(pl.col("flag") != "")
    rows = flagged.select(pl.col("time").dt.epoch("s"), "sensor", "flag").rows()
    return {(get_hour_index(time), int(sensor[1:])): flag for time, sensor, flag in rows}


def get_hour_index(time):
    return (time - START) // HOUR


def get_cuts(analysis):
    return [(get_hour_index(boundary.time), boundary.kind) for boundary in analysis.boundaries]


def assert_no_flags(table, locations=None, counts=1):
    """Also show that the checks ran: an error code in one extra hour must be flagged."""
    analysis = run_pipeline(table, locations, counts)
    assert get_flags(analysis) == {}
    extended = np.vstack([table, table[-1:]])
    extended[-1, 0] = 9999
    assert get_flags(run_pipeline(extended, locations, counts))[len(table), 0] == "out of range"
    return analysis
