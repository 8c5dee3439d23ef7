"""A paho client that reads and acknowledges in blocks. paho makes dozens of calls for a packet."""

import ssl
from collections.abc import Callable
from functools import cached_property
from io import BytesIO

from paho.mqtt.client import PUBACK, PUBLISH, Client

_BLOCK_BYTES = 64 * 1024
_QOS_1, _RETAIN = 0x02, 0x01
_TYPE_AND_QOS_2 = 0xF4
_PUBACK_HEADER = (PUBACK << 8 | 2) << 16  # The type and remaining length, before the packet id.


class BufferedClient(Client):
    """For one MQTT 3.1.1 connection only: a reconnection would read what the previous one left."""

    _block = BytesIO()
    _block_size = 0

    @cached_property
    def _unsent_acks(self) -> list[int]:
        return []

    def has_buffered_input(self) -> bool:
        """Return whether there are bytes to parse that `select` does not see."""
        connection = self.socket()
        has_decrypted = isinstance(connection, ssl.SSLSocket) and connection.pending() > 0
        return has_decrypted or self._block.tell() < self._block_size

    def read_buffered_messages(self, on_message: Callable[[str, bytes, int, bool], None]) -> None:
        """Pass on the topic, payload, packet id and retain flag of each buffered PUBLISH.

        Stop at a packet that is incomplete, invalid, over 16 KiB, at QoS 2 or of another type.
        `loop_read` handles that one.
        """
        if self._in_packet["command"]:  # paho is partway through a packet.
            return
        block, position = self._block.getvalue(), self._block.tell()
        while (
            position + 5 <= len(block) and (flags := block[position]) & _TYPE_AND_QOS_2 == PUBLISH
        ):
            length, start = block[position + 1], position + 2
            if length > 127:
                if block[start] > 127:
                    break
                length, start = length - 128 + (block[start] << 7), start + 1
            topic_end, end = start + 2 + (block[start] << 8 | block[start + 1]), start + length
            payload_start = topic_end + 2 if flags & _QOS_1 else topic_end
            if not start + 2 < topic_end <= payload_start <= end <= len(block):
                break
            topic = block[start + 2 : topic_end].decode()
            packet_id = int.from_bytes(block[topic_end:payload_start])
            on_message(topic, block[payload_start:end], packet_id, flags & _RETAIN != 0)
            position = end
        self._block.seek(position)

    def add_ack(self, packet_id: int, _is_stored: bool) -> None:
        """Acknowledge `packet_id`, which is 0 at QoS 0, in the next `queue_acks`."""
        if packet_id:
            self._unsent_acks.append(packet_id)

    def queue_acks(self) -> None:
        """Queue the added PUBACK packets for `loop_write`, as one write."""
        if packet_ids := self._unsent_acks:
            packets = b"".join([(_PUBACK_HEADER | each).to_bytes(4) for each in packet_ids])
            packet_ids.clear()
            self._packet_queue(PUBACK, packets, 0, 1)

    def _sock_recv(self, bufsize: int) -> bytes:
        if data := self._block.read(bufsize):
            return data
        block = super()._sock_recv(max(bufsize, _BLOCK_BYTES))
        self._block, self._block_size = BytesIO(block), len(block)
        return self._block.read(bufsize)
