"""The node's side of the confirmation protocol in `wire`. No socket and no clock.

- The newest reading is sent immediately. The backlog follows, oldest first, once the hub replies.
- At most `MAX_INFLIGHT_READINGS` are in flight in batches. An ask follows each run of batches.
- Readings still unconfirmed after the reply to a later ask are resent: immediately while the hub
  makes progress, otherwise with exponential backoff.
- A reading too far ahead of the hub's clock is deferred until the hub would accept it.
"""

import json
import logging
import math
import os
from itertools import islice
from typing import NamedTuple

from hazecut_core.model import wire
from hazecut_edge.findings import Finding
from hazecut_edge.spool.queue import Spool
from hazecut_edge.spool.records import Reading
from hazecut_edge.spool.sequences import SequenceSet

log = logging.getLogger(__name__)

BATCH_SIZE = 200
MAX_INFLIGHT_READINGS = 4 * BATCH_SIZE
MIN_RETRY_SECONDS = 1.0
REPLY_TIMEOUT_SECONDS = 10.0
LOSS_REPORT_BACKOFF_SECONDS = 4.0  # Exceeded after several consecutive failed resends.
_MAX_PENDING_ASKS = 16

HUB_TIMEOUT = Finding(
    "fault", "the hub does not answer; check that it runs, its sites and its store"
)
_READINGS_LOST = Finding("fault", "readings do not reach the hub; check the broker's access rules")
_HUB_RESPONDING = Finding("ok", "the hub answers")


class Message(NamedTuple):
    channel: wire.Channel
    payload: bytes


class HubTime(NamedTuple):
    time: float
    round_trip: float


class _PendingAsk(NamedTuple):
    sent_at: float
    inflight: SequenceSet


class DeliverySession:
    """The state of one connection. `interval` is in seconds, and `now` in monotonic seconds."""

    def __init__(self, spool: Spool, interval: int) -> None:
        self.finding = Finding("waiting", "no answer from the hub yet")
        self._spool = spool
        self._ask_interval = min(wire.CONFIRM_EVERY * interval, 600)
        self._max_retry_delay = min(self._ask_interval, 60)
        self._inflight_singles = self._inflight_batched = self._deferred = SequenceSet()
        self._earliest_deferred_time = math.inf
        self._hub_offset: float | None = None
        self._pending_asks: dict[str, _PendingAsk] = {}
        self._next_ask_at = self._resume_at = 0.0
        self._ask_retry_delay = MIN_RETRY_SECONDS
        self._resend_backoff = 0.0
        self._has_progress = self._needs_time = False
        self._reported_state: object = None
        self._reply_deadline = math.inf
        self._newest_sent = -1

    @property
    def has_deferred_readings(self) -> bool:
        return bool(self._deferred)

    def build_messages(self, now: float, status: wire.Status) -> list[Message]:
        """Return the messages to publish at `now`. `ask` and `backlog` are added to `status`."""
        messages = self._build_newest_message() + self._build_batch_messages(now)
        self._needs_time = status["clock"] == "unset"
        backlog = len(self._spool.unconfirmed - self._inflight_singles)
        state = (status["clock"], status["problem"], status["damaged"], backlog > 0)
        if now >= self._next_ask_at or (
            not self._pending_asks and (self._inflight_batched or state != self._reported_state)
        ):
            self._reported_state = state
            ask = self._register_ask(now)
            messages.append(_encode_message("status", {**status, "backlog": backlog, "ask": ask}))
        if now >= self._reply_deadline:
            self.finding = HUB_TIMEOUT
        return messages

    def handle_confirmation(self, payload: bytes, now: float) -> HubTime | None:
        """Apply the confirmation in `payload`; return the hub's time if it replies to an ask."""
        try:
            reply = _parse_confirmation(payload)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            log.warning("hub: ignored an invalid confirmation: %s", error)
            return None
        self._hub_offset = reply["at"] - now
        if reply["at"] + wire.MAX_AHEAD_SECONDS >= self._earliest_deferred_time:
            self._deferred, self._earliest_deferred_time = SequenceSet(), math.inf
        if reply["spool"] == self._spool.id:
            self._apply_confirmation(
                SequenceSet(reply["stored"]), SequenceSet(reply["refused"]), reply["at"]
            )
        for restore in reply["restores"]:
            self._spool.apply_restore(restore["id"], restore["since"])
        is_losing_readings = (
            self._resend_backoff > LOSS_REPORT_BACKOFF_SECONDS and not self._deferred
        )
        self.finding = _READINGS_LOST if is_losing_readings else _HUB_RESPONDING
        self._reply_deadline = math.inf
        if ask := self._pending_asks.get(reply["ask"]):
            self._handle_reply(ask, now)
            return HubTime(reply["time"], now - ask.sent_at) if "time" in reply else None
        if reply["ask"] and not self._pending_asks:
            self._next_ask_at = now  # The hub has resubscribed and may have missed messages.
        return None

    def _get_unsent(self) -> SequenceSet:
        return (
            self._spool.sendable - self._inflight_singles - self._inflight_batched - self._deferred
        )

    def _build_newest_message(self) -> list[Message]:
        seq = self._spool.newest_seq
        if seq == self._newest_sent or seq not in self._get_unsent():
            return []
        self._newest_sent = seq
        readings = self._spool.fetch_readings(SequenceSet.from_numbers([seq]))
        self._inflight_singles |= SequenceSet.from_numbers(reading.seq for reading in readings)
        return [_encode_message("readings", self._build_payload(reading)) for reading in readings]

    def _build_batch_messages(self, now: float) -> list[Message]:
        if self._hub_offset is None or now < self._resume_at:
            return []
        max_time = now + self._hub_offset + wire.MAX_AHEAD_SECONDS
        messages = []
        for _ in range((MAX_INFLIGHT_READINGS - len(self._inflight_batched)) // BATCH_SIZE):
            if not (unsent := self._get_unsent()):
                break
            readings = self._spool.fetch_readings(
                SequenceSet.from_numbers(islice(unsent, BATCH_SIZE))
            )
            future_times = {
                reading.seq: reading.time
                for reading in readings
                if reading.has_trusted_time and reading.time > max_time
            }
            self._deferred |= SequenceSet.from_numbers(future_times)
            self._earliest_deferred_time = min(
                [self._earliest_deferred_time, *future_times.values()]
            )
            if batch := [reading for reading in readings if reading.seq not in future_times]:
                self._inflight_batched |= SequenceSet.from_numbers(reading.seq for reading in batch)
                messages.append(
                    _encode_message("readings", [self._build_payload(reading) for reading in batch])
                )
        return messages

    def _build_payload(self, reading: Reading) -> dict[str, object]:
        time = int(reading.time) if reading.time.is_integer() else reading.time
        return {
            "v": wire.VERSION,
            "spool": self._spool.id,
            "seq": reading.seq,
            "time" if reading.has_trusted_time else "untrusted_time": time,
            **reading.values,
        }

    def _register_ask(self, now: float) -> str:
        ask_id = os.urandom(6).hex()
        self._pending_asks[ask_id] = _PendingAsk(
            now, self._inflight_singles | self._inflight_batched
        )
        if len(self._pending_asks) > _MAX_PENDING_ASKS:
            del self._pending_asks[next(iter(self._pending_asks))]
        self._next_ask_at = now + self._ask_retry_delay
        self._ask_retry_delay = min(2 * self._ask_retry_delay, self._max_retry_delay)
        self._reply_deadline = min(self._reply_deadline, now + REPLY_TIMEOUT_SECONDS)
        return ask_id

    def _apply_confirmation(
        self, stored: SequenceSet, refused: SequenceSet, hub_time: float
    ) -> None:
        if refused_count := len(refused & self._spool.sendable):
            log.warning("hub: permanently refused %d readings; see the hub's log", refused_count)
        confirmed = stored | refused
        if self._spool.confirm_readings(confirmed, hub_time):
            self._has_progress, self._resend_backoff, self._resume_at = True, 0.0, 0.0
        self._inflight_singles -= confirmed
        self._inflight_batched -= confirmed
        self._deferred -= confirmed

    def _handle_reply(self, ask: _PendingAsk, now: float) -> None:
        lost = ask.inflight & (self._inflight_singles | self._inflight_batched)
        self._inflight_singles -= lost
        self._inflight_batched -= lost
        if lost and not self._has_progress:
            self._resume_at = now + self._resend_backoff
            self._resend_backoff = min(
                max(2 * self._resend_backoff, MIN_RETRY_SECONDS), self._max_retry_delay
            )
        self._has_progress = False
        # Later asks stay pending, but their replies predate the resend of `lost`.
        self._pending_asks = {
            ask_id: _PendingAsk(pending_ask.sent_at, pending_ask.inflight - lost)
            for ask_id, pending_ask in self._pending_asks.items()
            if pending_ask.sent_at > ask.sent_at
        }
        if self._pending_asks:
            return
        self._ask_retry_delay = MIN_RETRY_SECONDS
        if now - ask.sent_at > MIN_RETRY_SECONDS and (self._inflight_singles or self._needs_time):
            self._next_ask_at = now  # The reply is stale: the hub was unavailable.
        else:
            self._next_ask_at = now + (
                self._max_retry_delay if self._needs_time else self._ask_interval
            )


def _encode_message(channel: wire.Channel, content: object) -> Message:
    return Message(channel, json.dumps(content, separators=(",", ":")).encode())


def _parse_confirmation(payload: bytes) -> wire.Confirmation:
    """Decode and validate `payload`. Every optional key except `time` gets a default."""
    document = json.loads(payload)
    if document["v"] > wire.VERSION:
        raise ValueError(f"`v` is {document['v']}, above {wire.VERSION}; upgrade this node")
    reply: wire.Confirmation = {
        "v": document["v"],
        "at": _validate_timestamp(document["at"]),
        "spool": str(document.get("spool", "")),
        "stored": [(int(first), int(last)) for first, last in document.get("stored", ())],
        "refused": [(int(first), int(last)) for first, last in document.get("refused", ())],
        "ask": str(document.get("ask", "")),
        "restores": [
            {"id": str(restore["id"]), "since": _validate_timestamp(restore["since"])}
            for restore in document.get("restores", ())
        ],
    }
    if "time" in document:
        reply["time"] = _validate_timestamp(document["time"])
    return reply


def _validate_timestamp(time: float) -> float:
    if not math.isfinite(time):
        raise ValueError(f"expected a finite timestamp, got {time}")
    return time
