"""Detection and decoding of other makers' payloads."""

import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecut_core.errors import HazecutError
from hazecut_core.model.devices import Entity
from hazecut_core.model.lasers import compare_channels, select_channels
from hazecut_core.model.quantities import QUANTITIES
from hazecut_stream.decoders.detection import DeviceDecoder
from hazecut_stream.decoders.keys import list_payload_keys
from hazecut_stream.decoders.mapping import iterate_leaves, parse_mapping
from hazecut_stream.decoders.rows import FIRST_QUANTITY, TIME
from hazecut_stream.decoders.spellings import identify_quantity
from tests.support.device_payloads import (
    build_failures,
    build_samples,
    build_things_stack_uplink,
    encode_json,
)

NOW = 1_767_614_400
SAMPLES, FAILURES = build_samples(NOW - 30), build_failures(NOW - 30)


def get_values(decoded):
    return [
        {
            name: value
            for name, value in zip(QUANTITIES, row[FIRST_QUANTITY:], strict=True)
            if value is not None
        }
        for row in (*decoded.rows, *decoded.untimed)
    ]


@pytest.mark.parametrize("family", SAMPLES)
def test_sample_gives_its_raw_values_and_time(family):
    topic, payload, expected, is_timed = SAMPLES[family]
    decoded = DeviceDecoder().decode_payload(payload, NOW, topic=topic)
    assert (get_values(decoded), decoded.problems) == ([expected], ())
    assert [row[TIME] for row in decoded.rows] == [NOW - 30] * is_timed


@pytest.mark.parametrize("name", FAILURES)
def test_failure_gives_no_false_value(name):
    payload, expected = FAILURES[name]
    assert get_values(DeviceDecoder().decode_payload(payload, NOW)) == [expected] * bool(expected)


def test_spellings():
    expected = dict.fromkeys(("pm2_5", "PM2.5", "pm_2_5", "pm2p5", "PM25", "pm2_5_atm"), "pm25")
    expected |= {"particulate_matter__2_5_m_concentration": "pm25", "pm_2_5_std": "pm25_cf1"}
    expected |= {"pm1_0": "pm1", "PM1.0": "pm1", "pm10_0": "pm10", "pm_10": "pm10"}
    expected |= dict.fromkeys(("pm2.5_aqi", "pm25_avg_24h", "cpu_temperature", "pm100", "P2"))
    assert {key: identify_quantity(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "entity", "payload", "expected"),
    [
        ("smoke", None, b"5", []),
        ("smoke", Entity("pm25", "μg/m³"), b"5", [{"pm25": 5}]),
        ("smoke_std", Entity("pm25", "µg/m³"), b"5", [{"pm25_cf1": 5}]),
        ("smoke_24h", Entity("pm25", "µg/m³"), b"5", []),
        ("pm2_5", Entity("aqi", ""), b"5", []),
        ("pm2_5", None, b"nan", []),
        ("pm2_5", None, b"None", []),
        ("outside", Entity("temperature", "°F"), b"50", [{"temperature": 10}]),
        ("chip", Entity("temperature", "°C", is_diagnostic=True), b"50", []),
    ],
)
def test_bare_number_needs_a_named_quantity(name, entity, payload, expected):
    topic = f"patio/sensor/{name}/state"
    assert (
        get_values(DeviceDecoder().decode_payload(payload, NOW, False, topic, entity)) == expected
    )


def test_mapping_overrides_detection():
    rules = ("pm25=air.PM2.5 fine:mg/m3", "temperature=t.1:F", "humidity=", "time=at:ms")
    decoder = DeviceDecoder(parse_mapping(rules))
    document = {"pm25": 1, "humidity": 5, "pm10": 30, "t": [0, "50"], "at": (NOW - 5) * 1000}
    decoded = decoder.decode_payload(encode_json(document | {"air": {"PM2.5 fine": 0.02}}), NOW)
    assert get_values(decoded) == [{"pm25": 20, "pm10": 30, "temperature": 10}]
    assert decoded.rows[0][TIME] == NOW - 5
    for invalid in ("pm25", "dust=a", "pm25=a:F", "time=a:h"):
        with pytest.raises(HazecutError, match=invalid):
            parse_mapping((invalid,))


def test_rain_total_becomes_the_rain_of_each_period():
    decoder, precipitation = DeviceDecoder(), []
    # A first total, rain, none, the midnight reset, and a day's outage.
    for seconds, inches in ((0, 0.5), (60, 0.6), (120, 0.6), (180, 0.1), (90_000, 2), (90_060, 3)):
        payload = f"dateutc=now&tempf=50&rainin=9&dailyrainin={inches}".encode()
        (values,) = get_values(decoder.decode_payload(payload, NOW + seconds))
        precipitation.append(values.get("precipitation"))
    assert precipitation == [None, 2.54, 0, 2.54, None, 25.4]


def test_a_second_lorawan_device_is_not_merged():
    decoder = DeviceDecoder()
    first, second = (
        decoder.decode_payload(encode_json(build_things_stack_uplink({"pm25": 5}, NOW, name)), NOW)
        for name in ("gym", "pool")
    )
    assert (len(first.rows), second.rows) == (1, [])
    assert "second device, pool" in second.problems[0]


def test_listed_keys_hold_no_password():
    keys = list_payload_keys(SAMPLES["wunderground"].payload)
    assert "tempf" in keys
    assert "secret" not in "".join(keys)


def test_one_pair_of_lasers_is_compared_like_a_file():
    values = [None, 0, 0.2, 0.3, 5, 5.2, 10, 21, 34, 35, 80, 999, 1000, 1999, 2000, 5000]
    pairs = [(a, b) for a in values for b in values]
    table = pl.DataFrame(pairs, {"a": float, "b": float}, orient="row")
    expected = table.select(compare_channels(pl.col("a"), pl.col("b"))).to_series().to_list()
    assert [select_channels(a, b) for a, b in pairs] == expected


def assert_decodes_safely(payload):
    for rules in ((), ("pm25=PM2.5:mg/m3", "time=time:ms", "precipitation_total=pm25:in")):
        decoder = DeviceDecoder(parse_mapping(rules))
        decoded = decoder.decode_payload(payload, NOW, topic="a/pm25")
        for values in get_values(decoded):
            for name, value in values.items():
                assert QUANTITIES[name].minimum <= value <= QUANTITIES[name].maximum
        assert all(0 < row[TIME] <= NOW + 300 for row in decoded.rows)
        "".join([*decoded.problems, *list_payload_keys(payload)]).encode()


def test_any_value_at_any_key_is_decoded_safely():
    values = [None, True, "", "x", "\ud800", "inf", -1, 1e308, 10**400, float("nan"), [], [1], {}]
    for sample in SAMPLES.values():
        if not sample.payload.startswith(b"{"):
            continue
        document = json.loads(sample.payload)
        containers = [document, *(item for item in document.values() if isinstance(item, dict))]
        containers += document.get("sensordatavalues", [])
        assert list(iterate_leaves(document))
        for container in containers:
            for key, original in container.items():
                for value in values:
                    container[key] = value
                    assert_decodes_safely(encode_json(document))
                container[key] = original


@settings(max_examples=500)
@given(
    st.sampled_from(
        [item[-2] for item in FAILURES.values()] + [s.payload for s in SAMPLES.values()]
    ),
    st.integers(0, 400),
    st.integers(0, 8),
    st.binary(max_size=6) | st.text('{}[]",:=&%e-.019', max_size=6).map(str.encode),
)
def test_corrupted_payload_is_decoded_safely(payload, offset, length, replacement):
    offset %= len(payload)
    assert_decodes_safely(payload[:offset] + replacement + payload[offset + length :])
