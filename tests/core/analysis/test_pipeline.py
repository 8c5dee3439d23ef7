from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecut_core.analysis import sensor_index as roster
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.episodes.segmentation import (
    compute_episode_means,
    compute_mean_and_peak,
    split_episodes,
)
from hazecut_core.analysis.pipeline import VERSION, Pipeline
from hazecut_core.analysis.settings import DETECTORS, AnalysisSettings
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Location
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import PULI, Town
from tests.core.analysis.networks import (
    START,
    get_flags,
    make_locations,
    make_means,
    make_steady_table,
    run_pipeline,
)

HOURS = 760


def make_unreliable_network(sensors):
    """Sensors join, retire, move and fail, and the whole site is dark for a while."""
    town = Town(seed=3, hours=HOURS, sensors=sensors, faults=4, dropout=0.1)
    hour, sensor = (to_epoch_seconds() - START) // HOUR, pl.col("sensor")
    missing = (
        hour.is_between(200, 230)
        | ((sensor == "n01") & (hour < 100))
        | ((sensor == "n02") & hour.is_between(10, 700))
    )
    locations = [*town.locations, Location("n00", *PULI.centre, since=START + 400 * HOUR)]
    return locations, compute_hourly_means(town.generate_readings().filter(~missing).lazy())


NETWORKS = {sensors: make_unreliable_network(sensors) for sensors in (3, 14, 70)}


def select_hours(means, first, stop):
    return means.filter(
        ((to_epoch_seconds() - START) // HOUR).is_between(first, stop, closed="left")
    )


def assert_same(parts, whole):
    assert [boundary for part in parts for boundary in part.boundaries] == whole.boundaries
    assert pl.concat(part.sensor_hours for part in parts).equals(whole.sensor_hours)
    for name, expected in vars(whole.frames).items():
        joined = np.concatenate([getattr(part.frames, name) for part in parts])
        np.testing.assert_array_equal(joined, expected, strict=True)


@settings(max_examples=15)
@given(
    sensors=st.sampled_from(sorted(NETWORKS)),
    detector=st.sampled_from(DETECTORS),
    gridding=st.sampled_from(["kriging", "idw"]),
    cuts=st.lists(st.integers(0, HOURS), max_size=5),
)
def test_hours_may_be_split_saved_and_restored_anywhere(sensors, detector, gridding, cuts):
    locations, means = NETWORKS[sensors]
    analysis_settings = AnalysisSettings(detector=detector, gridding=gridding)
    parts, state = [], None
    for first, stop in zip([0, *sorted(cuts)], [*sorted(cuts), HOURS], strict=True):
        locations = [*reversed(locations), Location(f"a silent one {len(parts)}", *PULI.centre)]
        pipeline = Pipeline(PULI, locations, analysis_settings, state)
        parts.append(pipeline.process_hours(select_hours(means, first, stop)))
        state = pipeline.save()
    assert_same(parts, Pipeline(PULI, NETWORKS[sensors][0], analysis_settings).process_hours(means))


@pytest.mark.parametrize("sensors", [3, 70])
def test_hourly_calls_equal_one_batch_call(sensors):
    """So cutting the input short changes no boundary that had been detected."""
    locations, means = NETWORKS[sensors]
    means = select_hours(means, 0, 420)
    live = Pipeline(PULI, locations, AnalysisSettings())
    parts = [live.process_hours(hour) for hour in means.partition_by("time")]
    whole = Pipeline(PULI, locations, AnalysisSettings()).process_hours(means)
    assert_same(parts, whole)
    assert len(whole.boundaries) > 10
    assert all(
        b.detected_at == part.frames.time[0] + HOUR for part in parts for b in part.boundaries
    )


def test_episodes_cover_every_frame_once_and_a_gap_ends_one():
    locations, means = NETWORKS[14]
    analysis = Pipeline(PULI, locations, AnalysisSettings()).process_hours(means)
    frames, cuts = analysis.frames, [boundary.time for boundary in analysis.boundaries]
    episodes = split_episodes(frames.time, *compute_mean_and_peak(frames), cuts)
    covered = [hour for each in episodes for hour in range(each.start, each.end, HOUR)]
    assert covered == frames.time.tolist()
    assert {each.start for each in episodes} == {START, START + 231 * HOUR, *cuts}
    assert START + 231 * HOUR not in cuts


def test_episode_mean_peak_and_gei():
    frames = run_pipeline(np.array([[10.0], [14.0], [80.0]])).frames
    episodes = split_episodes(frames.time, *compute_mean_and_peak(frames), [START + 2 * HOUR])
    assert [(each.mean_pm25, each.peak_pm25) for each in episodes] == [(12, 14), (80, 80)]
    assert compute_episode_means(frames.time, frames.level, episodes)[:, 0, 0].tolist() == [1.5, 10]


@pytest.mark.parametrize(("sensors", "left", "gap"), [(32, 3, True), (32, 8, False), (3, 1, False)])
def test_too_few_sensors_is_relative_to_the_site(sensors, left, gap):
    table = make_steady_table(10, sensors)
    table[5, left:] = np.nan
    analysis = run_pipeline(table)
    assert (START + 5 * HOUR not in analysis.frames.time) == gap
    assert get_flags(analysis) == {(5, n): "too few sensors" for n in range(left) if gap}


def test_permanently_smaller_site_gets_frames_again():
    table = make_steady_table(200, 20)
    table[10:, 2:] = np.nan
    hours = (run_pipeline(table).frames.time - START) // HOUR
    assert 20 not in hours
    assert set(range(150, 200)) <= set(hours)


def test_sensor_is_gridded_at_its_location_for_each_hour():
    north, south = (23.995, 120.97), (23.945, 120.97)
    moved = Location("n00", *south, since=START + 2 * HOUR)
    locations = [moved, Location("n00", *north, since=START + HOUR), Location("n01", *PULI.centre)]
    analysis = run_pipeline(np.array([[60.0, 20.0]] * 3), locations)
    before, first, second = analysis.frames.pm25
    assert get_flags(analysis) == {(0, 0): "no position"}
    assert (before == 20).all()
    assert first[0, 5] > 45 > first[9, 5]
    assert second[9, 5] > 45 > second[0, 5]


def test_sensors_with_no_position_or_far_away_are_left_out():
    locations = make_locations(2)
    analysis = run_pipeline(
        np.array([[10.0, 90.0, 90.0]]), [locations[0], replace(locations[1], lat=25.0)]
    )
    assert get_flags(analysis) == {(0, 1): "outside area", (0, 2): "no position"}
    assert (analysis.frames.pm25 == 10).all()
    assert run_pipeline(make_steady_table(3, 2), locations=[]).frames.pm25.shape == (0, 10, 10)


def test_hours_cannot_be_given_twice():
    pipeline, means = (
        Pipeline(PULI, make_locations(3), AnalysisSettings()),
        make_means(make_steady_table(2, 3)),
    )
    pipeline.process_hours(means)
    with pytest.raises(HazecutError, match="once and in order"):
        pipeline.process_hours(means)


def test_too_many_sensors_are_refused(monkeypatch):
    monkeypatch.setattr(roster, "MAX_SENSORS", 4)
    with pytest.raises(HazecutError, match="5 sensors report in one area"):
        run_pipeline(make_steady_table(1, 5))


@pytest.mark.parametrize(
    ("state", "cause"),
    [(msgspec.msgpack.encode([VERSION + 1, {}]), f"version {VERSION + 1}"), (b"junk", "be read")],
)
def test_newer_or_damaged_state_is_refused(state, cause):
    with pytest.raises(HazecutError, match=cause):
        Pipeline(PULI, [], AnalysisSettings(), state)
