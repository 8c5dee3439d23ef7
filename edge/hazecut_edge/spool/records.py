"""Readings on disk: files of fixed-size records, each with its own checksum.

A sequence number determines the file and the offset, so there is no index, and corruption affects
only the records that it overlaps. No record crosses a sector boundary.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, get_args

from hazecut_edge.clock import ClockSource
from hazecut_edge.sensor.plantower import CLIMATE, COUNTS, MASSES

RECORDS_PER_FILE = 7 * 24 * 60

_QUANTITIES = (*MASSES, *COUNTS, *CLIMATE)
_SOURCES: tuple[ClockSource, ...] = get_args(ClockSource)
_BODY = struct.Struct(f"<QdB16sdI{len(_QUANTITIES)}i23x")  # Quantities are in hundredths.
_RECORD_BYTES = _BODY.size + 4
_MISSING_VALUE = -(2**31)


class Reading(NamedTuple):
    seq: int
    time: float  # Unix seconds; the unsynchronized system time while `source` is "unset".
    source: ClockSource
    boot_id: bytes
    uptime: float  # At `time`.
    interval: int
    values: dict[str, float]

    @property
    def has_trusted_time(self) -> bool:
        return self.source != "unset"


class RecordFiles:
    """The record files in `directory`, which hold sequence numbers `range(start, stop)`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        paths = sorted(directory.glob(f"{'[0-9]' * 6}-*.readings"))
        self.id = paths[-1].stem[7:] if paths else os.urandom(8).hex()
        self.start = self.stop = 0
        if paths:
            self.start = int(paths[0].name[:6]) * RECORDS_PER_FILE
            record_count = min(-(-paths[-1].stat().st_size // _RECORD_BYTES), RECORDS_PER_FILE)
            self.stop = int(paths[-1].name[:6]) * RECORDS_PER_FILE + record_count

    def write(self, readings: Iterable[Reading]) -> None:
        """Add or replace `readings`, given in ascending `seq` order, and fsync them."""
        for index, group in groupby(readings, lambda reading: reading.seq // RECORDS_PER_FILE):
            path = self._get_path(index)
            is_new_file = not path.exists()
            with path.open("wb" if is_new_file else "r+b") as file:
                for reading in group:
                    offset = reading.seq % RECORDS_PER_FILE * _RECORD_BYTES
                    if file.tell() != offset:
                        file.seek(offset)
                    file.write(_pack_record(reading))
                file.flush()
                os.fsync(file.fileno())
            if is_new_file:
                _sync_directory(self._directory)
            self.stop = max(self.stop, reading.seq + 1)

    def read(self, numbers: Iterable[int]) -> Iterator[Reading]:
        """Yield the readings of `numbers`, skipping missing and corrupt records."""
        for index, group in groupby(numbers, lambda seq: seq // RECORDS_PER_FILE):
            try:
                file = self._get_path(index).open("rb")
            except FileNotFoundError:
                continue
            with file:
                for seq in group:
                    if reading := _read_record(file.fileno(), seq):
                        yield reading

    def drop_oldest_file(self) -> None:
        self._get_path(self.start // RECORDS_PER_FILE).unlink(missing_ok=True)
        self.start += RECORDS_PER_FILE

    def _get_path(self, index: int) -> Path:
        return self._directory / f"{index:06}-{self.id}.readings"


def _pack_record(reading: Reading) -> bytes:
    seq, time, source, boot_id, uptime, interval, values = reading
    hundredths = [
        round(values[name] * 100) if name in values else _MISSING_VALUE for name in _QUANTITIES
    ]
    body = _BODY.pack(seq, time, _SOURCES.index(source), boot_id, uptime, interval, *hundredths)
    return body + zlib.crc32(body).to_bytes(4)


def _read_record(descriptor: int, seq: int) -> Reading | None:
    try:
        record = os.pread(descriptor, _RECORD_BYTES, seq % RECORDS_PER_FILE * _RECORD_BYTES)
    except OSError:  # A bad block must not prevent reading later records.
        return None
    if record[_BODY.size :] != zlib.crc32(record[: _BODY.size]).to_bytes(4):
        return None
    stored_seq, time, source, boot_id, uptime, interval, *hundredths = _BODY.unpack_from(record)
    values = {
        name: value / 100
        for name, value in zip(_QUANTITIES, hundredths, strict=True)
        if value != _MISSING_VALUE
    }
    reading = Reading(stored_seq, time, _SOURCES[source], boot_id, uptime, interval, values)
    return reading if stored_seq == seq else None


def _sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
