"""The rules recover from a hub clock that steps ahead and back."""

import pytest

from hazecut_core.model.time import DAY, HOUR
from tests.stream.alerts.scenarios import (
    LOCATIONS,
    NODES,
    Scenario,
    make_analysis,
    make_readings,
    make_recipient,
)

each_step = pytest.mark.parametrize("step", [2 * HOUR, 2 * DAY, 400 * DAY])


def simulate_clock_step(scenario, step):
    """Make every call that the processor would, with readings that are stamped on arrival."""
    true_time, engine = scenario.now, scenario.engine
    for second in range(7):
        scenario.now = true_time + step + second
        rows = make_readings(scenario.now, dict.fromkeys(NODES, 10))
        scenario.record_result(
            engine.process_node_check(
                scenario.last_reading_times, dict.fromkeys(NODES, 60), scenario.now
            )
        )
        scenario.record_result(engine.process_readings(LOCATIONS, rows, scenario.now))
        scenario.process_analysis(make_analysis(true_time // HOUR * HOUR, [10]))
    scenario.now = true_time


@each_step
@pytest.mark.parametrize("has_restart", [False, True])
def test_air_at_130_raises_its_alerts_afterwards(step, has_restart):
    scenario = Scenario()
    scenario.close_hours(10)
    simulate_clock_step(scenario, step)
    if has_restart:
        scenario.restart_engine()
    scenario.run_minutes(10)
    scenario.run_minutes(50, dict.fromkeys(NODES, 130))
    scenario.close_last_hour(110)
    assert scenario.kinds == ["early", "unhealthy"]


@each_step
def test_open_exceedance_survives(step):
    scenario = Scenario()
    scenario.close_hours(60)
    simulate_clock_step(scenario, step)
    scenario.close_hours(60, 10, 10)
    assert scenario.kinds == ["unhealthy", "cleared"]


@each_step
def test_dark_is_not_delayed(step):
    scenario = Scenario()
    scenario.run_minutes(5)
    simulate_clock_step(scenario, step)
    scenario.run_minutes(22, silent=NODES)
    assert scenario.kinds == ["dark"]


@each_step
def test_each_day_gets_one_complete_digest(step):
    scenario = Scenario(make_recipient(kinds=(), digest="13:00"))
    scenario.close_hours(10, 60)
    simulate_clock_step(scenario, step)
    scenario.close_hours(*[60] * 47)
    assert [message.id[-10:] for message in scenario.messages] == [
        f"2026-01-0{n}" for n in (5, 6, 7)
    ]
    assert "14:01 the air is unhealthy" in scenario.messages[1].body


def test_cooldowns_from_a_clock_that_stayed_ahead_do_not_apply():
    scenario = Scenario()
    true_time = scenario.now
    for start in (true_time + 2 * DAY, true_time):
        scenario.now = start
        scenario.run_minutes(20, {"n40": 400})
        scenario.run_minutes(6, dict.fromkeys(NODES, 130))
    assert scenario.kinds == ["local", "early"] * 2


def test_clock_problem_is_sent_to_the_operator_once():
    scenario = Scenario(make_recipient(), make_recipient("operator", kinds=("dark",)))
    scenario.close_hours(60)
    scenario.now -= 2 * HOUR
    for problem in ("", "readings are held: 1", "readings are held: 2"):
        scenario.now += 60
        scenario.record_result(scenario.engine.process_clock_check(problem, scenario.now))
        scenario.restart_engine()
    assert [(message.recipient, message.kind) for message in scenario.messages] == [
        ("residents", "unhealthy"),
        ("operator", "clock"),
    ]
    assert scenario.messages[1].body.startswith("Readings are held: 1.\n")
