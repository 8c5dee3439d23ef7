"""The contract that every detector keeps, frame by frame, and the paper's features."""

from datetime import UTC, datetime
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from hazecut import AnalysisSettings, HazecutError, open_detector
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.detectors import paper
from hazecut_core.analysis.detectors.base import MAX_LAG_HOURS
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import DETECTORS
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import Town
from tests.core.analysis.networks import START

CLEAN = np.full((10, 10), 8.0)
SMOKE = np.tile([[15.0], [90.0]], (1, 10)).repeat(5, axis=0)


@pytest.fixture(params=DETECTORS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def maps():
    town = Town(seed=5, hours=200)
    pipeline = Pipeline(town.area, town.locations, AnalysisSettings())
    return pipeline.process_hours(compute_hourly_means(town.generate_readings().lazy())).frames.pm25


def push_frames(detector, frames, start=START):
    boundaries = (detector.push(start + hour * HOUR, frame) for hour, frame in enumerate(frames))
    return [boundary for boundary in boundaries if boundary]


def detect_boundaries(name, frames, **settings):
    return push_frames(open_detector(AnalysisSettings(detector=name, **settings)), frames)


def test_rise_and_a_fall_are_dated_and_described(name):
    rise, fall = detect_boundaries(name, [CLEAN] * 20 + [SMOKE] * 20 + [CLEAN] * 20)
    assert (rise.time, rise.kind, rise.before, rise.after) == (START + 20 * HOUR, "rise", 8, 52.5)
    assert (fall.time, fall.kind, fall.before, fall.after) == (START + 40 * HOUR, "fall", 52.5, 8)
    assert rise.detected_at == rise.time + HOUR
    assert rise.score > 1


def test_unchanging_air_has_no_boundary(name):
    assert detect_boundaries(name, [SMOKE] * 50) == []
    assert len(detect_boundaries(name, [SMOKE] * 50 + [CLEAN] * 5)) == 1


@pytest.mark.parametrize("gap", [np.full((10, 10), np.nan), np.where(SMOKE > 20, np.nan, 1)])
def test_change_across_a_gap_is_no_boundary(name, gap):
    assert detect_boundaries(name, [SMOKE] * 20 + [gap] + [CLEAN] * 20) == []
    assert len(detect_boundaries(name, [SMOKE] * 20 + [CLEAN] * 20)) == 1


def test_boundaries_respect_max_lag_and_min_episode_hours(name, maps):
    boundaries = detect_boundaries(name, maps, min_episode_hours=6, sensitivity=3)
    assert len(boundaries) > 5
    assert all(0 < each.detected_at - each.time <= MAX_LAG_HOURS * HOUR for each in boundaries)
    assert min(b - a for a, b in pairwise([START] + [each.time for each in boundaries])) >= 6 * HOUR


def test_sensitivity_finds_more(name, maps):
    assert len(detect_boundaries(name, maps, sensitivity=8)) > len(
        detect_boundaries(name, maps, sensitivity=0.2)
    )


def test_saving_and_restoring_at_every_frame_changes_nothing(name, maps):
    settings, state, boundaries = AnalysisSettings(detector=name), None, []
    for hour, frame in enumerate(maps):
        detector = open_detector(settings, state)
        boundaries += push_frames(detector, [frame], START + hour * HOUR)
        state = detector.save()
    assert boundaries == detect_boundaries(name, maps) != []


@pytest.mark.parametrize(
    ("time", "frame", "cause"),
    [
        (START, CLEAN, "in order"),
        (START + 90, CLEAN, "start of an hour"),
        (START * 1000, CLEAN, "Unix seconds"),
        (datetime.fromisoformat("2026-02-01"), CLEAN, "with a zone"),
        (START + HOUR, CLEAN[0], "rows × columns"),
        (START + HOUR, -CLEAN, "from 0 up"),
        (START + HOUR, CLEAN[:5], "same rows and columns"),
    ],
)
def test_invalid_frame_is_rejected_without_a_state_change(name, time, frame, cause):
    detector = open_detector(AnalysisSettings(detector=name))
    detector.push(datetime.fromtimestamp(START, UTC), CLEAN)
    state = detector.save()
    with pytest.raises(HazecutError, match=cause):
        detector.push(time, frame)
    assert detector.save() == state


def test_saved_detector_state_keeps_its_released_version():
    assert msgspec.msgpack.decode(open_detector(AnalysisSettings()).save())[0] == 1


def test_state_of_one_detector_is_refused_by_another():
    detector = open_detector(AnalysisSettings(detector="rs"))
    push_frames(detector, [CLEAN] * 3)
    with pytest.raises(HazecutError, match="detector rs"):
        open_detector(AnalysisSettings(), detector.save())


def test_moving_plume_is_a_shift_that_hd_misses():
    frames = [SMOKE] * 20 + [SMOKE[::-1]] * 20
    assert [boundary.kind for boundary in detect_boundaries("contrast", frames)] == ["shift"]
    assert detect_boundaries("hd", frames) == []


def test_only_the_default_sees_a_change_above_the_top_level(name):
    boundaries = detect_boundaries(name, [CLEAN + 80] * 20 + [CLEAN + 300] * 20)
    assert len(boundaries) == (name == "contrast")


def test_set_threshold_is_in_the_units_of_the_distance():
    frames = [CLEAN] * 5 + [CLEAN + 10] * 5  # A hundred cells go up one level.
    assert len(detect_boundaries("rs", frames, threshold=99)) == 1
    assert detect_boundaries("rs", frames, threshold=101) == []


def test_papers_features_of_a_small_map():
    levels = np.array([[[1, 1, 4]] * 3], np.uint8)
    assert paper.compute_histograms(levels).tolist() == [[6, 0, 0, 3, 0, 0, 0, 0, 0, 0]]
    assert paper.compute_edge_features(levels).tolist() == [[12 + 0 + 9 + 9]]
    # The rows' weights 2, 4 and 8 average 14/3, and the columns add 1, 2 and 3.
    assert paper.compute_moments(levels, a=1, b=2)[0] == pytest.approx([2, 2, 2, 1, 43 / 3, 49 / 3])
