"""What does and does not make a boundary, with the default settings."""

import numpy as np
import pytest

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.detectors.scoring import Transition, score_events
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import Town
from tests.core.analysis.networks import get_cuts, make_steady_table, run_pipeline

# Each modifies one sensor's column, or the whole table, in place.
FAULTS = {
    "joins reading high": lambda column, _: np.copyto(
        column, np.r_[[np.nan] * 60, column[60:] * 1.9]
    ),
    "leaves reading high": lambda column, _: np.copyto(
        column, np.r_[column[:60] * 1.9, [np.nan] * 60]
    ),
    "sticks": lambda column, _: column[60:].fill(column[59]),
    "spikes": lambda column, _: column[60:61].fill(600),
    "spikes a little": lambda column, _: column[60:61].fill(column[60] * 2),
}
MULTI_SENSOR_FAULTS = {
    "reads zero": lambda column, _: column[60:90].fill(0),
    "doubles for a day": lambda column, _: np.copyto(column[60:84], column[60:84] * 2),
    "sticks high": lambda column, _: column[60:84].fill(400),
    "drifts away": lambda column, _: np.copyto(column, column * np.linspace(1, 5, 120)),
    "half go dark": lambda _, table: table[60:84, ::2].fill(np.nan),
}


def assert_no_boundary(table):
    analysis = run_pipeline(table)
    assert get_cuts(analysis) == []
    assert analysis.frames.score.max() > 0  # The detector has scored the frames.


@pytest.mark.parametrize(
    ("fault", "sensors"),
    [(name, sensors) for name in FAULTS for sensors in (1, 2, 3, 8, 32)]
    + [(name, sensors) for name in MULTI_SENSOR_FAULTS for sensors in (2, 3, 8, 32)],
)
def test_sensor_fault_on_steady_air_causes_no_boundary(fault, sensors):
    table = make_steady_table(120, sensors, seed=sensors)
    (FAULTS | MULTI_SENSOR_FAULTS)[fault](table[:, 0], table)
    assert_no_boundary(table)


@pytest.mark.parametrize(("level", "noise"), [(1, 0.5), (25, 0.05), (25, 0.25), (200, 0.1)])
def test_noise_and_dropouts_make_no_boundary(level, noise):
    table = make_steady_table(1000, 12, level, noise).round()
    table[np.random.default_rng(1).random(table.shape) < 0.15] = np.nan
    assert_no_boundary(table)


@pytest.mark.parametrize(("sensors", "lag"), [(1, 2), (2, 2), (3, 1), (32, 1)])
def test_step_change_has_a_lag_of_one_hour_with_three_sensors(sensors, lag):
    table = make_steady_table(100, sensors)
    table[40:70] *= 3
    analysis = run_pipeline(table)
    assert get_cuts(analysis) == [(40, "rise"), (70, "fall")]
    assert {each.detected_at - each.time for each in analysis.boundaries} == {lag * HOUR}


def test_slow_increase_causes_boundaries():
    cuts = get_cuts(run_pipeline(make_steady_table(200, 12) * np.geomspace(0.4, 4, 200)[:, None]))
    assert len(cuts) >= 3
    assert {kind for _, kind in cuts} == {"rise"}


@pytest.mark.parametrize(
    "options", [{}, {"sensors": 10}, {"variability": 2.5, "noise": 0.12}, {"episode_hours": 50}]
)
def test_other_towns_need_no_tuning(options):
    town = Town(seed=21, hours=1500, faults=4, dropout=0.05, **options)
    pipeline = Pipeline(town.area, town.locations, AnalysisSettings())
    boundaries = pipeline.process_hours(
        compute_hourly_means(town.generate_readings().lazy())
    ).boundaries
    truth = [Transition(episode.start, episode.settled) for episode in town.episodes[1:]]
    assert score_events([boundary.time for boundary in boundaries], truth).f1 >= 0.95
