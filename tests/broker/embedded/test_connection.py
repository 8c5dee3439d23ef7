"""Limits, timeouts and malformed packets on one connection to the embedded broker."""

import socket

import pytest

from hazecut_broker.embedded.packets import Message, PacketType, encode_packet, encode_publish
from hazecut_broker.embedded.server import EmbeddedBroker
from hazecut_core.config.login import BrokerLogin
from tests.support.clients import RecordingClient
from tests.support.servers import wait_until

CONNACK = b"\x20\x02\x00\x00"


@pytest.fixture
def login(tmp_path):
    with EmbeddedBroker(0, tmp_path / "broker.sqlite", ["town"]) as broker:
        yield BrokerLogin("127.0.0.1", broker.port)


def encode_string(text):
    return len(text.encode()).to_bytes(2) + text.encode()


def encode_connect(keepalive_seconds=0, will_qos=0, protocol=b"\x00\x04MQTT\x04"):
    """Return a CONNECT of the client "device", with the will "gone" on the topic "will"."""
    flags = bytes([0x06 | will_qos << 3])
    fields = b"".join(map(encode_string, ["device", "will", "gone"]))
    body = protocol + flags + keepalive_seconds.to_bytes(2) + fields
    return encode_packet(PacketType.CONNECT, body)


def encode_subscribe(topic_filter, qos=b"\x01"):
    return encode_packet(PacketType.SUBSCRIBE, b"id" + encode_string(topic_filter) + qos, 2)


def open_socket(login, data):
    device = socket.create_connection((login.host, login.port), 10)
    device.sendall(data)
    return device


def test_keepalive_timeout_publishes_will_and_is_logged(login, caplog):
    with (
        RecordingClient(login).subscribe("will") as listener,
        open_socket(login, encode_connect(keepalive_seconds=1)),
    ):
        assert listener.wait_for_messages(1) == [("will", b"gone")]
    assert "'device': no packet for 1.5 s" in caplog.text


@pytest.mark.parametrize(
    ("data", "expected_warning"),
    [
        (encode_connect(protocol=b"\x00\x06MQIsdp\x03"), "expected MQTT 3.1.1 without TLS"),
        (b"\x16\x03\x01\x02\x00", "expected MQTT 3.1.1 without TLS"),  # A TLS record header.
        (encode_connect(will_qos=3), "will QoS"),
    ],
    ids=["mqtt_3_1", "tls", "will_qos"],
)
def test_refused_connect_is_logged(login, caplog, data, expected_warning):
    with open_socket(login, data) as device:
        assert device.recv(4) != CONNACK
        assert device.recv(1) == b""
    assert expected_warning in caplog.text


MALFORMED_PACKETS = {
    "control character": encode_publish(Message("a/b\0", b"1", 0, retain=True), b""),
    "topic levels": encode_subscribe("a/" * 2000),
    "invalid topic filter 'a/#/b'": encode_subscribe("a/#/b"),
    "invalid topic filter 'a+'": encode_subscribe("a+"),
    "invalid topic filter ''": encode_subscribe(""),
    "invalid QoS": encode_subscribe("a", qos=b""),
    "no topic filter": encode_packet(PacketType.SUBSCRIBE, b"id", 2),
    "packet id": encode_packet(PacketType.PUBREL, b"", 2),
}


@pytest.mark.parametrize("expected_warning", MALFORMED_PACKETS)
def test_malformed_packet_disconnects_sender_and_reaches_nobody(login, caplog, expected_warning):
    data = encode_connect() + MALFORMED_PACKETS[expected_warning]
    with RecordingClient(login).subscribe("#") as listener, open_socket(login, data) as device:
        assert device.makefile("rb").read() == CONNACK
        assert listener.wait_for_messages(1) == [("will", b"gone")]
    assert expected_warning in caplog.text


def test_backlog_of_subscriber_that_never_acknowledges_is_limited_in_bytes(
    login, caplog, monkeypatch
):
    monkeypatch.setattr("hazecut_broker.embedded.connection._MAX_INFLIGHT_MESSAGES", 1)
    monkeypatch.setattr("hazecut_broker.embedded.connection.MAX_QUEUED_BYTES", 5000)
    with (
        RecordingClient(login).subscribe("data") as healthy,
        RecordingClient(login, "stalled") as stalled,
    ):
        stalled.client.manual_ack_set(True)
        stalled.subscribe("data")
        for message_count in range(1, 21):
            healthy.publish("data", bytes(1000))
            healthy.wait_for_messages(message_count)
        wait_until(lambda: stalled.is_disconnected, 10)
        assert not healthy.is_disconnected
    assert "'stalled'" in caplog.text


def test_queue_byte_limit_includes_topics(login, monkeypatch):
    monkeypatch.setattr("hazecut_broker.embedded.reading_queue.MAX_QUEUED_BYTES", 1000)
    with RecordingClient(login) as device:
        topic = f"hazecut/town/{'n' * 1000}/readings"
        assert [device.publish(topic), device.publish(topic)] == ["Success", None]


def test_backlog_drains_in_order_and_frees_its_bytes(login, monkeypatch):
    monkeypatch.setattr("hazecut_broker.embedded.connection._MAX_INFLIGHT_MESSAGES", 1)
    monkeypatch.setattr("hazecut_broker.embedded.connection.MAX_QUEUED_BYTES", 5000)
    with RecordingClient(login).subscribe("data") as listener:
        payloads = [bytes([index]) * 1000 for index in range(40)]
        packets = [encode_publish(Message("data", payload, 1), b"id") for payload in payloads]
        with open_socket(login, encode_connect()) as device:
            for start in range(0, 40, 5):
                device.sendall(b"".join(packets[start : start + 5]))
                listener.wait_for_messages(start + 5)
        assert [payload for _, payload in listener.messages] == payloads
