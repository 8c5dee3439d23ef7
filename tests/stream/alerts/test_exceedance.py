import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_core.analysis.records import Boundary
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.config.alerts import AlertSettings
from hazecut_core.model.results import EpisodeType
from hazecut_core.model.time import DAY, HOUR
from tests.stream.alerts.scenarios import (
    NOON,
    NORTH_EAST,
    SITE,
    Scenario,
    make_analysis,
    make_plume,
)


def test_alert_text_has_level_region_baseline_and_start_time():
    scenario = Scenario()
    scenario.close_hours(10, 12, make_plume(80))
    (alert,) = scenario.alerts
    assert alert.title == "puli: the air is unhealthy in the north-east"
    assert alert.lines == [
        "PM2.5 has been at 36 µg/m³ or more since 14:00 on Mon 5 Jan.",
        "Highest: 81 µg/m³ in the north-east, near n04, up from 10 at 12:00.",
        "Average: 13 µg/m³ in the hour 14:00–15:00, up from 10.",
    ]
    payload = json.loads(alert.encode_payload())
    assert alert.topic == "hazecut/puli/alerts"
    assert payload["id"] == "puli-unhealthy-20260105T0600Z"
    assert (payload["time"], payload["before"], payload["after"]) == (
        "2026-01-05T06:00:00Z",
        10,
        81,
    )


def test_slow_increase_alerts_once_at_the_threshold():
    scenario = Scenario()
    scenario.close_hours(*range(20, 55))
    assert [(alert.kind, alert.facts["after"]) for alert in scenario.alerts] == [("unhealthy", 36)]


def test_cell_counts_only_with_several_sensors_but_the_mean_always_does():
    scenario = Scenario()
    scenario.close_hours(make_plume(200), support=1)
    assert not scenario.alerts
    scenario.close_hours(40, support=0)
    assert scenario.kinds == ["unhealthy"]


def test_oscillation_at_the_threshold_is_one_exceedance():
    scenario = Scenario()
    scenario.close_hours(*[37, 33, 31, 38, 20, 40] * 10)
    assert scenario.kinds == ["unhealthy"]


def test_exceedance_raises_worse_and_cleared():
    scenario = Scenario()
    scenario.close_hours(10, 40, 60, 90, 120, 70, 100, 200, 50, 20, 15, 15, 15)
    assert scenario.kinds == ["unhealthy", "worse", "worse", "cleared"]
    assert [alert.facts["after"] for alert in scenario.alerts[:3]] == [40, 90, 200]
    assert scenario.alerts[-1].time == NOON + 9 * HOUR
    assert "peaked at 200 µg/m³" in scenario.alerts[-1].lines[-1]


def test_peak_older_than_a_day_does_not_suppress_worse():
    scenario = Scenario()
    scenario.close_hours(200, *[45] * 30, 150)
    assert scenario.kinds == ["unhealthy", "worse"]


def test_local_exceedance_that_spreads_raises_worse():
    scenario = Scenario()
    scenario.close_hours(make_plume(50), make_plume(55, background=30), 55, 56, make_plume(50), 55)
    assert scenario.kinds == ["unhealthy", "worse"]
    assert scenario.alerts[1].facts["where"] == "across the area"


def test_level_just_below_unhealthy_clears_after_12_hours():
    scenario = Scenario()
    scenario.close_hours(40, *[30] * 11)
    assert scenario.kinds == ["unhealthy"]
    scenario.close_hours(30, 40)
    assert scenario.kinds == ["unhealthy", "cleared", "unhealthy"]


def test_thresholds_are_configurable():
    settings = AlertSettings(unhealthy=15, clear=14, clear_hours=1)
    scenario = Scenario(site=msgspec.structs.replace(SITE, alerts=settings))
    scenario.close_hours(15, 14, 13)
    assert [(a.kind, a.time - NOON) for a in scenario.alerts] == [
        ("unhealthy", 0),
        ("cleared", 7200),
    ]


def test_gap_gives_no_all_clear_and_does_not_count_towards_one():
    scenario = Scenario()
    scenario.close_hours(60, *[None] * 30, 10, None, 10, None, 10, None, 60)
    assert scenario.kinds == ["unhealthy"]
    scenario.close_hours(10, 10, 10)
    assert scenario.kinds == ["unhealthy", "cleared"]


def test_loss_of_support_delays_the_all_clear_by_a_day():
    scenario = Scenario()
    scenario.close_hours(make_plume(90))
    support = np.full((10, 10), 3)
    support[NORTH_EAST] = 1
    scenario.close_hours(*[make_plume(90)] * 30, support=support)
    assert scenario.kinds == ["unhealthy"]
    scenario = Scenario()
    scenario.close_hours(make_plume(90))
    support[NORTH_EAST] = 0
    scenario.close_hours(*[10] * 23, support=support)
    assert scenario.kinds == ["unhealthy"]
    scenario.close_hours(10, 10, support=support)
    assert scenario.alerts[-1].lines[-1] == "No sensor now covers the spot in the north-east."


def test_backlog_raises_no_old_alerts():
    scenario = Scenario()
    start = NOON - 30 * DAY
    fields = ([10] * 6 + [150] * 6 + [10] * 12) * 30
    starts = [start + day * DAY + 6 * HOUR for day in range(30)]
    boundaries = [Boundary(time, time + 2 * HOUR, "rise", 9, 10, 150) for time in starts]
    scenario.process_analysis(make_analysis(start, fields, boundaries=boundaries))
    scenario.process_analysis(make_analysis(NOON - 8 * HOUR, [150] * 4))
    assert not scenario.alerts
    scenario.close_hours(150)
    assert scenario.kinds == ["unhealthy"]


def test_only_the_ongoing_exceedance_is_raised_after_downtime():
    scenario = Scenario()
    scenario.close_hours(10)
    scenario.now += 12 * HOUR
    scenario.restart_engine()
    scenario.process_analysis(
        make_analysis(NOON + HOUR, [90, 200, 10, 10, 10, 10, 10, 10, 50, 50, 55, 52])
    )
    assert [(alert.kind, alert.time) for alert in scenario.alerts] == [
        ("unhealthy", NOON + 9 * HOUR)
    ]


def test_unhealthy_is_raised_again_after_a_long_gap():
    scenario = Scenario()
    scenario.close_hours(60, *[None] * 20, 60, *[None] * 30, 60)
    assert [alert.time - NOON for alert in scenario.alerts] == [0, 52 * HOUR]


def test_clock_that_once_ran_ahead_does_not_mute_alerts():
    scenario = Scenario(start=NOON + 365 * DAY)
    scenario.close_hours(60)
    scenario.now = NOON
    scenario.restart_engine()
    scenario.close_hours(10, 60)
    assert scenario.alerts[-1].time == NOON + HOUR


def test_clock_behind_at_boot_keeps_the_state():
    scenario = Scenario()
    scenario.close_hours(60)
    scenario.now -= 3 * DAY
    scenario.restart_engine()
    scenario.process_analysis(make_analysis(NOON, [60]))
    scenario.now += 3 * DAY
    scenario.close_hours(60)
    assert scenario.kinds == ["unhealthy"]


def test_revision_of_the_newest_hour_can_alert_but_never_twice():
    scenario = Scenario()
    scenario.close_hours(30)
    for revised in (40, 10, 400):
        scenario.close_last_hour(revised)
    assert scenario.kinds == ["unhealthy"]


@given(st.lists(st.sampled_from([None, 5, 25, 33, 40, 90, 250]), max_size=24), st.randoms())
def test_restarts_and_replays_change_nothing(fields, random):
    reference, restarted = Scenario(), Scenario()
    reference.close_hours(*fields)
    for count, field in enumerate(fields, 1):
        restarted.close_hours(field)
        if random.random() < 0.5:
            restarted.restart_engine()
        if random.random() < 0.5:
            restarted.process_analysis(make_analysis(NOON, fields[:count]))
    assert restarted.alerts == reference.alerts
    kinds = [kind for kind in reference.kinds if kind != "worse"]
    assert kinds == (["unhealthy", "cleared"] * len(kinds))[: len(kinds)]


RISE = Boundary(NOON, NOON + 2 * HOUR, "rise", 4.56789, 8.0, 20.0)


def test_boundary_has_its_own_topic_and_kind():
    scenario = Scenario()
    scenario.close_hours(20)
    scenario.close_hours(make_plume(30, background=20), boundaries=[RISE])
    (alert,) = scenario.alerts
    expected = {
        "id": "puli-boundary-20260105T0400Z",
        "time": "2026-01-05T04:00:00Z",
        "detected_at": "2026-01-05T06:00:00Z",
        "kind": "rise",
        "score": 4.568,
        "before": 8,
        "after": 20,
        "where": "in the north-east",
    }
    assert alert.topic == "hazecut/puli/boundaries"
    assert json.loads(alert.encode_payload()).items() >= expected.items()


@pytest.mark.parametrize(("age", "announced"), [(-1, 0), (0, 1), (3 * HOUR, 1), (3 * HOUR + 1, 0)])
def test_boundary_is_raised_only_within_three_hours(age, announced):
    scenario = Scenario(start=RISE.detected_at + age)
    scenario.process_analysis(make_analysis(NOON, [20, 20], boundaries=[RISE]))
    assert len(scenario.alerts) == announced
    recent = replace(RISE, time=NOON + 2 * HOUR, detected_at=scenario.now)
    scenario.process_analysis(make_analysis(NOON, [20, 20], boundaries=[recent]))
    assert scenario.kinds == ["boundary"] * (announced + 1)


def test_boundary_that_a_revision_moves_is_not_announced_again():
    site = msgspec.structs.replace(SITE, analysis=AnalysisSettings(min_episode_hours=3))
    scenario = Scenario(site=site, start=NOON + 5 * HOUR)
    for hours in (0, 0, -1, 2, 3):
        moved = replace(RISE, time=NOON + hours * HOUR, detected_at=scenario.now)
        scenario.process_analysis(make_analysis(NOON, [20] * 5, boundaries=[moved]))
        scenario.restart_engine()
    assert [alert.time for alert in scenario.alerts] == [NOON, NOON + 3 * HOUR]


def make_episode_type(number, name, field):
    field = np.broadcast_to(field, (10, 10)).astype(float)
    return EpisodeType(number, name, "", 9, 90, field.mean(), field, field, 0.1, (), ())


@pytest.mark.parametrize(
    ("field", "fact", "line"),
    [
        (make_plume(85), "field fires", "This episode is like type 2: field fires."),
        (
            make_plume(85)[::-1],
            "unusual",
            "This episode is unusual: it is like none of the known types.",
        ),
    ],
)
def test_episode_type_is_matched_on_the_new_episode_only(field, fact, line):
    scenario = Scenario()
    scenario.types = [
        make_episode_type(1, "clean", 10),
        make_episode_type(2, "field fires", make_plume(80)),
    ]
    scenario.close_hours(*[10] * 12, field)
    assert (scenario.alerts[0].facts["type"], scenario.alerts[0].lines[-1]) == (fact, line)
