"""Decoding and timestamping of hazecut's own format."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_core.model import wire
from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.model.time import DAY
from hazecut_stream.clock import HubClock
from hazecut_stream.decoders.detection import DeviceDecoder
from hazecut_stream.decoders.keys import list_payload_keys
from hazecut_stream.decoders.rows import ROW_SCHEMA
from hazecut_stream.ingest.nodes import Node, PendingMessage
from hazecut_stream.ingest.timestamps import Timestamper

NOW = 1_767_614_400  # 2026-01-05T12:00:00Z


def decode_payload(payload, now):
    return DeviceDecoder().decode_payload(payload, now)


def receive_payload(payload, is_retained=False):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    message = PendingMessage(Node("town", "roof"), None, decode_payload(payload, NOW), NOW)
    Timestamper(HubClock(lambda: NOW, 60)).assign_times(message, is_retained)
    return message


def decode_and_stamp(payload, is_retained=False):
    return receive_payload(payload, is_retained).decoded


def get_stored_rows(decoded):
    rows = [dict(zip(ROW_SCHEMA, row, strict=True)) for row in decoded.rows]
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (NOW - 60, NOW - 60),
        (NOW + 300, NOW + 300),
        ("2026-01-05T19:00:00+08:00", NOW - 3600),
        ("2026-01-05 11:00:00z", NOW - 3600),
        ("2026-01-05T20:00:00", NOW),
        (None, NOW),
    ],
)
def test_time_formats_are_parsed(time, expected):
    assert get_stored_rows(decode_and_stamp({"time": time, "pm25": 1})) == [
        {"time": expected, "pm25": 1}
    ]


@pytest.mark.parametrize(
    "time",
    ["2080-01-06T00:00:00Z", NOW * 1000, "2000-01-01T00:00:00Z", "1970-01-01T00:00:05", NOW + 301],
)
def test_an_implausible_time_is_held(time):
    message = receive_payload({"time": time, "pm25": 1})
    assert (message.decoded.rows, len(message.held)) == ([], 1)


@pytest.mark.parametrize("time", [0, "1970-01-01T00:00:05Z", "noon", True, []])
def test_invalid_time_is_rejected(time):
    decoded = decode_and_stamp({"time": time, "pm25": 1})
    assert (decoded.rows, len(decoded.problems)) == ([], 1)


@pytest.mark.parametrize(
    "marker", [-1, "n/a", True, float("nan"), float("inf"), 65535, 10**400, {}]
)
def test_error_marker_affects_no_other_reading(marker):
    decoded = decode_and_stamp(
        [{"time": NOW - i, "pm25": value} for i, value in enumerate([20, marker, 20])]
    )
    assert [row["pm25"] for row in get_stored_rows(decoded)] == [20, 20]
    assert decoded.problems == ("pm25 is out of range or not a number",)


@pytest.mark.parametrize(("value", "is_stored"), [(9999, False), (9999.9, False), (9998, True)])
def test_9999_is_an_error_marker(value, is_stored):
    assert bool(decode_and_stamp({"pm25": value}).rows) == is_stored


def test_keys_are_listed_printable_with_particulates_first():
    payload = b'{"Time": 1, "a\\u001b\\ud800": 2, "PMS5003": {"PM1": 3, "PM2.5": 4}}'
    assert list_payload_keys(payload) == ["PMS5003.PM2.5", "Time", "a", "PMS5003.PM1"]


def test_invalid_quantity_affects_no_other_quantity():
    decoded = decode_and_stamp(
        {"pm25": 20, "humidity": -1, "temperature": -1001, "v": 3.7, "name": "x"}
    )
    assert get_stored_rows(decoded) == [{"time": NOW, "pm25": 20}]
    assert len(decoded.problems) == 2


def test_ambiguous_untimed_readings_are_not_stamped():
    assert (
        get_stored_rows(decode_and_stamp([{"pm25": 1}, {"pm25": 2}, {"time": NOW, "pm25": 3}]))[0][
            "pm25"
        ]
        == 3
    )
    assert len(receive_payload([{"pm25": 1}, {"pm25": 2}]).held) == 2
    assert decode_and_stamp({"pm25": 1}, is_retained=True).rows == []
    spooled = decode_and_stamp({"v": 1, "spool": "s", "seq": 1, "untrusted_time": NOW, "pm25": 1})
    assert (len(spooled.rows), len(spooled.undated)) == (0, 1)


@pytest.mark.parametrize("reading", [{"v": 1, "time": NOW + 301}, {"v": 99, "time": NOW}])
def test_retryable_reading_is_not_refused_permanently(reading):
    decoded = decode_and_stamp({"spool": "s", "seq": 1, "pm25": 1, **reading})
    assert (decoded.rows, decoded.refused, len(decoded.problems)) == ([], (), 1)


@pytest.mark.parametrize(
    ("payload", "problem"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"12.5", "not a JSON object"),
        (b'{"dust": 3}', "no known quantity"),
        (b" " * (wire.MAX_PAYLOAD_BYTES + 1), "over 512 KiB"),
        (b"[" + b"{}," * wire.MAX_BATCH_READINGS + b"{}]", "over 1000 readings"),
    ],
    ids=range(7),
)
def test_invalid_payload_reports_its_reason(payload, problem):
    (reported_problem,) = decode_and_stamp(payload).problems
    assert problem in reported_problem


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=3
)


@given(st.lists(st.dictionaries(st.sampled_from(list(ROW_SCHEMA)[:8]), json_values), max_size=4))
def test_decoded_values_are_within_range(other_items):
    rows = get_stored_rows(decode_and_stamp([*other_items, {"time": NOW, "co": 7}]))
    assert {"time": NOW, "co": 7} in rows
    for row in rows:
        assert wire.EARLIEST_TIME <= row["time"] <= NOW + wire.MAX_AHEAD_SECONDS
        for name in row.keys() & QUANTITIES.keys():
            assert QUANTITIES[name].minimum <= row[name] <= QUANTITIES[name].maximum


@given(
    st.sampled_from([NOW, wire.EARLIEST_TIME]),
    st.sampled_from([-20 * 365 * DAY, -DAY, -1, 0, 299, 300, 301]),
    st.sampled_from([None, 1, 2]),
    st.sampled_from([{}, {"pm25": 0}, {"pm25": 9999}, {"pm25_cf1": 5}, {"co": 5}]),
)
def test_single_reading_decodes_like_a_list_of_one(now, offset, version, values):
    reading = {"v": version, "spool": "s", "seq": 1, "time": now + offset, **values}
    single, listed = (json.dumps(document).encode() for document in (reading, [reading]))
    assert decode_payload(single, now) == decode_payload(listed, now)
