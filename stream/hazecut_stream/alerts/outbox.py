"""The alert log, the pending messages with each target's progress, and each site's rule state.

Memory is the working copy, and `flush` writes the changes to alerts.sqlite. Invariants:

- A rule state is committed with the alerts that it raised, so an alert is kept or raised again.
- Nothing is sent before a flush has synced it to disk, or has failed to.
- After a failed flush the changes stay queued, and what was sent meanwhile is saved as sent.
- A recipient is stored by name and a target by hash, never by URL.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from pathlib import Path

import msgspec

from hazecut_core.errors import UnavailableError
from hazecut_core.storage.database import open_database, translate_database_errors
from hazecut_core.storage.queries.past_alerts import ALERTS_FILE_NAME
from hazecut_stream.alerts.alert import Message, RuleResult

log = logging.getLogger(__name__)

_LOCK_TIMEOUT_MILLISECONDS = 2000  # After this, alerts are sent from memory.

_SCHEMA = """
CREATE TABLE IF NOT EXISTS watch (site TEXT PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS alert (
    id TEXT PRIMARY KEY, site TEXT NOT NULL, raised_at INTEGER NOT NULL,
    topic TEXT NOT NULL, payload TEXT NOT NULL, published INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS unpublished ON alert (published) WHERE published = 0;
CREATE TABLE IF NOT EXISTS message (
    recipient TEXT NOT NULL, id TEXT NOT NULL, site TEXT NOT NULL,
    queued_at REAL NOT NULL, content BLOB NOT NULL, PRIMARY KEY (recipient, id)
)
"""
_MIGRATIONS = ("ALTER TABLE message ADD COLUMN progress BLOB NOT NULL DEFAULT '{}'",)

_SAVE_STATE = "REPLACE INTO watch VALUES (?, ?)"
_INSERT_ALERT = "INSERT OR IGNORE INTO alert VALUES (?, ?, ?, ?, ?, 0)"
_MARK_PUBLISHED = "UPDATE alert SET published = 1 WHERE id = ?"
# An upsert keeps the rowid, which is the order of delivery.
_SAVE_MESSAGE = """
INSERT INTO message VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT (recipient, id) DO UPDATE SET progress = excluded.progress
"""
_DELETE_MESSAGE = "DELETE FROM message WHERE recipient = ? AND id = ?"


class Progress(msgspec.Struct, frozen=True, omit_defaults=True):
    """One target's progress with one message. The field names are stored."""

    is_done: bool = False
    sent_part_count: int = 0
    text_hash: str = ""  # Of the text that those parts belong to.
    error: str = ""  # The reason for the last failure.
    failing_since: float = 0
    not_before: float = 0  # From `Retry-After`.
    is_superseded: bool = False  # A newer message of the same site has been delivered.


class PendingMessage(msgspec.Struct, frozen=True):
    message: Message
    queued_at: float  # By the system clock, as are the times in `Progress`.
    progress: dict[str, Progress]  # By target key.

    def get_progress(self, target_key: str) -> Progress:
        return self.progress.get(target_key, Progress())


class Outbox:
    """Thread-safe. Loads only `sites`, because other processors own the rest of the file."""

    def __init__(self, data_directory: Path, sites: Collection[str]) -> None:
        self._path = path = data_directory / ALERTS_FILE_NAME
        self._connection = connection = open_database(path, _SCHEMA, _MIGRATIONS)
        self._memory_lock, self._flush_lock = threading.Lock(), threading.Lock()
        # The unsaved statements in order, each under a key that a later change replaces.
        self._changes: dict[tuple[str, ...], tuple[str, tuple[object, ...]]] = {}
        self._staged: list[RuleResult] = []
        self._messages: dict[str, dict[str, PendingMessage]] = {}  # By recipient and id.
        self._is_closed = False
        self.released_count = 0  # Of messages, since the start.
        self.write_error = ""
        query = "SELECT site, id, topic, payload FROM alert WHERE published = 0 ORDER BY rowid"
        with translate_database_errors(path):
            connection.execute(f"PRAGMA busy_timeout = {_LOCK_TIMEOUT_MILLISECONDS}")
            self._states: dict[str, bytes] = dict(connection.execute("SELECT * FROM watch"))
            self._unpublished: dict[str, tuple[str, str]] = {
                alert_id: (topic, payload)
                for site, alert_id, topic, payload in connection.execute(query)
                if site in sites
            }
            for pending in _select_messages(connection):
                message = pending.message
                if message.site in sites:
                    self._messages.setdefault(message.recipient, {})[message.id] = pending

    def get_state(self, site: str) -> bytes | None:
        return self._states.get(site)

    def enqueue_result(self, site: str, state: bytes, result: RuleResult) -> None:
        """Queue `state` and `result` for the next flush. Never waits for the disk."""
        with self._memory_lock:
            if state != self._states.get(site):
                self._states[site] = state
                self._changes["state", site] = _SAVE_STATE, (site, state)
            for alert in result.alerts:
                row = (alert.id, alert.site, alert.raised_at, alert.topic, alert.encode_payload())
                self._changes.setdefault(("alert", alert.id), (_INSERT_ALERT, row))
            for message in result.messages:
                if message.id not in self._messages.get(message.recipient, ()):
                    self._queue_message_write(PendingMessage(message, time.time(), {}))
            if result.alerts or result.messages:
                self._staged.append(result)

    def flush(self) -> None:
        """Commit all queued changes with one sync, then release the staged results for sending."""
        with self._flush_lock:
            if self._is_closed:
                return
            with self._memory_lock:
                changes, self._changes = self._changes, {}
                staged, self._staged = self._staged, []
            is_saved = not changes or self._commit_changes(changes.values())
            with self._memory_lock:
                if not is_saved:
                    self._changes = changes | self._changes
                for result in staged:
                    self._release_result(result)

    def get_unpublished(self) -> list[tuple[str, tuple[str, str]]]:
        """Return each alert's id with its topic and payload, oldest first."""
        with self._memory_lock:
            return list(self._unpublished.items())

    def mark_published(self, alert_id: str) -> None:
        with self._memory_lock:
            self._unpublished.pop(alert_id, None)
            self._changes["published", alert_id] = _MARK_PUBLISHED, (alert_id,)

    def get_pending(self, recipient: str) -> list[PendingMessage]:
        """Return the messages that some target of `recipient` lacks, oldest first."""
        with self._memory_lock:
            return list(self._messages.get(recipient, {}).values())

    def update_progress(
        self, recipient: str, target_key: str, progress_by_id: Mapping[str, Progress]
    ) -> None:
        with self._memory_lock:
            messages = self._messages[recipient]
            for message_id, progress in progress_by_id.items():
                old = messages[message_id]
                messages[message_id] = updated = PendingMessage(
                    old.message, old.queued_at, old.progress | {target_key: progress}
                )
                self._queue_message_write(updated)

    def delete_delivered(self, recipient: str, target_keys: Collection[str]) -> None:
        """Delete the messages of `recipient` that are done for all of `target_keys`."""
        with self._memory_lock:
            messages = self._messages.get(recipient, {})
            for message_id, pending in list(messages.items()):
                if all(pending.get_progress(key).is_done for key in target_keys):
                    del messages[message_id]
                    row_key = (recipient, message_id)
                    self._changes["message", *row_key] = _DELETE_MESSAGE, row_key

    def close(self) -> None:
        self.flush()
        with self._flush_lock:
            self._is_closed = True
            self._connection.close()

    def _queue_message_write(self, pending: PendingMessage) -> None:
        message = pending.message
        content, progress = msgspec.json.encode(message), msgspec.json.encode(pending.progress)
        row = (message.recipient, message.id, message.site, pending.queued_at, content, progress)
        self._changes["message", message.recipient, message.id] = _SAVE_MESSAGE, row

    def _release_result(self, result: RuleResult) -> None:
        for alert in result.alerts:
            self._unpublished.setdefault(alert.id, (alert.topic, alert.encode_payload()))
        for message in result.messages:
            messages = self._messages.setdefault(message.recipient, {})
            messages.setdefault(message.id, PendingMessage(message, time.time(), {}))
        self.released_count += len(result.messages)

    def _commit_changes(self, statements: Collection[tuple[str, tuple[object, ...]]]) -> bool:
        try:
            with translate_database_errors(self._path), self._connection:
                for statement, parameters in statements:
                    self._connection.execute(statement, parameters)
        except UnavailableError as error:
            if not self.write_error:
                log.error("%s; alerts are sent from memory, and saved when possible", error)
            self.write_error = f"{ALERTS_FILE_NAME} cannot be written ({error.__cause__})"
            return False
        if self.write_error:
            log.info("%s is writable again, and up to date", self._path)
        self.write_error = ""
        return True


def read_pending_messages(data_directory: Path) -> list[PendingMessage]:
    """Read the saved messages without changing the file, whether or not a hub is running."""
    path = data_directory.absolute() / ALERTS_FILE_NAME
    if not path.exists():
        return []
    uri = f"{path.as_uri()}?mode=ro"
    with translate_database_errors(path), closing(sqlite3.connect(uri, uri=True)) as connection:
        return list(_select_messages(connection))


def _select_messages(connection: sqlite3.Connection) -> Iterator[PendingMessage]:
    rows = connection.execute("SELECT * FROM message ORDER BY rowid")
    # A file that no hub has migrated yet has no `progress` column.
    for _recipient, _id, _site, queued_at, content, *progress in rows:
        yield PendingMessage(
            msgspec.json.decode(content, type=Message),
            queued_at,
            msgspec.json.decode(progress[0], type=dict[str, Progress]) if progress else {},
        )
