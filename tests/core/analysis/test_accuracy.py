"""Lower bounds for the figures in docs/methods.md, on the reference data."""

import numpy as np
import pytest

from bench import datasets
from hazecut_core.analysis.detectors.scoring import score_events
from hazecut_core.model.time import HOUR


@pytest.mark.parametrize(("name", "min_f1"), [("calm", 0.99), ("restless", 0.975)])
def test_boundaries_and_faults_of_the_labeled_towns(shared_data, name, min_f1):
    town = datasets.load_labeled_town(name, shared_data)
    analysis = town.run_pipeline()
    times = [boundary.time for boundary in analysis.boundaries]
    assert score_events(times, town.transitions).f1 >= min_f1
    assert np.median([each.detected_at - each.time for each in analysis.boundaries]) <= 2 * HOUR

    flagged = (analysis.sensor_hours["flag"] != "").to_numpy()
    listed = datasets.mask_listed_faults(town, analysis.sensor_hours)
    assert flagged[listed].mean() >= 0.99
    assert flagged[~listed].mean() <= 0.003


def test_real_year_has_no_gap_and_a_usable_number_of_boundaries(shared_data):
    analysis = datasets.load_krakow(shared_data).run_pipeline()
    assert analysis.frames.pm25.shape == (8593, 10, 10)
    assert 300 <= len(analysis.boundaries) <= 1200
    assert (analysis.sensor_hours["flag"] != "").mean() <= 0.003
