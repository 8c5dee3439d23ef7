"""The embedded broker's MQTT behaviour, through real clients and raw sockets."""

import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_broker.embedded.packets import Message, decode_publish, encode_publish, pop_packet
from hazecut_broker.embedded.server import EmbeddedBroker
from hazecut_core.config.login import BrokerLogin
from hazecut_core.errors import HazecutError
from tests.support.clients import RecordingClient
from tests.support.programs import require_program
from tests.support.servers import is_listening, wait_until


@pytest.fixture
def login():
    with EmbeddedBroker(0) as broker:
        yield BrokerLogin("127.0.0.1", broker.port)


@pytest.mark.parametrize("qos", ["0", "1"])
def test_messages_sent_before_disconnect_arrive_in_order(login, qos):
    lines = [str(number).encode() for number in range(300)]
    with RecordingClient(login).subscribe("hazecut/+/+/readings") as listener:
        publisher = [require_program("mosquitto_pub"), "-h", login.host, "-p", str(login.port)]
        options = ["-t", "hazecut/台 中/a (b/readings", "-q", qos, "-l"]
        subprocess.run([*publisher, *options], input=b"\n".join(lines) + b"\n", check=True)
        assert [payload for _, payload in listener.wait_for_messages(len(lines))] == lines


def test_retained_message_goes_only_to_matching_subscribers(login):
    with RecordingClient(login).subscribe("status") as first:
        first.publish("status", b"kept", retain=True)
        first.wait_for_messages(1)
        with RecordingClient(login).subscribe("other") as second:
            first.publish("other", b"fresh")
            assert second.wait_for_messages(1) == [("other", b"fresh")]
            assert second.subscribe("status").wait_for_messages(2)[1] == ("status", b"kept")


def test_mqtt_5_is_refused_without_a_warning(login, caplog):
    with RecordingClient(login, v5=True, will="hazecut/puli/roof/status") as mqtt_client:
        assert mqtt_client.connect_reason == "Unsupported protocol version"
    assert caplog.messages == []


CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x01\x00\x00"  # With a keepalive of 1 s.


def test_will_is_published_on_takeover_but_not_after_disconnect(login):
    with RecordingClient(login).subscribe("will/#") as listener:
        with RecordingClient(login, "first", will="will/first"):
            pass
        with (
            RecordingClient(login, "second", will="will/second") as replaced,
            RecordingClient(login, "second"),
        ):
            wait_until(lambda: replaced.is_disconnected)
        assert [topic for topic, _ in listener.wait_for_messages(1)] == ["will/second"]


def test_unsubscribe_stops_delivery(login):
    with RecordingClient(login).subscribe("a").subscribe("b") as mqtt_client:
        mqtt_client.client.unsubscribe("a")
        mqtt_client.publish("a")
        mqtt_client.publish("b")
        assert mqtt_client.wait_for_messages(1) == [("b", b"{}")]


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        (CONNECT, "no packet for 1.5 s"),
        (b"\xc0\x00", "expected exactly one CONNECT"),
        (CONNECT + b"\x30\xff\xff\xff\x7f", "packet longer than"),
        (CONNECT + b"\x30\x03\x00\x09a", "truncated field"),
        (CONNECT + b"\x30\x03\x00\x01\xff", "invalid UTF-8"),
        (CONNECT + b"\x30\x03\x00\x01#", "wildcard"),
    ],
)
def test_idle_or_malformed_client_is_disconnected_alone(login, caplog, data, warning):
    with (
        RecordingClient(login) as mqtt_client,
        socket.create_connection((login.host, login.port), 30) as client,
    ):
        client.sendall(data)
        assert client.makefile("rb").read() == b"\x20\x02\x00\x00" * data.startswith(CONNECT)
        assert mqtt_client.publish("topic") == "Success"
    assert [warning in message for message in caplog.messages] == [True]


@given(st.lists(st.sampled_from([0, 1, 122, 123, 16_378, 16_379]), max_size=4), st.integers(1, 999))
def test_packets_decode_at_any_stream_split(payload_sizes, split_size):
    messages = [Message("a", bytes(size), 1) for size in payload_sizes]
    stream = b"".join(encode_publish(message, b"id") for message in messages)
    buffer, decoded = bytearray(), []
    for offset in range(0, len(stream), split_size):
        buffer += stream[offset : offset + split_size]
        while packet := pop_packet(buffer):
            decoded.append(decode_publish(*packet))
    assert decoded == [(message, b"id") for message in messages]


def test_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(HazecutError, match=f"port {port} .*in use"), EmbeddedBroker(port):
            pass


def test_exit_disconnects_clients_and_frees_port():
    with EmbeddedBroker(0) as broker:
        mqtt_client = RecordingClient(BrokerLogin("127.0.0.1", broker.port))
    with mqtt_client:
        wait_until(lambda: mqtt_client.is_disconnected)
    assert not is_listening(broker.port)
    with EmbeddedBroker(broker.port):
        assert is_listening(broker.port)
