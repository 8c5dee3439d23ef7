"""Connects to the broker, reconnects with backoff, and runs a delivery session per connection."""

import random
import ssl

from paho.mqtt.enums import MQTTProtocolVersion

from hazecut_core.model import wire
from hazecut_edge.findings import Finding
from hazecut_edge.settings import NodeSettings
from hazecut_edge.spool.queue import Spool
from hazecut_edge.uplink.connection import Connection
from hazecut_edge.uplink.delivery import DeliverySession, HubTime

MIN_RECONNECT_SECONDS = 0.25
MAX_RECONNECT_SECONDS = 30.0
STABLE_CONNECTION_SECONDS = 5.0  # Two agents with one client id evict each other sooner.


class Uplink:
    def __init__(self, settings: NodeSettings, spool: Spool) -> None:
        self.finding = Finding("waiting", f"connecting to {settings.broker}")
        self.connection: Connection | None = None
        self.delivery = DeliverySession(spool, settings.interval)
        self._settings = settings
        self._spool = spool
        self._tls = ssl.create_default_context(cafile=settings.ca) if settings.broker.tls else None
        self._connect_at = 0.0
        self._reconnect_delay = MIN_RECONNECT_SECONDS

    def receive_confirmations(self, now: float) -> list[HubTime]:
        """Connect or poll at `now` (monotonic seconds); return the hub times in any replies."""
        if not self.connection:
            if now >= self._connect_at:
                # MQTT 5 reports a rejected publish, so every reconnection tries it first.
                self.connection = Connection(self._settings, MQTTProtocolVersion.MQTTv5, self._tls)
            return []
        hub_times = [
            self.delivery.handle_confirmation(payload, now)
            for payload in self.connection.poll_socket(now)
        ]
        if self.connection.failure:
            self._schedule_reconnect(self.connection, now)
        elif self.connection.publish_errors:
            self.finding = Finding("fault", min(self.connection.publish_errors.values()))
        elif self.connection.is_ready:
            self.finding = Finding("ok", f"connected to {self._settings.broker}")
        return [hub_time for hub_time in hub_times if hub_time]

    def send_messages(self, now: float, status: wire.Status) -> None:
        """Publish the readings that are due at `now`, and `status` if it is due."""
        if self.connection and self.connection.is_ready:
            for channel, payload in self.delivery.build_messages(now, status):
                self.connection.publish_message(channel, payload)

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def _schedule_reconnect(self, connection: Connection, now: float) -> None:
        self.close()
        if connection.is_protocol_unsupported and connection.protocol == MQTTProtocolVersion.MQTTv5:
            self.connection = Connection(self._settings, MQTTProtocolVersion.MQTTv311, self._tls)
            return
        self.finding = Finding("fault", connection.failure)
        self.delivery = DeliverySession(self._spool, self._settings.interval)
        if connection.is_ready and now - self._connect_at > STABLE_CONNECTION_SECONDS:
            self._reconnect_delay = MIN_RECONNECT_SECONDS
        # Jitter spreads the reconnections of nodes that were disconnected together.
        self._connect_at = now + self._reconnect_delay * random.uniform(0.5, 1)
        max_delay = (
            MAX_RECONNECT_SECONDS
            if connection.is_refused
            else min(self._settings.interval, MAX_RECONNECT_SECONDS)
        )
        self._reconnect_delay = min(2 * self._reconnect_delay, max_delay)
