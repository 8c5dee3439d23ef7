"""The MQTT 3.1.1 packets that a broker reads and writes. No I/O."""

import re
from enum import IntEnum
from typing import NamedTuple

# Far above the processor's limit, so that the processor counts an oversized message as rejected.
MAX_PACKET_BYTES = 16 * 1024 * 1024

_MAX_LENGTH_BYTES = 4
_MAX_TOPIC_LEVELS = 200  # Topic matching recurses once per level.
_PROTOCOL = b"\x00\x04MQTT\x04"
_MQTT_5_PROTOCOL = b"\x00\x04MQTT\x05"
# MQTT lets a subscriber drop its connection on a topic that contains one of these.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_TOPIC_FILTER = re.compile(r"((\+|[^/+#]*)/)*(\+|#|[^/+#]*)")


class ProtocolError(Exception):
    """The client sent bytes that MQTT 3.1.1 does not allow."""


class PacketType(IntEnum):
    CONNECT = 1
    CONNACK = 2
    PUBLISH = 3
    PUBACK = 4
    PUBREC = 5
    PUBREL = 6
    PUBCOMP = 7
    SUBSCRIBE = 8
    SUBACK = 9
    UNSUBSCRIBE = 10
    UNSUBACK = 11
    PINGREQ = 12
    PINGRESP = 13
    DISCONNECT = 14


class Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool = False

    @property
    def byte_count(self) -> int:
        """Approximate size in memory, for the limits on queues."""
        return len(self.topic) + len(self.payload)


class ConnectRequest(NamedTuple):
    client_id: str
    clean_session: bool
    keepalive_seconds: int
    will: Message | None


def pop_packet(buffer: bytearray) -> tuple[int, bytes] | None:
    """Remove the first packet from `buffer`; return its header byte and body, if it is complete."""
    body_length = 0
    for index, byte in enumerate(buffer[1 : 1 + _MAX_LENGTH_BYTES]):
        body_length |= (byte & 0x7F) << (7 * index)
        if body_length > MAX_PACKET_BYTES or (byte & 0x80 and index == _MAX_LENGTH_BYTES - 1):
            raise ProtocolError(f"packet longer than {MAX_PACKET_BYTES} bytes")
        if not byte & 0x80:
            end = index + 2 + body_length
            if len(buffer) < end:
                return None
            packet = buffer[0], bytes(buffer[index + 2 : end])
            del buffer[:end]
            return packet
    return None


def is_mqtt_5(connect_body: bytes) -> bool:
    return connect_body.startswith(_MQTT_5_PROTOCOL)


def decode_connect(body: bytes) -> ConnectRequest | None:
    """Return None for another protocol version. Credentials are ignored."""
    if not body.startswith(_PROTOCOL):
        return None
    client_id, rest = _split_string(body[10:])
    flags, will = body[7], None
    if flags & 0x04:
        topic, rest = _split_topic(rest)
        will = Message(topic, _split_bytes(rest)[0], flags >> 3 & 3, bool(flags & 0x20))
        if will.qos == 3:
            raise ProtocolError("invalid will QoS 3")
    return ConnectRequest(client_id, bool(flags & 0x02), int.from_bytes(body[8:10]), will)


def decode_publish(header: int, body: bytes) -> tuple[Message, bytes]:
    """Return the message and its packet id, which is empty at QoS 0."""
    topic, rest = _split_topic(body)
    qos = header >> 1 & 3
    id_length = 2 if qos else 0
    if qos == 3 or len(rest) < id_length:
        raise ProtocolError(f"invalid QoS or packet id in a PUBLISH on {topic!r}")
    return Message(topic, rest[id_length:], qos, bool(header & 1)), rest[:id_length]


def decode_ack(body: bytes) -> bytes:
    """Return the packet id of a PUBACK or PUBREL."""
    if len(body) != 2:
        raise ProtocolError(f"expected a packet id of 2 bytes, got {len(body)}")
    return body


def decode_filters(body: bytes, *, with_qos: bool) -> list[tuple[str, int]]:
    """Return each topic filter of a SUBSCRIBE (`with_qos`) or UNSUBSCRIBE body, and its QoS."""
    filters, rest = [], body[2:]
    while rest:
        topic_filter, rest = _split_string(rest)
        _validate_topic(topic_filter)
        if not topic_filter or not _TOPIC_FILTER.fullmatch(topic_filter):
            raise ProtocolError(f"invalid topic filter {topic_filter[:80]!r}")
        if with_qos and (not rest or rest[0] > 2):
            raise ProtocolError(f"invalid QoS for topic filter {topic_filter[:80]!r}")
        filters.append((topic_filter, int.from_bytes(rest[:with_qos])))
        rest = rest[with_qos:]
    if not filters:
        raise ProtocolError("SUBSCRIBE or UNSUBSCRIBE with no topic filter")
    return filters


def encode_packet(packet_type: PacketType, body: bytes = b"", flags: int = 0) -> bytes:
    header, length = [packet_type << 4 | flags], len(body)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + body


def encode_publish(message: Message, packet_id: bytes) -> bytes:
    topic = message.topic.encode()
    body = b"".join([len(topic).to_bytes(2), topic, packet_id, message.payload])
    return encode_packet(PacketType.PUBLISH, body, message.qos << 1 | message.retain)


def _split_bytes(data: bytes) -> tuple[bytes, bytes]:
    end = 2 + int.from_bytes(data[:2])
    if len(data) < end:
        raise ProtocolError(f"truncated field: expected {end} bytes, got {len(data)}")
    return data[2:end], data[end:]


def _split_string(data: bytes) -> tuple[str, bytes]:
    field, rest = _split_bytes(data)
    try:
        return field.decode(), rest
    except UnicodeDecodeError as error:
        raise ProtocolError(f"invalid UTF-8 in {field[:80]!r}") from error


def _split_topic(data: bytes) -> tuple[str, bytes]:
    topic, rest = _split_string(data)
    if not topic or "+" in topic or "#" in topic:
        raise ProtocolError(f"topic {topic[:80]!r} is empty or contains a wildcard")
    _validate_topic(topic)
    return topic, rest


def _validate_topic(topic: str) -> None:
    """Apply the rules that topic names and topic filters share."""
    if _CONTROL_CHARACTER.search(topic):
        raise ProtocolError(f"control character in topic {topic[:80]!r}")
    if topic.count("/") >= _MAX_TOPIC_LEVELS:
        raise ProtocolError(f"more than {_MAX_TOPIC_LEVELS} topic levels in {topic[:80]!r}")
