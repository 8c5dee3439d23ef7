"""Reading and acknowledging in blocks gives what paho alone gives, wherever a block ends."""

import random
import socket

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from hazecut_stream.sources.buffered_client import BufferedClient

PINGRESP = b"\xd0\x00"


def encode_publish(topic, payload, packet_id, flags):
    name = topic.encode()
    body = len(name).to_bytes(2) + name + (packet_id.to_bytes(2) if packet_id else b"") + payload
    header, length = [0x30 | flags | 2 * bool(packet_id)], len(body)
    while length > 127:
        length, low = divmod(length, 128)
        header.append(low | 128)
    return bytes([*header, length]) + body


@pytest.fixture
def connect_client():
    sockets = []

    def connect_client(client_class):
        client = client_class(CallbackAPIVersion.VERSION2, manual_ack=True)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            client.connect(*listener.getsockname())
            broker, _ = listener.accept()
        sockets.extend([broker, client.socket()])
        broker.settimeout(10)
        broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        broker.recv(1024)  # CONNECT.
        return client, broker

    yield connect_client
    for each in sockets:
        each.close()


@pytest.mark.parametrize("seed", range(5))
def test_messages_are_the_same_for_any_split_into_blocks(connect_client, seed):
    generator, expected, stream = random.Random(seed), [], b""
    for _ in range(300):
        size = generator.choice([0, 1, generator.randrange(110, 135), 300] * 10 + [16_375, 17_000])
        topic, payload = generator.choice(["a", "hazecut/埔里"]), generator.randbytes(size)
        packet_id = generator.choice([0, 1, 256, 65_535])
        flags = generator.choice([0, 1, 8, 9] if packet_id else [0, 1])  # Duplicate and retain.
        expected.append((topic, payload, packet_id, bool(flags & 1)))
        stream += encode_publish(topic, payload, packet_id, flags)
        stream += PINGRESP * (generator.random() < 0.05)
    client, broker = connect_client(BufferedClient)
    received, from_paho = [], []

    def on_message(_client, _userdata, message):
        from_paho.append(message)
        received.append((message.topic, message.payload, message.mid, message.retain))

    client.on_message = on_message
    while len(received) < len(expected):
        size = generator.choice([1, 2, 3, 50, 2000, 5000])
        broker.sendall(stream[:size])
        stream = stream[size:]
        assert not client.loop_read()
        while client.has_buffered_input():
            client.read_buffered_messages(lambda *message: received.append(message))
            assert not client.loop_read()
    assert received == expected
    assert 0 < len(from_paho) < len(expected) / 2


def test_acks_are_the_bytes_that_paho_sends(connect_client):
    (client, broker), (paho_client, paho_broker) = map(connect_client, (BufferedClient, Client))
    client.add_ack(0, True)
    for packet_id in (1, 256, 65_535):
        client.add_ack(packet_id, True)
        paho_client.ack(packet_id, 1)
    client.queue_acks()
    client.queue_acks()
    expected = b""
    while len(expected) < 12:
        expected += paho_broker.recv(1024)
    assert broker.recv(1024) == expected
