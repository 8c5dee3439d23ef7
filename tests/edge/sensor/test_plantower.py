"""The Plantower packet parser, the encoder and sample validation."""

import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecut_edge.sensor.driver import validate_sample
from hazecut_edge.sensor.plantower import MODELS, PacketParser, encode_sample
from tests.edge.sensor.packets import (
    CLEAN,
    FROST,
    SLEEP_REPLY,
    SMOKY,
    ZERO_COUNTS,
    ZEROS,
    pack_words,
)

CAPTURED_NAMES = {
    **{"raw01": "pm1_cf1", "raw25": "pm25_cf1", "raw10": "pm10_cf1", "pm01": "pm1"},
    **{"n1_0": "n1", "n5_0": "n5", "n10_0": "n10", "temp": "temperature", "rhum": "humidity"},
}


def decode_packet(data, model="PMS7003"):
    (sample,) = PacketParser(model).parse_bytes(data)
    return sample.values


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text().splitlines(), skipinitialspace=True))


@pytest.mark.parametrize(
    ("capture", "model"), [("PMSx003", "PMS7003"), ("PMS3003", "PMS3003"), ("PMS5003T", "PMS5003T")]
)
def test_captured_packets_decode_to_published_values(shared_data, capture, model):
    directory = shared_data / "captures"
    packets = {
        r["time"]: r["hex"]
        for r in read_csv_rows(directory / "frames.csv")
        if r["sensor"] == capture
    }
    published = read_csv_rows(directory / f"{capture}.csv")
    assert len(published) == len(packets) == 10
    for row in published:
        decoded = decode_packet(bytes.fromhex(packets[row.pop("time")]), model)
        # The published counts are per cm³.
        assert decoded == pytest.approx(
            {
                CAPTURED_NAMES.get(name, name): float(value) * (100 if name[0] == "n" else 1)
                for name, value in row.items()
            }
        )


def test_both_mass_channels_and_counts_are_decoded():
    assert decode_packet(SMOKY) == {
        **{"pm1_cf1": 41, "pm25_cf1": 60, "pm10_cf1": 72, "pm1": 31, "pm25": 46, "pm10": 57},
        **{"n0_3": 16973, "n0_5": 2000, "n1": 410, "n2_5": 33, "n5": 7, "n10": 1},
    }


def test_truncated_packet_counts_one_error_at_any_split():
    stream = CLEAN + CLEAN[:17] + SMOKY + CLEAN
    for split in range(len(stream) + 1):
        parser = PacketParser("PMS7003")
        samples = parser.parse_bytes(stream[:split]) + parser.parse_bytes(stream[split:])
        assert [sample.values["pm25"] for sample in samples] == [15, 46, 15]
        assert parser.error_count == 1


def test_command_reply_is_neither_sample_nor_error():
    parser = PacketParser("PMS7003")
    assert len(parser.parse_bytes(SLEEP_REPLY + CLEAN + SLEEP_REPLY)) == 1
    assert parser.error_count == 0


def test_truncated_packet_with_matching_checksum_does_not_consume_next():
    truncated = CLEAN[:10]
    # This word lands at the offset of the truncated packet's checksum.
    checksum = sum(truncated + pack_words(*[1] * 12)[:20])
    following = pack_words(*[1] * 8, checksum, 1, 1, 1)
    assert decode_packet(truncated + following)["n1"] == checksum


def test_packet_missing_last_byte_does_not_consume_next():
    ending_in_b = next(p for n in range(256) if (p := pack_words(n, *[0] * 11)).endswith(b"B"))
    assert PacketParser("PMS7003").parse_bytes(ending_in_b[:-1] + SMOKY)[-1].values["pm25"] == 46


CORRUPT_BYTES = st.one_of(
    st.binary(max_size=40),
    st.builds(lambda n: SMOKY[:n], st.integers(0, 31)),
    st.builds(lambda n: CLEAN[n:], st.integers(1, 31)),
    st.builds(lambda n: CLEAN[:n] + CLEAN[n + 1 :], st.integers(0, 30)),
    st.builds(
        lambda n, bits: CLEAN[:n] + bytes([CLEAN[n] ^ bits]) + CLEAN[n + 1 :],
        st.integers(0, 31),
        st.integers(1, 255),
    ),
    st.sampled_from([b"B", b"BM", b"BM\x00\x24", b"BM\x00\x04", SLEEP_REPLY]),
)


@settings(max_examples=300)
@given(st.lists(st.tuples(CORRUPT_BYTES, st.integers(100, 500)), max_size=8), st.randoms())
def test_exactly_the_intact_packets_are_decoded(parts, random):
    stream = b"".join(
        corrupt_bytes + encode_sample({"pm25": pm25}, "PMS7003") for corrupt_bytes, pm25 in parts
    )
    parser, decoded = PacketParser("PMS7003"), []
    while stream:
        size = random.randint(1, 50)
        decoded += [sample.values["pm25"] for sample in parser.parse_bytes(stream[:size])]
        stream = stream[size:]
    # An adjacent byte can complete a corrupt packet, which then decodes as 15 or 46.
    assert [pm25 for pm25 in decoded if pm25 not in (15, 46)] == [pm25 for _, pm25 in parts]


@pytest.mark.parametrize("model", MODELS)
def test_each_model_round_trips(model):
    values = {name: index + 1.0 for index, name in enumerate(MODELS[model]) if name}
    assert decode_packet(encode_sample(values, model), model) == values


def test_pms5003st_is_detected_by_packet_length():
    values = decode_packet(pack_words(*range(12), 40, -123, 456, 0))
    assert (values["n10"], values["temperature"], values["humidity"]) == (11, -12.3, 45.6)


def test_negative_temperature_is_valid():
    values, problem = validate_sample(decode_packet(FROST, "PMS5003T"))
    assert (values["temperature"], values["humidity"], problem) == (-5.0, 85.0, "")


def test_pms5003t_packet_under_wrong_model_is_flagged_and_loses_counts():
    values, problem = validate_sample(decode_packet(FROST))
    assert "PMS5003T" in problem
    assert values["pm25"] == 15
    assert not any(name.startswith("n") for name in values)


def test_mass_with_zero_counts_is_invalid_but_all_zeros_is_valid():
    assert validate_sample(decode_packet(ZERO_COUNTS))[0] == {}
    assert validate_sample(decode_packet(ZEROS))[0]["pm25"] == 0


def test_out_of_range_value_is_dropped():
    values, problem = validate_sample(
        decode_packet(encode_sample({"pm25": 5, "humidity": 6000}, "PMS5003T"), "PMS5003T")
    )
    assert problem
    assert values["pm25"] == 5
    assert "humidity" not in values
