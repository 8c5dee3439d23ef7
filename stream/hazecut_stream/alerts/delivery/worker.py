"""Send the outbox's messages to one target: in order, at least once, on the target's own thread.

A temporary failure pauses the target, so that order is kept. A rejection pauses only that message.
A message that is superseded or over a day old is not sent in full, but named in a summary.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from hazecut_core.config.settings import Site
from hazecut_core.i18n import (
    Text,
    _,
    join_texts,
    ngettext,
)
from hazecut_core.model.time import DAY, HOUR, Clock
from hazecut_stream.alerts.alert import Message
from hazecut_stream.alerts.delivery.receivers import Receiver
from hazecut_stream.alerts.delivery.targets import DeliveryError, Target
from hazecut_stream.alerts.formatting import format_day_and_time, to_local_time, truncate_list
from hazecut_stream.alerts.messages import get_language
from hazecut_stream.alerts.outbox import Outbox, PendingMessage, Progress

log = logging.getLogger(__name__)

_DELAY_NOTICE_SECONDS = 900
_POLL_SECONDS = 30  # Between checks for the end of quiet hours.
_MIN_RETRY_SECONDS = 1
_MIN_REJECTED_RETRY_SECONDS = 5
_MAX_RETRY_SECONDS = 300
_MAX_RETRY_AFTER_SECONDS = HOUR
# After this long, a message that always gets HTTP 500 is taken to be the cause of that error.
_SERVER_ERROR_LIMIT_SECONDS = 900
_MAX_CONNECTIONS = 4  # For each recipient: mail servers limit a client's connections.


class DeliveryWorker(threading.Thread):
    def __init__(
        self,
        receiver: Receiver,
        target: Target,
        connection_slots: threading.Semaphore,
        outbox: Outbox,
        sites: Mapping[str, Site],
        clock: Clock,
    ) -> None:
        super().__init__(name=f"delivery to {target.label}", daemon=True)
        self._recipient, self._target = receiver.recipient, target
        self._target_keys = [sibling.key for sibling in receiver.targets]
        self._connection_slots = connection_slots
        self._outbox, self._sites, self._clock = outbox, sites, clock
        self._wake_event, self._stop_event = threading.Event(), threading.Event()
        # Monotonic times. A restart resets them, because the operator may have fixed the URL.
        self._target_retry_at = 0.0
        self._message_retry_at: dict[str, float] = {}

    def notify_pending(self) -> None:
        self._wake_event.set()

    def request_stop(self) -> None:
        """End the thread once nothing is due. Other messages wait for the next start."""
        self._stop_event.set()
        self._wake_event.set()

    def run(self) -> None:
        self._outbox.delete_delivered(self._recipient.name, self._target_keys)
        not_before = max((self._get_progress(p).not_before for p in self._get_unsent()), default=0)
        delay = min(not_before - time.time(), _MAX_RETRY_AFTER_SECONDS)
        self._target_retry_at = time.monotonic() + delay
        while True:
            self._wake_event.clear()
            is_stopping, checked_at = self._stop_event.is_set(), time.monotonic()
            if checked_at >= self._target_retry_at and self._send_next():
                continue
            if is_stopping:
                return
            retry_times = [self._target_retry_at, *self._message_retry_at.values()]
            delays = [due - time.monotonic() for due in retry_times if due > checked_at]
            self._wake_event.wait(min([_POLL_SECONDS, *delays]))

    def _get_progress(self, pending: PendingMessage) -> Progress:
        return pending.get_progress(self._target.key)

    def _get_unsent(self) -> list[PendingMessage]:
        messages = self._outbox.get_pending(self._recipient.name)
        return [pending for pending in messages if not self._get_progress(pending).is_done]

    def _send_next(self) -> bool:
        """Make one attempt. Return False if no message is due."""
        now = self._clock()
        unsent = [
            pending
            for pending in self._get_unsent()
            if not self._recipient.is_quiet_time(
                to_local_time(self._sites[pending.message.site], now).time()
            )
        ]
        missed = [pending for pending in unsent if self._is_missed(pending)]
        if any(map(self._is_due, missed)):
            self._send_message(self._build_summary([pending.message for pending in missed]), missed)
            return True
        if pending := next((p for p in unsent if self._is_due(p) and not self._is_missed(p)), None):
            if self._send_message(self._add_delay_notice(pending, now), [pending]):
                self._mark_older_superseded(pending, unsent)
            return True
        return False

    def _is_missed(self, pending: PendingMessage) -> bool:
        return self._get_progress(pending).is_superseded or time.time() - pending.queued_at > DAY

    def _is_due(self, pending: PendingMessage) -> bool:
        return time.monotonic() >= self._message_retry_at.get(pending.message.id, 0)

    def _send_message(self, message: Message, covered: Sequence[PendingMessage]) -> bool:
        """Send the unsent parts of `message`, which stands for the `covered` messages."""
        progress, text_hash = self._get_progress(covered[0]), _hash_text(message)
        sent_count = progress.sent_part_count if progress.text_hash == text_hash else 0
        progress = replace(progress, text_hash=text_hash, sent_part_count=sent_count)
        try:
            parts = self._target.render_parts(message)
            for number, part in enumerate(parts[sent_count:], start=sent_count + 1):
                with self._connection_slots:
                    self._target.send_part(part)
                if number < len(parts):
                    progress = replace(progress, sent_part_count=number)
                    self._save_progress({covered[0].message.id: progress})
        except DeliveryError as error:
            self._record_failure(error, message, covered, progress)
            return False
        if progress.error:
            log.info("%s is reached again", self._target.label)
        updates = {pending.message.id: Progress(is_done=True) for pending in covered}
        self._save_progress(updates)
        return True

    def _mark_older_superseded(
        self, delivered: PendingMessage, unsent: Sequence[PendingMessage]
    ) -> None:
        """A rejected warning must not arrive in full after the all-clear that ended it."""
        self._save_progress(
            {
                older.message.id: replace(self._get_progress(older), is_superseded=True)
                for older in unsent[: unsent.index(delivered)]
                if older.message.site == delivered.message.site
            }
        )

    def _record_failure(
        self,
        error: DeliveryError,
        message: Message,
        covered: Sequence[PendingMessage],
        progress: Progress,
    ) -> None:
        now = time.time()
        failing_since = progress.failing_since or now
        failing_seconds = now - failing_since
        is_rejected = error.is_rejection or (
            error.reason == progress.error == "HTTP 500"
            and not error.retry_after_seconds
            and failing_seconds > _SERVER_ERROR_LIMIT_SECONDS
        )
        if error.reason != progress.error:
            log.warning("%s; %s is kept and tried again", error, message.id)
        retry_after = min(error.retry_after_seconds, _MAX_RETRY_AFTER_SECONDS)
        progress = replace(
            progress,
            error=error.reason,
            failing_since=failing_since,
            not_before=now + retry_after if retry_after else 0,
        )
        updates = {}
        for pending in covered:
            is_superseded = self._get_progress(pending).is_superseded
            # The target accepts other messages, and has now rejected even this one's title.
            is_abandoned = is_superseded and error.is_rejection
            if is_abandoned:
                log.error("%s never got %s", self._target.label, pending.message.id)
            updates[pending.message.id] = replace(
                progress, is_superseded=is_superseded, is_done=is_abandoned
            )
        self._save_progress(updates)
        if is_rejected:
            delay = min(max(failing_seconds, _MIN_REJECTED_RETRY_SECONDS), _MAX_RETRY_SECONDS)
            self._message_retry_at |= dict.fromkeys(updates, time.monotonic() + delay)
        else:
            delay = min(max(failing_seconds / 4, _MIN_RETRY_SECONDS), _MAX_RETRY_SECONDS)
            self._target_retry_at = time.monotonic() + max(delay, retry_after)

    def _save_progress(self, progress_by_id: Mapping[str, Progress]) -> None:
        """Sync before the next send, so that a power cut repeats at most one part."""
        if not progress_by_id:
            return
        for message_id in progress_by_id:
            self._message_retry_at.pop(message_id, None)
        self._outbox.update_progress(self._recipient.name, self._target.key, progress_by_id)
        self._outbox.delete_delivered(self._recipient.name, self._target_keys)
        self._outbox.flush()

    def _add_delay_notice(self, pending: PendingMessage, now: float) -> Message:
        message, progress = pending.message, self._get_progress(pending)
        # A notice would move the part boundaries of a message that is partly sent.
        is_started = progress.sent_part_count and progress.text_hash == _hash_text(message)
        if is_started or now - message.written_at < _DELAY_NOTICE_SECONDS:
            return message
        notice = _("Delayed: this was written at {time}.", time=self._format_time(message))
        return replace(message, body=f"{self._render_text(notice, message)}\n\n{message.body}")

    def _build_summary(self, messages: Sequence[Message]) -> Message:
        lines = [
            join_texts(", ", [self._format_time(m), f"{m.title} ({m.id})"])
            for m in reversed(messages)
        ]
        title = ngettext(
            "{count:,} earlier alert could not reach you",
            "{count:,} earlier alerts could not reach you",
            len(messages),
        )
        body = join_texts("\n", [_("Newest first:"), *truncate_list(lines)])
        return replace(
            messages[-1],
            id=f"{messages[-1].id}-missed",
            kind="missed",
            title=self._render_text(title, messages[-1]),
            body=self._render_text(body, messages[-1]),
        )

    def _render_text(self, text: Text, message: Message) -> str:
        return text.render(get_language(self._sites[message.site], self._recipient))

    def _format_time(self, message: Message) -> str:
        return format_day_and_time(self._sites[message.site], message.written_at)


def create_workers(
    receiver: Receiver, outbox: Outbox, sites: Mapping[str, Site], clock: Clock
) -> list[DeliveryWorker]:
    connection_slots = threading.Semaphore(_MAX_CONNECTIONS)
    return [
        DeliveryWorker(receiver, target, connection_slots, outbox, sites, clock)
        for target in receiver.targets
    ]


def _hash_text(message: Message) -> str:
    return hashlib.sha256(f"{message.title}\n{message.body}".encode()).hexdigest()[:16]
