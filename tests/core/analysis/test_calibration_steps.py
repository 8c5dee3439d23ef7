"""A change of calibration is no change of the air."""

import numpy as np
import pytest

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import PULI
from tests.support.collocation import START, Collocation, get_column

FALL_HOUR = 12 * 24 + 5


@pytest.mark.parametrize("seed", range(3))
def test_first_fit_makes_no_boundary_and_a_real_fall_does(seed):
    network = Collocation(gains=(), days=14, seed=seed)
    hours = np.arange(len(network.truth))
    # The fit needs air that varies, so the first four days have episodes.
    network.truth = np.where(hours < 4 * 24, np.where(hours // 12 % 2, 15.0, 60.0), 40.0)
    network.truth[FALL_HOUR:] = 15.0
    network.locations.clear()
    network.add_reference("ref", 0)
    network.add_sensors([2.0] * 6)
    analysis = network.run_pipeline()

    first_calibrated_hour = np.argmax(get_column(analysis, "s3", "calibration") == "network")
    assert 5 * 24 < first_calibrated_hour < FALL_HOUR
    boundary_hours = [(boundary.time - START) // HOUR for boundary in analysis.boundaries]
    assert [hour for hour in boundary_hours if hour > 5 * 24] == [FALL_HOUR]


def test_scores_do_not_depend_on_batches_or_restarts():
    network = Collocation([2, 2.2, 1.9, 2.1], days=10)
    network.series["s1"][5 * 24 : 8 * 24] = np.nan
    network.series["s2"][: 9 * 24] = np.nan
    means = compute_hourly_means(network.build_readings().lazy())
    expected = Pipeline(PULI, network.locations, AnalysisSettings()).process_hours(means)
    assert set(get_column(expected, "s1", "calibration")) == {"", "network"}

    state, scores = None, []
    for _, rows in means.group_by_dynamic("time", every="7h"):
        pipeline = Pipeline(PULI, network.locations, AnalysisSettings(), state)
        scores += pipeline.process_hours(rows).frames.score.tolist()
        state = pipeline.save()
    assert scores == expected.frames.score.tolist()
