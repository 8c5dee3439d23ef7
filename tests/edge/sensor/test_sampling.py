"""Time-weighted interval means."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_edge.sensor.sampling import Averager

BOOT = 1_767_225_617.25


def compute_means(samples, interval, offset=0.0):
    averager, means = Averager(interval, samples[0][0], offset), []
    for uptime, pm25 in samples:
        means.append(averager.close_interval(uptime, offset))
        averager.add_sample({"pm25": pm25}, uptime)
    means.append(averager.close_interval(averager.interval_end, offset))
    return [mean for mean in means if mean]


def test_mean_is_weighted_by_time_not_sample_count():
    background = [(2.0 * step, 10) for step in range(25)]
    plume = [(50 + 0.2 * step, 100) for step in range(50)]
    (mean,) = compute_means(background + plume, 60)
    assert mean.values["pm25"] == pytest.approx((50 * 10 + 10 * 100) / 60)


def test_sample_weight_is_capped_before_a_gap():
    (mean,) = compute_means([(0, 100), *[(second, 10) for second in range(33, 60)]], 60)
    assert mean.values["pm25"] == pytest.approx((3 * 100 + 27 * 10) / 30)


def test_empty_interval_yields_no_mean():
    means = compute_means([(4.9, 15), (17, 46)], 5)
    assert [(mean.start, mean.values) for mean in means] == [(0, {"pm25": 15}), (15, {"pm25": 46})]


def test_intervals_align_to_unix_time():
    means = compute_means([(second, 1) for second in range(200)], 60, BOOT)
    assert [(mean.start + BOOT) % 60 for mean in means] == [0] * 4


@given(st.floats(0, 1e6), st.integers(0, 300))
def test_offset_change_neither_repeats_nor_skips_an_interval(extra_offset, sync_uptime):
    averager, timestamps = Averager(60, 0, 0), []
    for uptime in range(600):
        if mean := averager.close_interval(
            uptime, BOOT + extra_offset if uptime >= sync_uptime else 0
        ):
            timestamps.append(round((mean.start + BOOT + extra_offset) / 60))
        averager.add_sample({"pm25": 1}, uptime)
    assert {b - a for a, b in pairwise(timestamps)} == {1}
