"""Typed reads and writes of the health tables, on both backends."""

from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.queries.heartbeat import (
    Heartbeat,
    delete_health_after,
    read_heartbeat,
    write_heartbeats,
)
from hazecut_core.storage.queries.node_records import (
    NodeRecord,
    delete_node_record,
    read_node_records,
    write_node_records,
    write_rejections,
)
from hazecut_core.storage.tables import HUB_HEALTH, NODE_HEALTH, REJECTION

NOW = 1_767_225_600 + 1234.5


def test_records_have_every_field_of_their_tables():
    assert set(Heartbeat._fields) == set(HUB_HEALTH.fields)
    assert set(NodeRecord._fields) == {*NODE_HEALTH.tags, *NODE_HEALTH.fields}


def test_heartbeat_round_trips_for_each_site(store):
    assert read_heartbeat(store, "town") is None
    heartbeats = {"town": Heartbeat(NOW, "a", stored=3), "village": Heartbeat(NOW, problem="full")}
    write_heartbeats(store, heartbeats)
    assert {site: read_heartbeat(store, site) for site in heartbeats} == heartbeats


def test_health_dated_ahead_is_ignored_and_deleted(store):
    for time in (NOW, NOW + DAY):
        write_heartbeats(store, {"town": Heartbeat(time)})
        write_node_records(store, "town", [NodeRecord("a", updated=time)], time)
    assert read_heartbeat(store, "town").updated == NOW + DAY
    assert read_heartbeat(store, "town", NOW).updated == NOW
    delete_health_after(store, "town", NOW)
    assert read_heartbeat(store, "town").updated == NOW
    assert read_node_records(store, "town")["a"].updated == NOW


def test_node_records_of_latest_hour_round_trip(store):
    write_node_records(store, "town", [], NOW)
    assert read_node_records(store, "town") == {}
    write_node_records(store, "town", [NodeRecord("old", backlog=1)], NOW - HOUR)
    records = {"a": NodeRecord("a", backlog=2, summary="ok"), "b": NodeRecord("b", online=0.0)}
    write_node_records(store, "town", records.values(), NOW)
    assert read_node_records(store, "town") == records
    delete_node_record(store, "town", "a", NOW)
    assert read_node_records(store, "town") == {"b": records["b"]}


def test_rejections_are_stored_at_their_time(store):
    write_rejections(store, "town", [("a", "not JSON", 2)], NOW)
    assert store.read(REJECTION, "town").drop("time").rows() == [("a", "not JSON", 2)]
    assert store.get_last_time(REJECTION, "town") == NOW
