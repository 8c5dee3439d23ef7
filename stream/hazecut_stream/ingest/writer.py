"""Write batches of readings to the store, in a background thread."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import iconcat

import numpy as np
import polars as pl

from hazecut_core.errors import RejectedError, UnavailableError
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import HELD, READING, UNPLACED, Table
from hazecut_stream.decoders.rows import ENVELOPE_SCHEMA, ROW_SCHEMA, Row
from hazecut_stream.ingest.held import ClockState, HeldReading, HeldStore
from hazecut_stream.ingest.nodes import PendingMessage
from hazecut_stream.ingest.screening import screen_batch
from hazecut_stream.windowing.write_gate import WriteGate
from hazecut_stream.worker import RETRY_SECONDS

log = logging.getLogger(__name__)

_ROW_DTYPES = pl.Schema(ROW_SCHEMA)

_STALL_SECONDS = 2  # A write that takes longer is reported as stalled.
_TIMED_COLUMNS = ("time", "pm25")
_EMPTY_TABLE = pl.DataFrame(schema=ROW_SCHEMA | {"site": str, "node": str})


@dataclass(frozen=True)
class WriteResult:
    """The result of one write."""

    messages: list[PendingMessage]
    rows: pl.DataFrame  # The timed readings that were stored.
    rejected: set[int] = field(default_factory=set)  # The `id` of each row that the store rejected.
    held: list[HeldReading] = field(default_factory=list)
    released: Counter[tuple[str, str]] = field(default_factory=Counter)  # By site and node.


class BatchWriter:
    """Runs one write at a time in the background, and retries it until the store accepts it."""

    def __init__(self, store: Store, sites: Iterable[str], gate: WriteGate) -> None:
        self._store, self._gate = store, gate
        self._held_store = HeldStore(store, sites)
        self.problem = ""
        self._last_rejection = ""
        self._pool = ThreadPoolExecutor(1, "writer")
        self._task: Callable[[], WriteResult] | None = None
        self._release_request: ClockState | None = None
        self._attempt: Future[WriteResult] | None = None
        self._retry_at = self._started_at = 0.0
        self.batch: list[PendingMessage] = []  # Being written or retried.

    @property
    def is_writing(self) -> bool:
        return self._attempt is not None

    @property
    def is_idle(self) -> bool:
        return self._task is None and self._release_request is None

    @property
    def is_backing_off(self) -> bool:
        return time.monotonic() < self._retry_at

    @property
    def is_stalled(self) -> bool:
        """Whether the last attempt failed, or the current one is overdue. Thread-safe."""
        is_overdue = self.is_writing and time.monotonic() - self._started_at >= _STALL_SECONDS
        return is_overdue or bool(self.problem)

    @property
    def is_releasing(self) -> bool:
        return self._release_request is not None or (self._task is not None and not self.batch)

    def request_release(self, clock: ClockState) -> None:
        """Make the next write store the held readings that `clock` can now date."""
        self._release_request = clock

    def start_write(self, dequeue_batch: Callable[[], list[PendingMessage]]) -> None:
        """Retry the failed task, else start a release, else write what `dequeue_batch` gives."""
        if self.is_writing or self.is_backing_off:
            return
        if self._task is None and self._release_request is not None:
            self._task = partial(self._release_held, self._release_request)
            self._release_request = None
        if self._task is None:
            self.batch = dequeue_batch()
            self._task = partial(self._write_batch, self.batch)
        self._started_at = time.monotonic()
        self._attempt = self._pool.submit(self._task)

    def await_result(self, timeout: float | None) -> WriteResult | None:
        """Return the result of a write that succeeds within `timeout` seconds, else None."""
        if self._attempt is None or not wait([self._attempt], timeout).done:
            return None
        attempt, self._attempt = self._attempt, None
        try:
            result = attempt.result()
        except UnavailableError as error:
            if not self.problem:
                log.warning("%s; readings wait until it is back", error)
            self.problem = str(error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return None
        self._task, self.batch, self.problem = None, [], ""
        return result

    def close(self) -> None:
        self._pool.shutdown()

    def _write_batch(self, batch: list[PendingMessage]) -> WriteResult:
        held = screen_batch(self._store, batch)
        groups = [message.decoded.rows for message in batch]
        if screened := {id(reading.row) for reading in held}:
            groups = [[row for row in group if id(row) not in screened] for group in groups]
        timed, table = _build_table(batch, groups, _TIMED_COLUMNS)
        stored, indices = self._write_readings(table.with_columns(to_datetime()))
        rejected = {id(timed[index]) for index in indices}
        undated_groups = [message.decoded.undated for message in batch]
        undated, table = _build_table(batch, undated_groups, ENVELOPE_SCHEMA)
        if undated:
            indices = self._write_accepted_rows(
                UNPLACED, table.with_columns(time=to_datetime("seq"))
            )
            rejected |= {id(undated[index]) for index in indices}
        held += [reading for message in batch for reading in message.held]
        if held:
            indices = self._write_accepted_rows(HELD, self._held_store.build_table(held))
            rejected |= {id(held[index].row) for index in indices}
            held = [reading for reading in held if id(reading.row) not in rejected]
        promoted = [reading for message in batch for reading in message.promoted]
        for reading in promoted:
            self._held_store.delete_reading(reading)
        released = Counter((reading.site, reading.node) for reading in promoted)
        return WriteResult(batch, stored, rejected, held, released)

    def _release_held(self, clock: ClockState) -> WriteResult:
        releases = list(self._held_store.find_releases(clock))
        if not releases:
            return WriteResult([], _EMPTY_TABLE)
        table = pl.concat(
            release.rows.select("time", "node", *QUANTITIES, site=pl.lit(release.site))
            for release in releases
        )
        stored, indices = self._write_readings(table)
        with_rejections = set(table[indices].select("site", "node").rows())
        released: Counter[tuple[str, str]] = Counter()
        for release in releases:
            if (release.site, release.node) not in with_rejections:
                self._held_store.delete_release(release)
                released[release.site, release.node] += len(release.rows)
        log.info("stored %d readings that were held while the hub's clock was behind", len(stored))
        return WriteResult([], stored, released=released)

    def _write_readings(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[int]]:
        """Return the stored rows and the indices of the rejected rows."""
        by_site = rows.group_by("site").agg((to_epoch_seconds() // HOUR * HOUR).unique())
        with self._gate.track_write(dict(by_site.rows())):
            indices = self._write_accepted_rows(READING, rows)
        stored = rows.filter(~pl.int_range(pl.len()).is_in(indices)) if indices else rows
        return stored, indices

    def _write_accepted_rows(self, table: Table, rows: pl.DataFrame, offset: int = 0) -> list[int]:
        """Return the indices of the rows that the store rejects, found by bisection."""
        try:
            self._store.write_sites(table, rows)
        except RejectedError as error:
            if len(rows) == 1:
                if str(error) != self._last_rejection:
                    log.warning("%s", error)
                self._last_rejection = str(error)
                return [offset]
            middle = len(rows) // 2
            indices = self._write_accepted_rows(table, rows[:middle], offset)
            return indices + self._write_accepted_rows(table, rows[middle:], offset + middle)
        return []


def build_reading_table(messages: list[PendingMessage]) -> pl.DataFrame:
    """Return the timed readings of `messages`, with `site` and `node`."""
    groups = [message.decoded.rows for message in messages]
    _, table = _build_table(messages, groups, _TIMED_COLUMNS)
    return table.with_columns(to_datetime())


def _build_table(
    batch: list[PendingMessage], groups: Sequence[Sequence[Row]], required: Collection[str]
) -> tuple[list[Row], pl.DataFrame]:
    """Flatten `groups`, one for each message of `batch`, into a list and a table.

    The table has `site`, `node`, the `required` columns and the quantities that any row has.
    """
    rows: list[Row] = reduce(iconcat, groups, [])
    if not rows:
        return rows, _EMPTY_TABLE
    senders = pl.DataFrame(
        {
            "site": [message.node.site for message in batch],
            "node": [message.node.name for message in batch],
        }
    )[np.repeat(np.arange(len(batch)), [len(group) for group in groups])]
    # Slicing one flat list is twice as fast as `zip(*rows)`.
    values: list[object] = reduce(iconcat, rows, [])
    columns = senders.get_columns()
    for index, name in enumerate(ROW_SCHEMA):
        if name in required or name in QUANTITIES:
            column = values[index :: len(ROW_SCHEMA)]
            if name in required or not _is_all_null(column):
                columns.append(pl.Series(name, column, _ROW_DTYPES[name]))
    return rows, pl.DataFrame(columns)


def _is_all_null(values: list[object]) -> bool:
    return values[0] is None and values.count(None) == len(values)
