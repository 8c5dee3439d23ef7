"""The outputs' own broker connection, so that their volume never delays ingest or an alert."""

import math
import queue
import time

import msgspec
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from hazecut_core.config.login import BrokerLogin
from hazecut_stream.outputs.home_assistant import BIRTH_TOPIC, CONFIG_FILTER

_MAX_RECONNECT_SECONDS = 5
_CONNECT_TIMEOUT_SECONDS = 2  # Also the longest that closing waits for a connection attempt.
_REPEAT_SECONDS = 60
_WRITE_POLL_SECONDS = 0.005


class OutputConnection:
    """Publishes changes at QoS 0, and everything again after a reconnection.

    With a `status_topic` it maintains Home Assistant's availability there, counts its starts in
    `birth_count`, and queues the topic of each retained discovery message in `retained_configs`.
    """

    def __init__(self, login: BrokerLogin, client_id: str, status_topic: str | None) -> None:
        self._status_topic = status_topic
        self._published: dict[str, tuple[str | bytes, float]] = {}  # Payload and time, by topic.
        self.connection_count = self.birth_count = 0
        self.retained_configs: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id)
        client.username_pw_set(login.username, login.password)
        if login.tls is not None:
            client.tls_set_context(login.tls)
        if status_topic:
            client.will_set(status_topic, "offline", retain=True)
        client.connect_timeout = _CONNECT_TIMEOUT_SECONDS
        client.reconnect_delay_set(1, _MAX_RECONNECT_SECONDS)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.connect_async(login.host, login.port)
        client.loop_start()

    def wait_until_writable(self, timeout: float) -> bool:
        """Return whether earlier messages are sent within `timeout` seconds, on a connection."""
        deadline = time.monotonic() + timeout
        while self._client.want_write() and time.monotonic() < deadline:
            time.sleep(_WRITE_POLL_SECONDS)
        return self._client.is_connected() and not self._client.want_write()

    def publish_retained(self, topic: str, value: object) -> None:
        """Publish `value` if it changed. A string is sent as it is, and any other value as JSON."""
        self._publish_change(topic, value, math.inf, retain=True)

    def publish_state(self, topic: str, value: object) -> None:
        """Publish `value`, not retained, if it changed or was last sent a minute ago."""
        self._publish_change(topic, value, _REPEAT_SECONDS, retain=False)

    def invalidate_topic(self, topic: str) -> None:
        """Send the next value of `topic` even if it is unchanged."""
        self._published.pop(topic, None)

    def close(self) -> None:
        if self._status_topic:
            self._client.publish(self._status_topic, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _publish_change(self, topic: str, value: object, max_age: float, retain: bool) -> None:
        published, now = self._published, time.monotonic()
        payload = value if isinstance(value, str) else msgspec.json.encode(value)
        last_payload, last_time = published.get(topic, (None, now))
        if payload != last_payload or now - last_time >= max_age:
            self._client.publish(topic, payload, retain=retain)
            published[topic] = payload, now

    def _on_connect(
        self, client: Client, _userdata: object, _flags: object, code: ReasonCode, *_: object
    ) -> None:
        if code.is_failure:
            return
        self._published = {}  # The broker may have lost its retained messages.
        self.connection_count += 1
        if self._status_topic:
            client.subscribe([(BIRTH_TOPIC, 0), (CONFIG_FILTER, 0)])

    def _on_message(self, _client: Client, _userdata: object, message: MQTTMessage) -> None:
        if message.topic == BIRTH_TOPIC:
            self.birth_count += message.payload == b"online"
        elif message.retain:
            self.retained_configs.put(message.topic)
