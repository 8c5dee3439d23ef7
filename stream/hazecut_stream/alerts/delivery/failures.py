"""Describe failing deliveries for `/healthz` and `doctor`, with no part of a URL."""

from collections.abc import Sequence

from hazecut_core.config.settings import Settings
from hazecut_core.formatting import format_count
from hazecut_stream.alerts.delivery.receivers import Receiver, open_receivers
from hazecut_stream.alerts.outbox import PendingMessage, read_pending_messages


def describe_failures(receiver: Receiver, messages: Sequence[PendingMessage]) -> list[str]:
    """Return one line for each target of `receiver` that has failed to take any of `messages`."""
    lines = []
    for target in receiver.targets:
        unsent = [p for pending in messages if not (p := pending.get_progress(target.key)).is_done]
        if errors := [progress.error for progress in unsent if progress.error]:
            waiting = format_count(len(unsent), "message")
            lines.append(f"cannot reach {target.label}: {errors[-1]}, {waiting} waiting")
    return lines


def read_delivery_failures(settings: Settings) -> list[str]:
    """Describe the failures saved in alerts.sqlite, whether or not a hub is running."""
    messages = read_pending_messages(settings.hub.data)
    return [
        line
        for receiver in open_receivers(settings)
        for line in describe_failures(
            receiver, [p for p in messages if p.message.recipient == receiver.recipient.name]
        )
    ]
