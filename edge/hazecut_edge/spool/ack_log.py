"""The spool's `ledger` file: which readings need no resend. Losing it causes only duplicates."""

import json
import logging
import os
import zlib
from contextlib import suppress
from pathlib import Path

from hazecut_edge.spool.sequences import SequenceSet

log = logging.getLogger(__name__)

_DAY_SECONDS = 86_400
_MAX_HISTORY_DAYS = 400


class AckLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        stored = json.loads(self._read_body())
        self.confirmed = SequenceSet(stored.get("settled", ()))
        self.damaged = SequenceSet(stored.get("damaged", ()))
        self.evicted_count: int = stored.get("evicted", 0)
        self._restore_ids: list[str] = stored.get("restores", [])
        # The lowest sequence number confirmed on each day of the hub's clock.
        self._min_seq_by_day: dict[int, int] = dict(stored.get("lowest", ()))

    def record_confirmation(self, numbers: SequenceSet, hub_time: float) -> None:
        """Mark the non-empty `numbers` as confirmed at `hub_time`, in Unix seconds."""
        day, min_seq = int(hub_time // _DAY_SECONDS), numbers.ranges[0][0]
        self._min_seq_by_day[day] = min(min_seq, self._min_seq_by_day.get(day, min_seq))
        self.confirmed |= numbers

    def apply_restore(self, restore_id: str, since: float) -> bool:
        """Revoke at least the confirmations from `since` on, in Unix seconds.

        Return False if `restore_id` was already applied.
        """
        if restore_id in self._restore_ids:
            return False
        self._restore_ids.append(restore_id)
        first_day = since // _DAY_SECONDS
        if first_day < min(self._min_seq_by_day, default=0):
            self.confirmed = SequenceSet()
        elif lost_seqs := [seq for day, seq in self._min_seq_by_day.items() if day >= first_day]:
            self.confirmed &= SequenceSet.from_range(0, min(lost_seqs))
        return True

    def save(self) -> None:
        body = json.dumps(
            {
                "settled": self.confirmed.ranges,
                "damaged": self.damaged.ranges,
                "evicted": self.evicted_count,
                "restores": self._restore_ids,
                "lowest": sorted(self._min_seq_by_day.items())[-_MAX_HISTORY_DAYS:],
            }
        ).encode()
        temporary_path = self._path.with_suffix(".new")
        try:
            with temporary_path.open("wb") as file:
                file.write(_compute_checksum(body) + b"\n" + body)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(self._path)
        except OSError as error:
            # Not fatal: delivery must continue, since it frees space on a full disk.
            log.warning("spool: cannot write %s: %s", self._path, error.strerror)

    def _read_body(self) -> bytes:
        with suppress(OSError):
            checksum, _, body = self._path.read_bytes().partition(b"\n")
            if checksum == _compute_checksum(body):
                return body
        if self._path.exists():
            log.warning("spool: %s is damaged, so every reading will be sent again", self._path)
        return b"{}"


def _compute_checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)
