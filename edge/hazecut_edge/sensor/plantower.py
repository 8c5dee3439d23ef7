"""The serial protocol of Plantower sensors. No I/O.

A packet is `42 4D`, a length, big-endian words and a checksum: the sum of all earlier bytes.
However the stream is split or corrupted, each intact packet is returned once, and less than one
packet stays buffered.
"""

import re
import struct
from collections.abc import Mapping
from typing import NamedTuple

WAKE = bytes.fromhex("424de400010174")
SLEEP = bytes.fromhex("424de400000173")
ACTIVE_MODE = bytes.fromhex("424de100010171")

MASSES = ("pm1_cf1", "pm25_cf1", "pm10_cf1", "pm1", "pm25", "pm10")
COUNTS = ("n0_3", "n0_5", "n1", "n2_5", "n5", "n10")
CLIMATE = ("temperature", "humidity")

# The meaning of each word before the last, which holds the firmware version and an error code.
MODELS: dict[str, tuple[str | None, ...]] = {
    "PMS7003": (*MASSES, *COUNTS),
    "PMS5003": (*MASSES, *COUNTS),
    "PMSA003": (*MASSES, *COUNTS),
    "PMS3003": (*MASSES, None, None),
    "PMS5003T": (*MASSES, *COUNTS[:4], *CLIMATE),
    "PMS5003ST": (*MASSES, *COUNTS, None, *CLIMATE, None),
}

_HEADER = re.compile(rb"BM\x00[\x04\x14\x1c\x24]")  # The shortest is the reply to a command.
_HEADER_BYTES = 4


class Sample(NamedTuple):
    values: dict[str, float]
    error_code: int  # Undocumented by the manufacturer.


class PacketParser:
    """Incremental parser. `error_count` counts the runs of bytes that belong to no packet."""

    def __init__(self, model: str) -> None:
        # A packet's length gives its layout, except that PMS5003T has the length of PMS7003.
        layouts = (MODELS["PMS7003"], MODELS["PMS3003"], MODELS["PMS5003ST"], MODELS[model])
        self._layouts = {len(layout): layout for layout in layouts}
        self._buffer = b""
        self._consumed_count = 0  # Leading bytes of `_buffer` that belong to a valid packet.
        self._is_out_of_sync = False
        self.error_count = 0

    def parse_bytes(self, data: bytes) -> list[Sample]:
        """Append `data` to the buffer and return the samples of all complete packets."""
        self._buffer += data
        samples: list[Sample] = []
        while header := _HEADER.search(self._buffer):
            self._skip_bytes(header.start())
            size = _HEADER_BYTES + self._buffer[3]
            packet = self._buffer[:size]
            # A truncated packet overlaps the next, and the checksum can match by chance.
            next_header = _HEADER.search(packet, 1)
            if len(packet) < size and not next_header:
                return samples
            if next_header or sum(packet[:-2]) != int.from_bytes(packet[-2:]):
                self._skip_bytes(2)
                continue
            # Keep the last byte: if this packet is one byte short, it starts the next packet.
            self._buffer = self._buffer[size - 1 :]
            self._consumed_count, self._is_out_of_sync = 1, False
            if layout := self._layouts.get(size // 2 - 4):
                samples.append(_decode_sample(packet, layout))
        self._skip_bytes(max(0, len(self._buffer) - (_HEADER_BYTES - 1)))
        return samples

    def _skip_bytes(self, count: int) -> None:
        if count > self._consumed_count and not self._is_out_of_sync:
            self._is_out_of_sync = True
            self.error_count += 1
        self._buffer = self._buffer[count:]
        self._consumed_count = max(0, self._consumed_count - count)


def encode_sample(values: Mapping[str, float], model: str) -> bytes:
    """Return the packet that a sensor of `model` sends for `values`; missing ones are zero."""
    words = [
        round(values.get(name, 0) * (10 if name in CLIMATE else 1)) & 0xFFFF if name else 0
        for name in MODELS[model]
    ]
    return build_packet(struct.pack(f">{len(words)}HBB", *words, 0x97, 0))


def build_packet(body: bytes) -> bytes:
    """Add the header, length and checksum to `body`."""
    prefix = b"BM" + (len(body) + 2).to_bytes(2) + body
    return prefix + sum(prefix).to_bytes(2)


def _decode_sample(packet: bytes, layout: tuple[str | None, ...]) -> Sample:
    word_format = "".join("h" if name == "temperature" else "H" for name in layout)
    words = struct.unpack_from(f">{word_format}", packet, _HEADER_BYTES)
    values = {
        name: word / 10 if name in CLIMATE else float(word)
        for name, word in zip(layout, words, strict=True)
        if name
    }
    return Sample(values, error_code=packet[-3])
