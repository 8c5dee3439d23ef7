"""One client's connection to the embedded broker. No session outlives its connection."""

import asyncio
import logging
import re
import socket
from collections import deque
from functools import partial
from typing import cast

from hazecut_broker.embedded import packets
from hazecut_broker.embedded.packets import Message, PacketType, ProtocolError, encode_packet
from hazecut_broker.embedded.reading_queue import MAX_QUEUED_BYTES, MAX_QUEUED_MESSAGES
from hazecut_broker.embedded.routing import Router

log = logging.getLogger(__name__)

_PROCESSOR_CLIENT_ID = re.compile(r"hazecut-[0-9a-f]{12}")
_CONNECT_TIMEOUT_SECONDS = 60
_MAX_INFLIGHT_MESSAGES = 5000
_PACKET_ID_COUNT = 65535
_ACCEPTED, _UNSUPPORTED_VERSION = b"\x00\x00", b"\x00\x01"


class ClientConnection(asyncio.Protocol):
    def __init__(self, router: Router, connections: dict[object, "ClientConnection"]) -> None:
        """`connections` holds every open one, by client id or, lacking one, by itself."""
        self._router, self._connections = router, connections
        self._loop = asyncio.get_running_loop()
        self._key: object = self
        self._request: packets.ConnectRequest | None = None
        self._will: Message | None = None
        self._filters: set[str] = set()
        self._input, self._output = bytearray(), bytearray()
        self._backlog: deque[tuple[Message, int | None]] = deque()
        self._inflight: dict[bytes, int | None] = {}  # Queue id, by packet id.
        self._unreleased_ids: set[bytes] = set()  # QoS 2 messages that await their PUBREL.
        self._last_packet_id = self._backlog_bytes = 0
        self._is_open = True
        self.is_processor = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connections[self._key] = self
        self._start_timer(_CONNECT_TIMEOUT_SECONDS)

    def data_received(self, data: bytes) -> None:
        self._input += data
        try:
            while self._is_open and (packet := packets.pop_packet(self._input)):
                self._handle_packet(*packet)
        except ProtocolError as error:
            self._close_with_warning(str(error))
        if self._is_open and self._request is not None:
            self._timer.cancel()
            if keepalive_seconds := self._request.keepalive_seconds:
                self._start_timer(1.5 * keepalive_seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        self.close()

    def close(self) -> None:
        """End the connection, and publish its will unless the client sent DISCONNECT."""
        if not self._is_open:
            return
        self._flush_output()
        self._is_open = False
        self._timer.cancel()
        self._transport.abort()
        del self._connections[self._key]
        for topic_filter in self._filters:
            self._router.remove_subscription(self, topic_filter)
        if self._will is not None:
            self._router.publish_message(self._will)

    def deliver_message(self, message: Message, queue_id: int | None = None) -> None:
        if len(self._inflight) < _MAX_INFLIGHT_MESSAGES:  # Then the backlog is empty.
            self._send_message(message, queue_id)
        else:
            self._backlog.append((message, queue_id))
            self._backlog_bytes += message.byte_count
            self._check_output_limits()

    def _check_output_limits(self) -> None:
        """The limits are twice the queue's, so that the processor can receive a full queue."""
        byte_count = self._backlog_bytes + self._transport.get_write_buffer_size()
        if len(self._backlog) > 2 * MAX_QUEUED_MESSAGES or byte_count > 2 * MAX_QUEUED_BYTES:
            reason = f"it does not read or acknowledge its messages ({byte_count} bytes pending)"
            self._loop.call_soon(self._close_with_warning, reason)

    def _start_timer(self, timeout_seconds: float) -> None:
        self._timer = self._loop.call_later(timeout_seconds, self._handle_timeout, timeout_seconds)

    def _handle_timeout(self, timeout_seconds: float) -> None:
        self._close_with_warning(f"no packet for {timeout_seconds:g} s")

    def _handle_packet(self, header: int, body: bytes) -> None:
        packet_type, packet_id = header >> 4, body[:2]
        if (self._request is None) != (packet_type == PacketType.CONNECT):
            raise ProtocolError("expected exactly one CONNECT, as the first packet")
        match packet_type:
            case PacketType.PUBLISH:
                self._handle_publish(*packets.decode_publish(header, body))
            case PacketType.PUBACK:
                queue_id = self._inflight.pop(packets.decode_ack(body), None)
                if queue_id is not None and self._router.queue is not None:
                    self._router.queue.remove_message(queue_id)
                self._send_backlog()
            case PacketType.PUBREL:
                self._unreleased_ids.discard(packets.decode_ack(body))
                self._send_packet(encode_packet(PacketType.PUBCOMP, packet_id))
            case PacketType.CONNECT:
                self._handle_connect(body)
            case PacketType.SUBSCRIBE:
                self._handle_subscribe(packet_id, packets.decode_filters(body, with_qos=True))
            case PacketType.UNSUBSCRIBE:
                for topic_filter, _ in packets.decode_filters(body, with_qos=False):
                    self._filters.discard(topic_filter)
                    self._router.remove_subscription(self, topic_filter)
                self._send_packet(encode_packet(PacketType.UNSUBACK, packet_id))
            case PacketType.PINGREQ:
                self._send_packet(encode_packet(PacketType.PINGRESP))
            case PacketType.DISCONNECT:
                self._will = None
                self.close()
            case _:
                raise ProtocolError(f"unexpected packet type {packet_type}")

    def _handle_connect(self, body: bytes) -> None:
        if (request := packets.decode_connect(body)) is None:
            self._send_packet(encode_packet(PacketType.CONNACK, _UNSUPPORTED_VERSION))
            # Every node tries MQTT 5 first and then falls back, so that refusal is routine.
            if not packets.is_mqtt_5(body):
                raise ProtocolError(f"expected MQTT 3.1.1 without TLS, got {body[:9]!r}")
            self.close()
            return
        self._request, self._will = request, request.will
        if client_id := request.client_id:
            if previous := self._connections.get(client_id):
                previous.close()
            self._connections[client_id] = self._connections.pop(self._key)
            self._key = client_id
        is_hub = _PROCESSOR_CLIENT_ID.fullmatch(client_id) is not None
        self.is_processor = is_hub and not request.clean_session
        self._send_packet(encode_packet(PacketType.CONNACK, _ACCEPTED))

    def _handle_publish(self, message: Message, packet_id: bytes) -> None:
        is_duplicate = message.qos == 2 and packet_id in self._unreleased_ids
        if not is_duplicate and not self._router.publish_message(message):
            self._close_with_warning("the queue of readings for the stream processor is full")
            return
        if message.qos == 0:
            return
        if message.qos == 2:
            self._unreleased_ids.add(packet_id)
        ack = encode_packet(PacketType.PUBACK if message.qos == 1 else PacketType.PUBREC, packet_id)
        queue = self._router.queue
        # An alert must not wait for a full disk, so the processor's own messages skip the commit.
        if queue is None or self.is_processor:
            self._send_packet(ack)
        else:
            queue.call_when_durable(partial(self._send_packet, ack))

    def _handle_subscribe(self, packet_id: bytes, filters: list[tuple[str, int]]) -> None:
        granted = [(topic_filter, min(qos, 1)) for topic_filter, qos in filters]
        codes = bytes(qos for _, qos in granted)
        self._send_packet(encode_packet(PacketType.SUBACK, packet_id + codes))
        self._filters.update(dict(granted))
        self._router.add_subscriptions(self, dict(granted))

    def _send_backlog(self) -> None:
        while self._backlog and len(self._inflight) < _MAX_INFLIGHT_MESSAGES:
            message, queue_id = self._backlog.popleft()
            self._backlog_bytes -= message.byte_count
            self._send_message(message, queue_id)

    def _send_message(self, message: Message, queue_id: int | None) -> None:
        packet_id = b""
        if message.qos:
            while not packet_id or packet_id in self._inflight:
                self._last_packet_id = self._last_packet_id % _PACKET_ID_COUNT + 1
                packet_id = self._last_packet_id.to_bytes(2)
            self._inflight[packet_id] = queue_id
        self._send_packet(packets.encode_publish(message, packet_id))

    def _send_packet(self, packet: bytes) -> None:
        """The packets of one event loop iteration share a system call."""
        if not self._output:
            self._loop.call_soon(self._flush_output)
        self._output += packet

    def _flush_output(self) -> None:
        output, self._output = self._output, bytearray()
        if not self._transport.is_closing():
            self._transport.write(output)
            self._check_output_limits()

    def _close_with_warning(self, reason: str) -> None:
        if self._is_open:
            client_id = self._request.client_id if self._request else ""
            log.warning("the broker disconnected client %r: %s", client_id, reason)
        self.close()
