import pytest

from hazecut_core.model.time import HOUR
from tests.stream.alerts.scenarios import (
    LOCATIONS,
    NODES,
    NOON,
    Scenario,
    make_plume,
    make_readings,
    make_recipient,
)

NEIGHBORS = ("n03", "n04", "n14")
SMOKE = dict.fromkeys(NEIGHBORS, 90)


def raise_warning(*recipients, calm_minutes=15):
    scenario = Scenario(*recipients)
    scenario.run_minutes(calm_minutes)
    scenario.run_minutes(10, SMOKE)
    return scenario


@pytest.mark.parametrize("every", [1, 2, 5, 10])
def test_neighbors_that_agree_on_a_sharp_rise_warn_once_within_ten_minutes(every):
    scenario = Scenario()
    scenario.run_minutes(20, every=every)
    onset = scenario.now
    scenario.run_minutes(30, SMOKE, every=every)
    (alert,) = scenario.alerts
    assert alert.raised_at - onset <= 600
    assert alert.title == "puli: early warning of a sharp rise in the north-east"
    assert "from 10 to 90 µg/m³" in alert.lines[0]
    assert alert.facts["sensors"] == list(NEIGHBORS)


@pytest.mark.parametrize(
    ("values", "minutes"),
    [
        pytest.param({"n04": 900}, 20, id="one sensor"),
        pytest.param(dict.fromkeys(("n00", "n04", "n42"), 90), 20, id="far apart"),
        pytest.param(SMOKE, 3, id="too short"),
        pytest.param(dict.fromkeys(NODES, 30), 20, id="sharp but healthy"),
    ],
)
def test_isolated_short_or_low_rise_raises_no_warning(values, minutes):
    scenario = Scenario()
    scenario.run_minutes(20)
    scenario.run_minutes(minutes, values)
    scenario.run_minutes(10)
    assert "early" not in scenario.kinds
    scenario.run_minutes(20)
    scenario.run_minutes(5, SMOKE)
    assert scenario.kinds[-1] == "early"


def test_rise_at_most_sensors_is_reported_as_area_wide():
    scenario = Scenario()
    scenario.run_minutes(20)
    scenario.run_minutes(2, SMOKE)
    scenario.run_minutes(2, dict.fromkeys(NODES, 90))
    assert scenario.alerts[0].title == "puli: early warning of a sharp rise across the area"


def test_slow_increase_raises_no_warning():
    scenario = Scenario()
    for minute in range(55):
        scenario.run_minutes(1, dict.fromkeys(NODES, 25 + minute / 2))
    assert not scenario.alerts
    scenario.run_minutes(30)
    scenario.run_minutes(5, SMOKE)
    assert scenario.kinds == ["early"]


def test_flagged_and_unlocated_sensors_are_ignored():
    flagged, unlocated = Scenario(), Scenario(locations=[p for p in LOCATIONS if p.sensor != "n04"])
    flagged.close_hours(10, flags={"n04": "disagrees"})
    for scenario in (flagged, unlocated):
        scenario.run_minutes(15)
        scenario.run_minutes(8, SMOKE)
        assert not scenario.alerts
        scenario.run_minutes(5, SMOKE | dict.fromkeys(("n40", "n41", "n30"), 90))
        assert scenario.kinds == ["early"]
        assert "n04" not in scenario.alerts[0].facts["sensors"]


def test_last_closed_hour_is_the_baseline_without_earlier_samples():
    scenario = Scenario()
    scenario.close_hours(10)
    scenario.run_minutes(6, SMOKE)
    assert scenario.kinds == ["early"]


def test_rise_in_a_backlog_gives_no_warning():
    scenario = Scenario()
    timely = Scenario()
    for minute in range(14):
        time = NOON + 60 * minute
        rows = make_readings(time, dict.fromkeys(NODES, 10 if minute < 6 else 90))
        assert not scenario.engine.process_readings(LOCATIONS, rows, NOON + 1800).alerts
        timely.record_result(timely.engine.process_readings(LOCATIONS, rows, time))
    assert timely.kinds == ["early"]


def test_confirmation_reaches_subscribers_of_early():
    scenario = raise_warning(make_recipient(kinds=("early",)))
    scenario.restart_engine()
    scenario.close_hours(make_plume(70))
    assert [message.kind for message in scenario.messages] == ["early", "unhealthy"]
    assert scenario.alerts[1].facts["confirms"] == scenario.alerts[0].id
    assert "This confirms the early warning of 12:19." in scenario.messages[1].body


def test_cooldown_continues_after_a_withdrawal():
    scenario = raise_warning(make_recipient())
    scenario.run_minutes(36)
    scenario.close_last_hour(make_plume(22))
    scenario.run_minutes(10, SMOKE)
    assert [message.kind for message in scenario.messages] == ["early", "withdrawn"]
    assert scenario.alerts[1].facts["withdraws"] == scenario.alerts[0].id


def test_rise_late_in_an_hour_is_confirmed_by_the_next():
    scenario = raise_warning(calm_minutes=51)
    scenario.close_last_hour(make_plume(22))
    assert scenario.kinds == ["early"]
    scenario.close_hours(make_plume(90))
    assert scenario.alerts[1].facts["confirms"] == scenario.alerts[0].id


def test_rise_that_its_hour_confirmed_in_part_does_not_warn_again():
    scenario = Scenario()
    scenario.run_minutes(50)
    scenario.run_minutes(11, dict.fromkeys(NODES, 200))
    scenario.close_last_hour(42)
    scenario.run_minutes(50, dict.fromkeys(NODES, 200))
    assert scenario.kinds == ["early", "unhealthy"]


def test_gap_withdraws_nothing():
    scenario = raise_warning()
    scenario.close_hours(None, None)
    assert scenario.kinds == ["early"]
    scenario.close_hours(10)
    assert scenario.kinds == ["early", "withdrawn"]


def test_warning_expires_during_downtime():
    scenario = raise_warning()
    scenario.now += 30 * HOUR
    scenario.close_hours(10, 50)
    assert scenario.kinds == ["early", "unhealthy"]
    assert "confirms" not in scenario.alerts[1].facts


def test_warning_in_an_exceedance_needs_the_worse_threshold():
    scenario = Scenario()
    scenario.close_hours(make_plume(60))
    scenario.run_minutes(15)
    scenario.run_minutes(15, SMOKE)
    assert scenario.kinds == ["unhealthy"]
    scenario.run_minutes(5, dict.fromkeys(NEIGHBORS, 300))
    assert scenario.kinds == ["unhealthy", "early"]


def test_withdrawal_precedes_the_all_clear_of_the_same_hour():
    scenario = Scenario()
    scenario.close_hours(40, 10)
    scenario.run_minutes(15)
    scenario.run_minutes(6, dict.fromkeys(NEIGHBORS, 300))
    scenario.run_minutes(39)
    scenario.close_last_hour(10)
    assert scenario.kinds == ["unhealthy", "early", "withdrawn", "cleared"]
