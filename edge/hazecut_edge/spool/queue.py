"""The node's durable queue of readings.

- A reading is on disk, with its final timestamp, before it is sendable.
- A reading taken while the clock is unset is held until the clock is set. After a reboot its
  timestamp cannot be recovered, and it is sent as untrusted.
- Confirmed readings are kept up to the capacity, for a hub that is restored from a backup.
"""

import errno
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hazecut_core.model.wire import MAX_AHEAD_SECONDS
from hazecut_edge.clock import NodeClock
from hazecut_edge.findings import NodeError
from hazecut_edge.sensor.sampling import IntervalMean
from hazecut_edge.spool.ack_log import AckLog
from hazecut_edge.spool.records import RECORDS_PER_FILE, Reading, RecordFiles
from hazecut_edge.spool.sequences import SequenceSet

log = logging.getLogger(__name__)

VERSION = 1
CAPACITY = 54 * RECORDS_PER_FILE  # At least a year at a 60 s interval, even after an eviction.


class Spool:
    """Up to `capacity` readings under `data_directory`; `boot_id` identifies the current boot.

    Only one process may write to a spool. Any process may read it.
    """

    def __init__(
        self, data_directory: Path, boot_id: bytes = b"", capacity: int = CAPACITY
    ) -> None:
        directory = data_directory / f"spool-v{VERSION}"
        if other_versions := set(data_directory.glob("spool-v*")) - {directory}:
            raise NodeError(f"{min(other_versions)} is from a newer hazecut; upgrade this node")
        directory.mkdir(parents=True, exist_ok=True)
        self._boot_id = boot_id
        self._capacity = capacity
        self._records = RecordFiles(directory)
        self._ack_log = AckLog(directory / "ledger")
        self.id = self._records.id
        # Never reuse a sequence number, even if the last file was truncated.
        for _, last in (self._ack_log.confirmed | self._ack_log.damaged).ranges:
            self._records.stop = max(self._records.stop, last + 1)
        self._first_untimed_seq = self._records.stop
        self._last_final_reading: Reading | None = None  # The newest before `_first_untimed_seq`.
        for reading in self._records.read(reversed(range(self._records.start, self._records.stop))):
            if reading.has_trusted_time or reading.boot_id != boot_id:
                self._last_final_reading = reading
                break
            self._first_untimed_seq = reading.seq

    @property
    def unconfirmed(self) -> SequenceSet:
        stored = SequenceSet.from_range(self._records.start, self._records.stop)
        return stored - self._ack_log.confirmed - self._ack_log.damaged

    @property
    def sendable(self) -> SequenceSet:
        return self.unconfirmed & SequenceSet.from_range(0, self._first_untimed_seq)

    @property
    def newest_seq(self) -> int:
        return self._records.stop - 1

    @property
    def evicted_count(self) -> int:
        return self._ack_log.evicted_count

    @property
    def damaged_count(self) -> int:
        return len(self._ack_log.damaged)

    def iter_readings(self) -> Iterator[Reading]:
        """Yield every intact reading, confirmed or not, oldest first."""
        return self._records.read(range(self._records.start, self._records.stop))

    def restore_clock(self) -> NodeClock:
        """Return the clock state of the last timestamped reading, if it is from this boot."""
        last = self._last_final_reading
        if last and last.boot_id == self._boot_id:
            return NodeClock(last.source, last.time - last.uptime)
        return NodeClock()

    def add_mean(self, mean: IntervalMean, clock: NodeClock, system_time: float) -> None:
        """Append `mean`, timestamped by `clock`.

        `system_time`, the system clock at the start of the interval, is stored while `clock` is
        unset.
        """
        self.assign_timestamps(clock)
        seq, (uptime, interval, values) = self._records.stop, mean
        reading = Reading(seq, system_time, "unset", self._boot_id, uptime, interval, values)
        if clock.source == "unset":
            self._append_readings([reading])
            return
        reading, last = _assign_timestamp(reading, clock), self._last_final_reading
        # After a small backward clock step, a repeated timestamp would overwrite a stored reading.
        if not (
            last and last.has_trusted_time and 0 <= last.time - reading.time < MAX_AHEAD_SECONDS
        ):
            self._append_readings([reading])
            self._last_final_reading, self._first_untimed_seq = reading, seq + 1

    def add_timed_readings(self, readings: Iterable[tuple[float, Mapping[str, float]]]) -> None:
        """Append `readings` as (Unix seconds, values) pairs, for tests and benchmarks."""
        new_readings = [
            Reading(seq, time, "ntp", b"", 0.0, 0, dict(values))
            for seq, (time, values) in enumerate(readings, self._records.stop)
        ]
        self._append_readings(new_readings)
        self._first_untimed_seq = self._records.stop

    def assign_timestamps(self, clock: NodeClock) -> None:
        """Timestamp the readings taken while the clock was unset, if `clock` is now set."""
        untimed = range(self._first_untimed_seq, self._records.stop)
        if untimed and clock.source != "unset":
            self._records.write(
                _assign_timestamp(reading, clock) for reading in self._records.read(untimed)
            )
            self._last_final_reading = next(
                self._records.read(reversed(untimed)), self._last_final_reading
            )
            self._first_untimed_seq = untimed.stop

    def fetch_readings(self, numbers: SequenceSet) -> list[Reading]:
        """Return the readings of `numbers`. Corrupt ones are marked damaged and never sent."""
        readings = list(self._records.read(numbers))
        if missing := numbers - SequenceSet.from_numbers(reading.seq for reading in readings):
            log.warning("spool: %d readings are damaged and cannot be sent", len(missing))
            self._ack_log.damaged |= missing
            self._ack_log.save()
        return readings

    def confirm_readings(self, numbers: SequenceSet, hub_time: float) -> bool:
        """Confirm `numbers` at `hub_time` (Unix seconds); return whether any was unconfirmed."""
        if newly_confirmed := numbers & self.sendable:
            self._ack_log.record_confirmation(newly_confirmed, hub_time)
            self._ack_log.save()
        return bool(newly_confirmed)

    def apply_restore(self, restore_id: str, since: float) -> None:
        """Unconfirm readings confirmed from `since` (Unix seconds) on, once per `restore_id`."""
        if self._ack_log.apply_restore(restore_id, since):
            self._ack_log.save()
            log.info("spool: the hub was restored; %d readings to send", len(self.unconfirmed))

    def _append_readings(self, readings: list[Reading]) -> None:
        try:
            self._records.write(readings)
        except OSError as error:
            if (
                error.errno != errno.ENOSPC
                or self._get_oldest_file_range() & self._get_required_range()
            ):
                raise
            self._evict_oldest_file()
            self._records.write(readings)
        while self._records.stop - self._records.start > self._capacity:
            self._evict_oldest_file()

    def _get_oldest_file_range(self) -> SequenceSet:
        return SequenceSet.from_range(self._records.start, self._records.start + RECORDS_PER_FILE)

    def _get_required_range(self) -> SequenceSet:
        return self.unconfirmed | SequenceSet.from_numbers([self._records.stop])

    def _evict_oldest_file(self) -> None:
        if lost_count := len(self._get_oldest_file_range() & self.unconfirmed):
            log.warning("spool: full; evicted the oldest %d unconfirmed readings", lost_count)
            self._ack_log.evicted_count += lost_count
            self._ack_log.save()
        self._records.drop_oldest_file()


def _assign_timestamp(reading: Reading, clock: NodeClock) -> Reading:
    time = round((reading.uptime + clock.offset) / reading.interval) * reading.interval
    return reading._replace(time=time, source=clock.source, uptime=time - clock.offset)
