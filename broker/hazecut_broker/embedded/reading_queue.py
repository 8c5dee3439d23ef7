"""The embedded broker's durable queue of readings that the stream processor has yet to store."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from pathlib import Path

from paho.mqtt.matcher import MQTTMatcher

from hazecut_broker.accounts import Accounts
from hazecut_broker.embedded.packets import Message
from hazecut_core.errors import UnavailableError
from hazecut_core.model.topics import ACCOUNTS_POLL_SECONDS
from hazecut_core.storage.database import open_database, translate_database_errors

log = logging.getLogger(__name__)

# The same limits as in mosquitto.conf.
MAX_QUEUED_MESSAGES = 500_000
MAX_QUEUED_BYTES = 128 * 1024 * 1024

_RETRY_SECONDS = 0.5
_SCHEMA = "CREATE TABLE message (id INTEGER PRIMARY KEY, topic TEXT, payload BLOB)"


class ReadingQueue:
    """Messages from the devices of `sites`, in memory and in the SQLite file at `path`.

    The changes of one event loop iteration share a transaction, and so one fsync.
    """

    def __init__(
        self, path: Path, sites: Collection[str], get_accounts: Callable[[], Accounts] = dict
    ) -> None:
        self._get_accounts, self._refresh_at = get_accounts, 0.0
        self._accounts: Accounts = {}
        self._own_filters = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._path, self._sites = path, frozenset(sites)
        self._connection = open_database(path, _SCHEMA)
        with translate_database_errors(path):
            rows = self._connection.execute("SELECT * FROM message ORDER BY id").fetchall()
        self.messages = {id_: Message(topic, payload, 1) for id_, topic, payload in rows}
        self._last_id: int = max(self.messages, default=0)
        self._byte_count = sum(message.byte_count for message in self.messages.values())
        self._pending_inserts: dict[int, Message] = {}
        self._pending_deletes: list[tuple[int]] = []
        self._callbacks: list[Callable[[], None]] = []
        self._is_commit_scheduled = self._is_failing = False

    @property
    def is_full(self) -> bool:
        return len(self.messages) >= MAX_QUEUED_MESSAGES or self._byte_count >= MAX_QUEUED_BYTES

    def matches_topic(self, topic: str) -> bool:
        match topic.split("/", 3):
            case ["hazecut", site, _, channel]:
                return site in self._sites and channel not in ("status", "confirm")
        if time.monotonic() >= self._refresh_at:
            self._refresh_own_filters()
        return any(self._own_filters.iter_match(topic))  # type: ignore[no-untyped-call]

    def add_message(self, message: Message) -> int:
        """Return the queue id of `message`, which is durable only after the next commit."""
        self._last_id += 1
        queued_message = Message(message.topic, message.payload, 1)
        self.messages[self._last_id] = self._pending_inserts[self._last_id] = queued_message
        self._byte_count += message.byte_count
        self._schedule_commit()
        return self._last_id

    def remove_message(self, queue_id: int) -> None:
        if (message := self.messages.pop(queue_id, None)) is None:
            return
        self._byte_count -= message.byte_count
        if self._pending_inserts.pop(queue_id, None) is None:
            self._pending_deletes.append((queue_id,))
        self._schedule_commit()

    def call_when_durable(self, callback: Callable[[], None]) -> None:
        """Run `callback` once every message added so far is on disk or has been removed."""
        self._callbacks.append(callback)
        self._schedule_commit()

    def close(self) -> None:
        self._write_changes()
        self._connection.close()

    def _refresh_own_filters(self) -> None:
        self._refresh_at = time.monotonic() + ACCOUNTS_POLL_SECONDS
        if (accounts := self._get_accounts()) != self._accounts:
            self._accounts = accounts
            self._own_filters = MQTTMatcher()  # type: ignore[no-untyped-call]
            for account in accounts.values():
                if account.site in self._sites and not account.revoked:
                    for topic_filter in account.topics:
                        self._own_filters[topic_filter] = True

    def _schedule_commit(self, delay_seconds: float = 0) -> None:
        if not self._is_commit_scheduled:
            self._is_commit_scheduled = True
            asyncio.get_running_loop().call_later(delay_seconds, self._commit_changes)

    def _commit_changes(self) -> None:
        self._is_commit_scheduled = False
        if not self._write_changes():
            self._schedule_commit(_RETRY_SECONDS)
        if not self._pending_inserts:
            callbacks, self._callbacks = self._callbacks, []
            for callback in callbacks:
                callback()

    def _write_changes(self) -> bool:
        rows = [
            (id_, message.topic, message.payload) for id_, message in self._pending_inserts.items()
        ]
        try:
            with translate_database_errors(self._path), self._connection as connection:
                if rows:
                    connection.executemany("REPLACE INTO message VALUES (?, ?, ?)", rows)
                if self._pending_deletes:
                    connection.executemany(
                        "DELETE FROM message WHERE id = ?", self._pending_deletes
                    )
        except UnavailableError as error:
            if not self._is_failing:
                log.warning("%s; readings are acknowledged only once they are saved", error)
            self._is_failing = True
            return False
        self._pending_inserts, self._pending_deletes, self._is_failing = {}, [], False
        return True
