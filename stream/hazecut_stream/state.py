"""`state.sqlite`: each site's progress, checkpoints and dirty ranges. Times are Unix seconds."""

import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from hazecut_core.model.time import DAY
from hazecut_core.model.wire import Restore
from hazecut_core.storage.database import open_database, translate_database_errors
from hazecut_stream.digest import compute_digest

ALL_TIME = (0, 2**40)

_SCHEMA = """
CREATE TABLE IF NOT EXISTS hub (one INTEGER PRIMARY KEY, id TEXT, servers TEXT);
INSERT OR IGNORE INTO hub VALUES (1, lower(hex(randomblob(6))), '');
CREATE TABLE IF NOT EXISTS site (
    name TEXT PRIMARY KEY, closed_until INTEGER, recipe TEXT, places BLOB, pipeline BLOB);
CREATE TABLE IF NOT EXISTS checkpoint (
    site TEXT, time INTEGER, pipeline BLOB, PRIMARY KEY (site, time));
CREATE TABLE IF NOT EXISTS mark (
    id INTEGER PRIMARY KEY AUTOINCREMENT, site TEXT, start INTEGER, end INTEGER,
    UNIQUE (site, start, end));
CREATE TABLE IF NOT EXISTS restore (id TEXT, since REAL)
"""

# Late readings are mostly recent, so older checkpoints are thinned out.
_DAILY_RETENTION_SECONDS = 35 * DAY
_SPARSE_INTERVAL_SECONDS = 16 * DAY


@dataclass(frozen=True)
class Progress:
    closed_until: int
    config_hash: str  # Of the settings that the stored hours were derived with.
    locations: bytes
    pipeline: bytes


class DirtyRange(NamedTuple):
    """Readings in [`start`, `end`) changed, so every result from `start` on may be stale."""

    id: int
    start: int
    end: int


def get_next_checkpoint_time(after: int, closed_until: int) -> int:
    """Return the first checkpoint time after `after`: daily near `closed_until`, else sparse."""
    midnight = after // DAY * DAY + DAY
    sparse = after // _SPARSE_INTERVAL_SECONDS * _SPARSE_INTERVAL_SECONDS + _SPARSE_INTERVAL_SECONDS
    return min(sparse, max(midnight, (closed_until - _DAILY_RETENTION_SECONDS) // DAY * DAY + DAY))


class HubState:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, data_directory: Path) -> None:
        self._path = data_directory / "state.sqlite"
        self._connection = open_database(self._path, _SCHEMA)
        self._lock = threading.Lock()
        self.id: str = self._execute_statement("SELECT id FROM hub")[0][0]

    def close(self) -> None:
        self._connection.close()

    def lock_sensor_hours(self, site: str) -> FileLock:
        """Return the lock that keeps a replay from writing back sensor-hours being deleted."""
        return FileLock(self._path.parent / "locks" / f"{compute_digest(site)}-sensor-hours.lock")

    def has_reached_servers(self, servers_hash: str) -> bool:
        """Return whether the last successful start used the servers of `servers_hash`."""
        return bool(self._execute_statement("SELECT 1 FROM hub WHERE servers = ?", servers_hash))

    def record_servers(self, servers_hash: str) -> None:
        self._execute_statement("UPDATE hub SET servers = ?", servers_hash)

    def list_restores(self) -> list[Restore]:
        return [
            {"id": id_, "since": since}
            for id_, since in self._execute_statement("SELECT * FROM restore")
        ]

    def record_restore(self, since: float) -> None:
        """Record a restore: nodes resend what was confirmed from `since` on, and sites replay."""
        with self._open_transaction() as database:
            database.execute("INSERT INTO restore VALUES (?, ?)", (secrets.token_hex(6), since))
            database.execute("DELETE FROM site")

    def get_progress(self, site: str) -> Progress | None:
        rows = self._execute_statement("SELECT * FROM site WHERE name = ?", site)
        return Progress(*rows[0][1:]) if rows else None

    def save_progress(
        self, site: str, progress: Progress, dirty: Iterable[tuple[int, int]] = ()
    ) -> None:
        with self._open_transaction() as database:
            database.execute("REPLACE INTO site VALUES (?, ?, ?, ?, ?)", (site, *astuple(progress)))
            _insert_dirty_ranges(database, ((site, *period) for period in dirty))

    def find_checkpoint_before(self, site: str, time: int) -> tuple[int, bytes | None]:
        """Return the time and state of the last checkpoint at or before `time`, or (0, None)."""
        rows = self._execute_statement(
            "SELECT time, pipeline FROM checkpoint WHERE site = ? AND time <= ? "
            "ORDER BY time DESC LIMIT 1",
            site,
            time,
        )
        return (rows[0][0], rows[0][1]) if rows else (0, None)

    def drop_checkpoints(self, site: str, after: int, until: int) -> None:
        """Delete the checkpoints of `site` in (`after`, `until`]."""
        statement = "DELETE FROM checkpoint WHERE site = ? AND time > ? AND time <= ?"
        self._execute_statement(statement, site, after, until)

    def delete_progress(self, site: str) -> None:
        """Delete the progress of `site`, so that its next processor derives everything again."""
        self._execute_statement("DELETE FROM site WHERE name = ?", site)

    def save_checkpoint(self, site: str, time: int, pipeline: bytes) -> None:
        """Save the `pipeline` state at `time`, and thin out the older checkpoints."""
        with self._open_transaction() as database:
            database.execute("REPLACE INTO checkpoint VALUES (?, ?, ?)", (site, time, pipeline))
            database.execute(
                "DELETE FROM checkpoint WHERE site = ? AND time < ? AND time % ? != 0",
                (site, time - _DAILY_RETENTION_SECONDS, _SPARSE_INTERVAL_SECONDS),
            )

    def mark_dirty(self, periods: Iterable[tuple[str, int, int]]) -> None:
        """Add a dirty range for each (site, start, end) of `periods`."""
        with self._open_transaction() as database:
            _insert_dirty_ranges(database, periods)

    def list_dirty_ranges(self, site: str) -> list[DirtyRange]:
        """List the dirty ranges of `site`, ordered by start."""
        rows = self._execute_statement(
            "SELECT id, start, end FROM mark WHERE site = ? ORDER BY start", site
        )
        return [DirtyRange(*row) for row in rows]

    def get_latest_dirty_ids(self) -> dict[str, int]:
        """Return the highest dirty range id of each site that has a dirty closed hour."""
        return dict(
            self._execute_statement(
                "SELECT site, max(id) FROM mark JOIN site ON name = site "
                "WHERE start < closed_until GROUP BY site"
            )
        )

    def is_up_to_date(self, site: str) -> bool:
        """Return whether every closed hour of `site` is derived from all of its readings."""
        return self.get_progress(site) is not None and site not in self.get_latest_dirty_ids()

    def clear_dirty_ranges(self, site: str, max_id: int, closed_until: int) -> None:
        """Delete the ranges with ids up to `max_id`, except their parts from `closed_until` on."""
        with self._open_transaction() as database:
            parameters = {"site": site, "max_id": max_id, "until": closed_until}
            condition = "site = :site AND id <= :max_id AND start < :until"
            database.execute(
                f"UPDATE OR IGNORE mark SET start = :until WHERE {condition} "
                f"AND end > :until AND end < {ALL_TIME[1]}",
                parameters,
            )
            database.execute(f"DELETE FROM mark WHERE {condition}", parameters)

    def truncate_dirty_ranges(self, site: str, until: int) -> None:
        """Drop the part of each dirty range from `until` on. `ALL_TIME` stays whole."""
        with self._open_transaction() as database:
            database.execute("DELETE FROM mark WHERE site = ? AND start >= ?", (site, until))
            database.execute(
                "UPDATE OR REPLACE mark SET end = ? WHERE site = ? AND end > ? AND end < ?",
                (until, site, until, ALL_TIME[1]),
            )

    def _execute_statement(self, statement: str, *values: object) -> list[Any]:
        with self._open_transaction() as database:
            return database.execute(statement, values).fetchall()

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, translate_database_errors(self._path), self._connection:
            yield self._connection


def _insert_dirty_ranges(
    database: sqlite3.Connection, periods: Iterable[tuple[str, int, int]]
) -> None:
    # REPLACE gives a range a new id, so that a running replay does not clear it.
    database.executemany("REPLACE INTO mark (site, start, end) VALUES (?, ?, ?)", periods)
