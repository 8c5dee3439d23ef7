"""A node reads `ok` only while it delivers usable PM2.5."""

import csv
import io
import time

import pytest

from hazecut_broker.accounts import Account, write_accounts
from hazecut_core.model.time import DAY, HOUR, format_iso, truncate_to_hour
from hazecut_core.storage.queries.node_health import list_node_health
from hazecut_core.storage.tables import READING
from hazecut_stream.ingest import registry
from hazecut_stream.ingest.intervals import IntervalEstimator
from tests.support.hub import ManualClock, run_processor, wait_until_settled
from tests.support.servers import wait_until

NOW = 1_767_614_400 + 1800


def get_health(settings, store, now):
    return {node.name: node for node in list_node_health(store, settings.sites[0], {}, now)}


def test_faulty_devices_are_named_with_the_cause_also_after_a_restart(settings, store, device):
    clock = ManualClock(NOW)
    with run_processor(settings, store, clock):
        device.publish_payload("n00", {"PM2.5 avg": 12, "temperature": 20})
        device.publish_payload("n01", {"dust": 12})
        device.publish_payload("n02", {"pm25": 9999})
        device.publish_payload("n06", {"pm25": None, "humidity": 50})
        device.publish_payload("n03", {"pm25": 12})
        device.request_confirmation("n03", version="1", interval=1e9)
        for payload in ({"humidity": 50}, {"pm25": 12}, {"temperature": 20}):
            device.publish_payload("n04", payload)
        device.request_confirmation("n04")
    before = get_health(settings, store, NOW)
    with run_processor(settings, store, clock):
        device.request_confirmation("n04")
    expected = {"n00": "PM2.5 avg, temperature", "n01": "dust", "n02": "9999", "n03": "interval"}
    expected["n06"] = "no usable pm25"
    for health in (before, get_health(settings, store, NOW)):
        for name, cause in expected.items():
            assert (health[name].state, cause in health[name].note) == ("faulty", True)
        assert (health["n04"].state, health["n05"].state) == ("ok", "never heard")
    later = get_health(settings, store, NOW + HOUR)
    assert {later[name].state for name in (*expected, "n04")} == {"silent"}


def test_an_outage_is_not_taken_for_the_interval(settings, store, device):
    minutes = {"n00": [-200, -199, -198, 0], "n01": [-180, -120, -60, 0]}
    with run_processor(settings, store, ManualClock(NOW)):
        for node, offsets in minutes.items():
            for offset in offsets:
                device.publish_payload(node, {"time": NOW + 60 * offset, "pm25": 3})
            device.request_confirmation(node)
    health = get_health(settings, store, NOW + 16 * 60)
    assert (health["n00"].state, health["n01"].state) == ("silent", "ok")


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([0, 3 * HOUR], 0),
        ([0, HOUR], HOUR),
        ([0, 60, HOUR], 60),
        ([0, 0.1, 0.2, 1800, 1800.1, 1800.2, 3600], 1800),
        ([*range(30), HOUR, 2 * HOUR], 5),
    ],
)
def test_interval_estimate(times, expected):
    estimator = IntervalEstimator()
    for seconds in times:
        estimator.add_message(NOW + seconds)
    assert estimator.estimate_interval(0) == expected


def test_healthy_node_is_ok_while_others_are_silent(settings, store, device, wait_for_health):
    clock = ManualClock(NOW)
    with run_processor(settings, store, clock):
        for hours in (3, 2, 1):
            for index in range(12):
                device.publish_payload(
                    f"n{index:02}", {"time": NOW - hours * HOUR, "pm25": 9 + hours}
                )
        device.publish_payload("n00", {"pm25": 9})
        device.request_confirmation("n00")
        clock.time += HOUR
        device.publish_payload("n00", {"pm25": 8})
        device.request_confirmation("n00")
        wait_until_settled(settings, NOW)
        clock.time += 60
        node = wait_for_health("n00", clock.time, lambda node: node.record.flag)
    assert (node.record.flag, node.state) == ("too few sensors", "ok")


def test_a_node_goes_silent_after_the_hub_was_ahead(settings, store, device, wait_for_health):
    clock = ManualClock(NOW)
    with run_processor(settings, store, clock):
        device.request_confirmation("n00")
        clock.time += 2 * DAY
        device.publish_payload("n00", {"pm25": 9})
        device.request_confirmation("n00")
        clock.time = NOW
        wait_for_health("n00", NOW, lambda node: node.last_reading == NOW)


def test_sensor_with_imported_readings_has_state_imported(settings, hazecut, tmp_path):
    last_time = truncate_to_hour(time.time()) - DAY + 600
    lines = [f"{format_iso(last_time - 600 * step)},n00,{step}" for step in range(12)]
    (tmp_path / "old.csv").write_text("\n".join(["time,sensor,pm25", *lines]))
    hazecut("import", "old.csv")
    table = csv.DictReader(io.StringIO(hazecut("node", "list", "--csv").stdout))
    rows = {row["name"]: (row["state"], row["last_reading"]) for row in table}
    assert (rows["n00"], rows["n01"]) == (("imported", format_iso(last_time)), ("never heard", ""))


def test_full_site_admits_listed_and_enrolled_nodes(settings, store, device, monkeypatch):
    monkeypatch.setattr(registry, "MAX_NODES", 20)
    account = Account("town", "enrolled", "device", "", "")
    write_accounts(settings.hub.data, {("town", "enrolled"): account})
    for names in (["n00"], ["n01", "enrolled"]):
        with run_processor(settings, store, ManualClock(NOW)):
            for index in range(25):
                device.publish_payload(f"fake{index}", {"pm25": 1})
            for name in names:
                device.publish_payload(name, {"pm25": 2})
            wait_until(lambda name=name: len(store.read(READING, "town", tags={"node": name})), 10)
    stored = set(store.read(READING, "town")["node"])
    assert stored == {"n00", "n01", "enrolled", *(f"fake{index}" for index in range(20))}
