"""Generated readings, and a raw MQTT publisher that uses almost no CPU."""

import json
import socket
import struct
import threading

import numpy as np

from hazecut_core.model.quantities import PARTICLE_COUNTS, PARTICLE_MASSES

FIELDS = PARTICLE_MASSES + PARTICLE_COUNTS


def generate_readings(count, node_count, end, seed=0):
    """Return `count` (node, reading) pairs before `end`, oldest first, one a minute per node."""
    values = np.random.default_rng(seed).uniform(1, 300, (count, len(FIELDS))).round(2).tolist()
    first = end - (count // node_count + 1) * 60
    return [
        (
            f"n{index % node_count:03}",
            {"v": 1, "spool": "0123456789abcdef", "seq": index // node_count}
            | {"time": first + index // node_count * 60, **dict(zip(FIELDS, row, strict=True))},
        )
        for index, row in enumerate(values)
    ]


def encode_packets(messages):
    """Encode `messages`, (topic, payload) pairs, as QoS 1 PUBLISH packets."""
    packets = []
    for number, (topic, payload) in enumerate(messages):
        body = _encode_string(topic) + struct.pack("!H", number % 65535 + 1)
        is_raw = isinstance(payload, bytes)
        content = payload if is_raw else json.dumps(payload, separators=(",", ":")).encode()
        packets.append(_encode_packet(0x32, body + content))
    return packets


class Publisher:
    def __init__(self, port):
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.sendall(
            _encode_packet(
                0x10, _encode_string("MQTT") + b"\x04\x02\x00\x00" + _encode_string("load")
            )
        )
        self._socket.recv(4)
        threading.Thread(target=self._discard_acks, daemon=True).start()

    def send_packets(self, packets):
        self._socket.sendall(b"".join(packets))

    def _discard_acks(self):
        while self._socket.recv(1 << 20):
            threading.Event().wait(0.01)


def _encode_string(text):
    return struct.pack("!H", len(text.encode())) + text.encode()


def _encode_packet(packet_type, body):
    header, remaining_length = [packet_type], len(body)
    while remaining_length > 127:
        remaining_length, low = divmod(remaining_length, 128)
        header.append(low | 128)
    return bytes([*header, remaining_length]) + body
