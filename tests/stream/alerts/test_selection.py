"""Recipients with a selection, a threshold or a language of their own, and lasting smoke."""

import re
from dataclasses import replace as replace_location

import polars as pl
import pytest
from msgspec.structs import replace

from hazecut_core.config.alerts import AlertSettings
from hazecut_core.model.time import HOUR
from hazecut_stream.alerts.engine import RuleEngine
from hazecut_stream.alerts.preview import Preview
from hazecut_stream.alerts.selection import describe_selection_problem
from tests.stream.alerts.scenarios import (
    LOCATIONS,
    NODES,
    NOON,
    SITE,
    Scenario,
    make_plume,
    make_readings,
    make_recipient,
)

PLUME = dict.fromkeys(["n03", "n04", "n13", "n14"], 90)
NAMED = [replace_location(p, name="埔里國小") if p.sensor == "n04" else p for p in LOCATIONS]
SCHOOL = make_recipient("school", sensors=("n04",))
NORTH = make_recipient("north", near=(23.998, 121.001), radius_km=2)
SOUTH = make_recipient("south", sensors=("n40",))


def get_kinds(messages, recipient):
    return [message.kind for message in messages if message.recipient == recipient]


def replay_minutes(recipients, get_values, hours, locations=LOCATIONS, humidity=50.0):
    """Run the preview on readings two minutes apart, which are 10 unless `get_values` says."""
    sensors = [location.sensor for location in locations]
    batches = []
    for minute in range(0, hours * 60, 2):
        values = dict.fromkeys(sensors, 10) | get_values(minute)
        noisy = {s: v + (minute * 7 + i * 3) % 11 / 10 for i, (s, v) in enumerate(values.items())}
        batches.append(make_readings(NOON + 60 * minute, noisy))
    rows = pl.concat(batches).rename({"node": "sensor"}).with_columns(humidity=humidity)
    preview = Preview(SITE, recipients, locations, public_url="https://air.example/")
    return [message for result in preview.run([rows]) for message in result.messages]


def test_each_selection_gets_its_own_warning_and_all_clear():
    tolerant = make_recipient("tolerant", sensors=("n04",), unhealthy=150)
    messages = replay_minutes(
        [SCHOOL, NORTH, SOUTH, tolerant], lambda m: PLUME if 130 <= m < 240 else {}, 7, NAMED
    )
    for name in ("school", "north"):
        assert get_kinds(messages, name) == ["early", "unhealthy", "cleared"]
    assert get_kinds(messages, "south") == get_kinds(messages, "tolerant") == []
    early, unhealthy, cleared = (m for m in messages if m.recipient == "school")
    assert "Seen by 埔里國小." in early.body
    assert "should limit activity outdoors" in unhealthy.body
    assert unhealthy.body.endswith(f"https://air.example/?site=puli#watch/{NOON + 2 * HOUR}")
    assert cleared.title == "puli: the air has cleared at your place"
    assert "fog" not in early.body + unhealthy.body


def test_selection_clears_while_the_site_stays_unhealthy_and_across_restarts():
    scenario = Scenario(SOUTH, make_recipient())
    for field in (50, make_plume(60), make_plume(60)):
        scenario.close_hours(field, values={"n04": 60})
        scenario.restart_engine()
    assert get_kinds(scenario.messages, "south") == ["unhealthy", "cleared"]
    assert get_kinds(scenario.messages, "residents") == scenario.kinds == ["unhealthy"]


def test_silent_selection_gets_no_all_clear():
    scenario = Scenario(SCHOOL)
    scenario.close_hours(50)
    scenario.close_hours(10, 10, 10, values={"n04": None})
    assert get_kinds(scenario.messages, "school") == ["unhealthy"]
    scenario.close_hours(10, 10)
    assert get_kinds(scenario.messages, "school") == ["unhealthy", "cleared"]


def test_own_threshold_applies_to_the_whole_site_and_is_not_published():
    site = replace(SITE, alerts=AlertSettings(clear=27))
    scenario = Scenario(make_recipient("sensitive", unhealthy=20), make_recipient(), site=site)
    scenario.close_hours(25, 16, 16, 14, 14)
    assert [(m.recipient, m.kind) for m in scenario.messages] == [
        ("sensitive", "unhealthy"),
        ("sensitive", "cleared"),
    ]
    assert "under 15 µg/m³" in scenario.messages[1].body
    assert not scenario.alerts


def test_held_alert_and_digest_are_translated_after_a_restart():
    recipient = make_recipient(
        sensors=("埔里國小",), language="zh-TW", quiet_hours="12:30-14:30", digest="14:30"
    )
    scenario = Scenario(recipient, locations=NAMED)
    scenario.close_hours(10, 50)
    assert not scenario.messages
    scenario.restart_engine()
    scenario.run_minutes(30, dict.fromkeys(NODES, 50), every=10)
    assert [message.kind for message in scenario.messages] == ["unhealthy", "digest"]
    for message in scenario.messages:
        assert "埔里國小" in message.body
        assert "語言模型" in message.body
        assert re.findall("[a-z]{2,}", message.title + message.body) == ["puli"]


def test_site_language_applies_to_mqtt_and_open_alerts_carry_translations():
    scenario = Scenario(make_recipient(language="en"), site=replace(SITE, language="zh-TW"))
    scenario.close_hours(50)
    assert "全區空氣不健康" in scenario.alerts[0].encode_payload()
    assert scenario.messages[0].title == "puli: the air is unhealthy across the area"
    assert "不健康" in scenario.engine.get_open_alerts(scenario.now)[0].titles["zh-TW"]


def test_silent_nodes_are_reported_only_to_their_followers():
    followers = [replace(each, kinds=("silent",)) for each in (SCHOOL, SOUTH)]
    scenario = Scenario(*followers)
    scenario.run_minutes(80, silent=["n04"], every=5)
    assert [(m.recipient, m.kind) for m in scenario.messages] == [("school", "silent")]


def test_removed_selection_leaves_no_state():
    scenario = Scenario(SCHOOL)
    scenario.close_hours(50)
    assert b'"scopes":{"' in scenario.engine.save()
    assert b'"scopes":{}' in RuleEngine(SITE, [], scenario.now, scenario.engine.save()).save()


@pytest.mark.parametrize(
    ("locations", "smoke"),
    [
        (LOCATIONS, ["n03", "n04"]),
        (LOCATIONS[:1], ["n00"]),
        (LOCATIONS[:2], ["n00"]),
        ([*LOCATIONS[:3], LOCATIONS[-1]], ["n44"]),
    ],
    ids=["two neighbors", "only sensor", "one of two", "isolated sensor"],
)
@pytest.mark.parametrize(("minutes", "is_alerted"), [(8, False), (50, True)])
def test_lasting_smoke_warns_within_16_minutes(locations, smoke, minutes, is_alerted):
    def get_values(minute):
        return dict.fromkeys(smoke, 200) if 124 <= minute < 124 + minutes else {}

    messages = replay_minutes([make_recipient()], get_values, 3, locations)
    delays = [message.written_at - NOON - 124 * 60 for message in messages]
    assert any(delay <= 16 * 60 for delay in delays) == is_alerted


def test_uncalibrated_alerts_mention_fog_and_a_front_gives_its_direction():
    def get_values(minute):
        return {node: 90 for node in NODES if minute >= 130 + 8 * int(node[2])}

    messages = replay_minutes([make_recipient()], get_values, 3, humidity=97.0)
    assert [message.kind for message in messages] == ["early", "unhealthy"]
    assert all("fog may inflate" in message.body for message in messages)
    assert "It is arriving from the west." in messages[1].body


def test_selection_without_sensors_is_described():
    sites = [(SITE, LOCATIONS)]
    assert describe_selection_problem(NORTH, sites, NOON) == ""
    assert "'n99'" in describe_selection_problem(
        replace(SCHOOL, sensors=("n04", "n99")), sites, NOON
    )
    assert "no sensor within" in describe_selection_problem(
        replace(NORTH, near=(0, 0)), sites, NOON
    )


@pytest.mark.parametrize(
    "options",
    [{"near": (1, 1)}, {"radius_km": 1}, {"near": (1, 1), "radius_km": 1, "sensors": ("a",)}],
)
def test_incomplete_selection_is_rejected(options):
    with pytest.raises(ValueError, match="near"):
        make_recipient(**options)


def test_digest_that_is_due_at_a_start_waits_for_the_hours():
    scenario = Scenario(make_recipient(digest="12:00"))
    scenario.record_result(scenario.engine.process_node_check({}, {}, scenario.now))
    scenario.close_last_hour(10)
    scenario.run_minutes(1)
    assert [m.title for m in scenario.messages] == ["puli: daily digest, no unhealthy hour"]
