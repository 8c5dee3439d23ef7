"""The kind `local`, and what a single high sensor does to all-clears and withdrawals."""

import json

import pytest

from hazecut_core.model.time import DAY, HOUR
from tests.stream.alerts.scenarios import (
    NOON,
    Scenario,
    make_analysis,
    make_plume,
    make_recipient,
    parse_local_time,
)

SMOKE = {"n04": 400}
LOCAL_HOUR = {"values": SMOKE, "flags": {"n04": "local"}}


def get_open_kinds(scenario):
    return [alert.kind for alert in scenario.engine.get_open_alerts(scenario.now)]


def test_local_is_a_default_kind_worded_as_one_unconfirmed_reading():
    scenario = Scenario(make_recipient())
    scenario.run_minutes(10)
    scenario.run_minutes(20, SMOKE)
    (message,) = scenario.messages
    assert message.title == "puli: one sensor, n04, reads 400 µg/m³ in the north-east (unconfirmed)"
    assert message.body.splitlines() == [
        "One sensor, n04, reads 400 µg/m³ in the north-east, "
        "and has been high since 12:11 on Mon 5 Jan.",
        "Most sensors read about 10. "
        "This reading is unconfirmed: it may be smoke close to the sensor, or a fault.",
        "Everyone should limit activity outdoors. Sensitive people should stay indoors.",
    ]
    payload = json.loads(scenario.alerts[0].encode_payload())
    assert (payload["kind"], payload["sensors"], payload["after"]) == ("local", ["n04"], 400)


def test_local_alert_is_open_across_a_restart_until_the_smoke_ends():
    scenario = Scenario()
    scenario.run_minutes(20, SMOKE)
    scenario.restart_engine()
    scenario.run_minutes(20, SMOKE)
    (open_alert,) = scenario.engine.get_open_alerts(scenario.now)
    assert (open_alert.id, open_alert.sensors) == (scenario.alerts[0].id, ("n04",))
    scenario.run_minutes(15)
    assert get_open_kinds(scenario) == []
    assert scenario.kinds == ["local"]


def test_alerts_of_one_minute_have_distinct_ids():
    scenario = Scenario()
    scenario.run_minutes(20, dict.fromkeys(("n00", "n04", "n42"), 400))
    assert len({alert.id for alert in scenario.alerts}) == len(scenario.alerts) == 3


def test_two_readings_separated_by_an_outage_are_not_sustained():
    scenario = Scenario()
    scenario.run_minutes(10)
    scenario.run_minutes(1, SMOKE)
    scenario.run_minutes(25, silent=["n04"])
    scenario.run_minutes(5, SMOKE)
    assert scenario.kinds == []
    scenario.run_minutes(12, SMOKE)
    assert scenario.kinds == ["local"]


def test_repeated_hour_counts_once():
    scenario = Scenario()
    scenario.close_hours(10, **LOCAL_HOUR)
    scenario.process_analysis(make_analysis(NOON, [10], **LOCAL_HOUR))
    assert scenario.kinds == []
    scenario.restart_engine()
    scenario.close_hours(10, **LOCAL_HOUR)
    assert scenario.kinds == ["local"]


def test_backlog_of_local_smoke_raises_nothing():
    scenario = Scenario()
    scenario.process_analysis(make_analysis(NOON - DAY, [10] * 12, **LOCAL_HOUR))
    assert scenario.kinds == []
    scenario.process_analysis(make_analysis(NOON - 2 * HOUR, [10] * 2, **LOCAL_HOUR))
    assert scenario.kinds == ["local"]


@pytest.mark.parametrize("flag", ["", "local", "too few readings", "cannot correct"])
def test_high_sensor_without_evidence_of_a_fault_blocks_the_all_clear(flag):
    scenario = Scenario()
    scenario.close_hours(make_plume(200))
    scenario.close_hours(*[10] * 14, values={"n04": 40}, flags={"n04": flag})
    assert "cleared" not in scenario.kinds
    assert "unhealthy" in get_open_kinds(scenario)
    scenario.close_hours(10, 10)
    assert scenario.kinds[-1] == "cleared"
    assert get_open_kinds(scenario) == []


def test_reading_after_the_closed_hour_blocks_the_all_clear():
    scenario = Scenario()
    scenario.close_hours(60, 10)
    scenario.run_minutes(57)
    scenario.run_minutes(3, SMOKE)
    scenario.close_last_hour(10)
    assert scenario.kinds == ["unhealthy"]
    scenario.run_minutes(60)
    scenario.close_last_hour(10)
    assert scenario.kinds == ["unhealthy", "cleared"]


@pytest.mark.parametrize(
    ("value", "flag", "expected"),
    [
        (400, "stuck", 'Sensor n04 reads 400 µg/m³, and was set aside as faulty ("stuck").'),
        (0, "zero", 'Sensor n04 reads 0 µg/m³, and was set aside as faulty ("zero").'),
        (None, "", "Sensor n04 last read 400 µg/m³, and has stopped reporting."),
    ],
)
def test_all_clear_names_a_sensor_that_it_disregards(value, flag, expected):
    scenario = Scenario()
    scenario.close_hours(make_plume(200), values=SMOKE)
    scenario.restart_engine()
    scenario.close_hours(10, 10, values={"n04": value}, flags={"n04": flag})
    assert (scenario.kinds[-1], scenario.alerts[-1].lines[-1]) == ("cleared", expected)


def test_warning_is_not_withdrawn_while_one_of_its_sensors_is_high():
    scenario = Scenario()
    scenario.run_minutes(15)
    scenario.run_minutes(6, dict.fromkeys(("n03", "n04", "n14"), 400))
    scenario.run_minutes(40, SMOKE)
    scenario.process_analysis(make_analysis(NOON, [10], **LOCAL_HOUR))
    assert scenario.kinds == ["early", "local"]
    scenario.run_minutes(60)
    scenario.close_last_hour(10)
    assert scenario.kinds == ["early", "local", "withdrawn"]


@pytest.mark.parametrize(("last_hours", "expected"), [(LOCAL_HOUR, ["local"]), ({}, [])])
def test_after_quiet_hours_a_local_alert_is_sent_only_if_it_lasts(last_hours, expected):
    scenario = Scenario(
        make_recipient(quiet_hours="22:00-07:00"), start=parse_local_time("2026-01-05 23:00")
    )
    scenario.close_hours(*[10] * 4, **LOCAL_HOUR)
    assert (scenario.kinds, scenario.messages) == (["local"], [])
    scenario.close_hours(*[10] * 4, **last_hours)
    assert [message.kind for message in scenario.messages] == expected


def test_held_all_clear_waits_while_a_sensor_reads_unhealthy():
    scenario = Scenario(
        make_recipient(quiet_hours="22:00-07:00"), start=parse_local_time("2026-01-05 20:00")
    )
    scenario.close_hours(60, *[10] * 7)
    scenario.close_hours(*[10] * 4, **LOCAL_HOUR)
    assert [message.kind for message in scenario.messages] == ["unhealthy", "local"]
    scenario.close_hours(10)
    assert scenario.messages[-1].kind == "cleared"


def test_digest_reports_local_smoke():
    scenario = Scenario(make_recipient(kinds=(), digest="16:00"))
    scenario.close_hours(*[10] * 4, **LOCAL_HOUR)
    (digest,) = scenario.messages
    assert digest.title == "puli: daily digest, no unhealthy hour; unconfirmed local smoke"
    assert digest.body.splitlines()[-2:] == [
        "14:01 one sensor, n04, reads 400 µg/m³ in the north-east (unconfirmed)",
        "Now far above the other sensors (unconfirmed): n04.",
    ]
