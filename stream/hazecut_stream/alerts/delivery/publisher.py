"""Publish the outbox's alerts on MQTT, repeating each under its id until it is acknowledged."""

import time
from collections.abc import Callable
from functools import partial

from hazecut_stream.alerts.outbox import Outbox

# Takes the topic, the payload and a callback for the broker's acknowledgement. False when offline.
Publish = Callable[[str, bytes, Callable[[], None]], bool]

_ACK_TIMEOUT_SECONDS = 30


class AlertPublisher:
    def __init__(self, outbox: Outbox, publish: Publish, on_ack: Callable[[], None]) -> None:
        self._outbox, self._publish, self._on_ack = outbox, publish, on_ack
        self._retry_at: dict[str, float] = {}

    def publish_due(self) -> None:
        """Publish new alerts, and those whose acknowledgement has timed out, oldest first."""
        now = time.monotonic()
        self._retry_at = {key: due for key, due in self._retry_at.items() if due > now}
        for alert_id, (topic, payload) in self._outbox.get_unpublished():
            if alert_id in self._retry_at:
                continue
            self._retry_at[alert_id] = now + _ACK_TIMEOUT_SECONDS
            if not self._publish(topic, payload.encode(), partial(self._record_ack, alert_id)):
                self._retry_at.clear()
                return

    def _record_ack(self, alert_id: str) -> None:
        self._outbox.mark_published(alert_id)
        self._on_ack()
