"""The MQTT source: a paho client that the ingest loop drives, with manual acknowledgements."""

import logging
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from hazecut_core.config.login import BrokerLogin
from hazecut_core.errors import UnavailableError
from hazecut_core.model.topics import ACCOUNTS_POLL_SECONDS
from hazecut_core.storage.queries.node_health import NodeAccounts
from hazecut_stream.sources.buffered_client import BufferedClient
from hazecut_stream.sources.message import Message
from hazecut_stream.sources.topics import DISCOVERY_FILTER, TopicRouter

log = logging.getLogger(__name__)

_RECONNECT_SECONDS = 0.5
_REPLY_TIMEOUT_SECONDS = 10
_MAX_READ_SECONDS = 0.005  # Per poll, so that reading does not delay the next write.


class BrokerClient:
    """A `Source` that also publishes. Only `publish` may be called from other threads."""

    def __init__(
        self,
        login: BrokerLogin,
        client_id: str,
        sites: Iterable[str],
        get_accounts: Callable[[], NodeAccounts] = dict,
    ) -> None:
        self._login, self._client_id, self._get_accounts = login, client_id, get_accounts
        self._router = TopicRouter(sites)
        self._own_filters: set[str] = set()  # Those of devices, as subscribed.
        self._subscriptions: dict[int, list[str]] = {}  # Unacknowledged, by packet id.
        self._reconnection: Future[BufferedClient] | None = None
        self._refresh_at = 0.0
        self._client: BufferedClient | None = None
        self._reason_codes: list[ReasonCode] = []
        self._is_session_present = False
        self._retry_at = 0.0
        self._received: list[Message] = []
        self._message_count = 0  # Ignored ones included.
        self._outgoing: deque[tuple[str, bytes, Callable[[], None]]] = deque()
        self._puback_callbacks: dict[int, Callable[[], None]] = {}  # By packet id.
        self.problem = ""

    def connect(self) -> None:
        """Connect and subscribe, or raise `UnavailableError`."""
        self._start_receiving(self._open_connection())

    def create_session(self) -> None:
        """Subscribe and disconnect, so that the broker queues for a later connection."""
        self._client = self._open_connection()
        self.close()

    def poll(self, timeout: float, *, is_paused: bool) -> list[Message]:
        """Send queued packets, and return the messages that arrive within `timeout` seconds."""
        if self._client is None and not self._try_reconnect(timeout):
            return []  # The reconnecting thread owns `_received`.
        if self._client is not None:
            if time.monotonic() >= self._refresh_at:
                self._subscribe_own_filters(self._client)
            self._poll_client(self._client, timeout, is_paused)
        messages, self._received = self._received, []
        return messages

    def publish(self, topic: str, payload: bytes, on_ack: Callable[[], None]) -> bool:
        """Queue `payload` at QoS 1, with `on_ack` for its PUBACK. Return False if offline."""
        if is_online := self._client is not None:
            self._outgoing.append((topic, payload, on_ack))
        return is_online

    def publish_confirmation(self, topic: str, payload: bytes) -> None:
        """Publish `payload` at QoS 0, or drop it if offline: the node asks again."""
        if self._client is not None:
            self._client.publish(topic, payload)

    def close(self) -> None:
        if self._client is not None:
            self._poll_client(self._client, 0, is_paused=True)
        if self._client is not None:
            self._client.disconnect()
            self._client.loop_write()
            self._client = None

    def _open_connection(self) -> BufferedClient:
        # A new client per connection, so that paho resends no packet of the previous one.
        client, login = self._create_client(), self._login
        broker = f"the broker at {login.host}:{login.port}"
        self._router.update_accounts(self._get_accounts())
        self._subscriptions.clear()
        self._own_filters = set()
        try:
            client.connect(login.host, login.port)
        except OSError as error:
            raise UnavailableError(f"cannot reach {broker}: {error}") from error
        self._await_reply(client, f"{broker} did not accept the hub's connection")
        self._subscribe(client, [DISCOVERY_FILTER])
        self._subscribe(client, self._router.list_device_filters())
        self._subscribe_own_filters(client)
        # A resumed session is already subscribed, and its SUBACK is queued behind its messages.
        if not self._is_session_present:
            self._await_reply(client, f"{broker} did not accept the hub's subscription")
        return client

    def _start_receiving(self, client: BufferedClient) -> None:
        self._client, self.problem = client, ""
        log.info("receiving from the broker at %s:%d", self._login.host, self._login.port)

    def _subscribe(self, client: Client, filters: list[str]) -> None:
        if packet_id := filters and client.subscribe([(item, 1) for item in filters])[1]:
            self._subscriptions[packet_id] = filters

    def _subscribe_own_filters(self, client: BufferedClient) -> None:
        """Follow the accounts. Only new filters are subscribed, which repeats no retained value."""
        self._refresh_at = time.monotonic() + ACCOUNTS_POLL_SECONDS
        self._router.update_accounts(self._get_accounts())
        if (filters := self._router.own_filters) is not self._own_filters:
            if removed := self._own_filters - filters:
                client.unsubscribe(sorted(removed))
            for added in sorted(filters - self._own_filters):
                self._subscribe(client, [added])
            self._own_filters = filters

    def _poll_client(self, client: BufferedClient, timeout: float, is_paused: bool) -> None:
        while self._outgoing:
            topic, payload, on_ack = self._outgoing.popleft()
            self._puback_callbacks[client.publish(topic, payload, qos=1).mid] = on_ack
        # paho builds a costly object for each `on_publish` call, which confirmations do not need.
        client.on_publish = self._on_publish if self._puback_callbacks else None
        if not self._process_socket(client, timeout, is_paused):
            self._client = None
            self._outgoing.clear()
            self._puback_callbacks.clear()
            self._report_problem("lost the connection to the broker")

    def _await_reply(self, client: BufferedClient, error_prefix: str) -> None:
        self._reason_codes.clear()
        deadline = time.monotonic() + _REPLY_TIMEOUT_SECONDS
        while (self._subscriptions or not self._reason_codes) and time.monotonic() < deadline:
            if not self._process_socket(client, 0.1, is_paused=False):
                break
        failures = [code for code in self._reason_codes if code.is_failure]
        if failures or not self._reason_codes:
            cause = failures[0] if failures else "no MQTT answer"
            raise UnavailableError(f"{error_prefix}: {cause}")

    def _try_reconnect(self, timeout: float) -> bool:
        """Connect in a thread, so that other sources go on. Return whether it has succeeded."""
        if self._reconnection is None and time.monotonic() >= self._retry_at:
            self._reconnection = Future()
            threading.Thread(target=self._reconnect, args=[self._reconnection], daemon=True).start()
        if self._reconnection is None or not self._reconnection.done():
            time.sleep(timeout)
            return False
        attempt, self._reconnection = self._reconnection, None
        try:
            self._start_receiving(attempt.result())
        except UnavailableError as error:
            self._retry_at = time.monotonic() + _RECONNECT_SECONDS
            self._report_problem(str(error))
        return self._client is not None

    def _reconnect(self, future: Future[BufferedClient]) -> None:
        try:
            future.set_result(self._open_connection())
        except Exception as error:
            future.set_exception(error)

    def _report_problem(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s; trying again", problem)
        self.problem = problem

    def _process_socket(self, client: BufferedClient, timeout: float, is_paused: bool) -> bool:
        """Run keepalive, writes and reads once. Return False if the connection is lost."""
        if client.loop_misc() or (connection := client.socket()) is None:
            return False
        client.queue_acks()
        if client.want_write() and not _flush_packets(client, connection):
            return False
        has_buffered_input = not is_paused and client.has_buffered_input()
        readers = [] if is_paused else [connection]
        writers = [connection] if client.want_write() else []
        if has_buffered_input or select.select(readers, writers, [], timeout)[0]:
            deadline = time.monotonic() + _MAX_READ_SECONDS
            on_message = partial(self._receive_message, client)
            while True:
                previous_count = self._message_count
                if client.loop_read():
                    return False
                client.read_buffered_messages(on_message)
                if self._message_count == previous_count or time.monotonic() >= deadline:
                    break
        return True

    def _create_client(self) -> BufferedClient:
        # paho parses MQTT 3.1.1 far faster than 5. The session persists across restarts.
        client = BufferedClient(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=False,
            protocol=MQTTv311,
            manual_ack=True,
        )
        client.max_inflight_messages = 0
        client.username_pw_set(self._login.username, self._login.password)
        if self._login.tls is not None:
            client.tls_set_context(self._login.tls)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = self._on_message
        # With this callback set, paho defers writes to `loop_write`, which batches them.
        client.on_socket_register_write = lambda *_: None
        return client

    def _on_connect(
        self, _client: Client, _userdata: object, flags: ConnectFlags, code: ReasonCode, *_: object
    ) -> None:
        self._reason_codes, self._is_session_present = [code], flags.session_present

    def _on_subscribe(
        self, client: Client, _userdata: object, packet_id: int, codes: list[ReasonCode], *_: object
    ) -> None:
        filters = self._subscriptions.pop(packet_id, [])
        refused = [item for item, code in zip(filters, codes, strict=False) if code.is_failure]
        if refused:
            log.warning("the broker refused the hub's subscription to %s", ", ".join(refused))
        channel_filters = self._router.list_channel_filters()
        if filters == self._router.list_device_filters():
            if refused:  # The operator's own broker may allow no more than these.
                self._subscribe(client, channel_filters)
                return
            # A session may still hold these, and some brokers deliver once for each filter.
            client.unsubscribe(channel_filters)
            self._reason_codes = codes
        elif filters == channel_filters:
            self._reason_codes = codes

    def _on_message(self, client: Client, _userdata: object, packet: MQTTMessage) -> None:
        assert isinstance(client, BufferedClient)
        self._receive_message(client, packet.topic, packet.payload, packet.mid, packet.retain)

    def _receive_message(
        self,
        client: BufferedClient,
        topic: str,
        payload: bytes | bytearray,
        packet_id: int,
        is_retained: bool,
    ) -> None:
        self._message_count += 1
        route = self._router.routes.get(topic) or self._router.resolve_topic(topic, payload)
        site, node, format_name, own_topic, entity = route
        # A packet id is valid only on its own connection, and a lost `client` is never flushed.
        ack = partial(client.add_ack, packet_id)
        if not format_name:
            ack(False)
            return
        self._received.append(
            Message(site, node, format_name, payload, ack, is_retained, own_topic, entity)
        )

    def _on_publish(self, _client: Client, _userdata: object, packet_id: int, *_: object) -> None:
        if on_ack := self._puback_callbacks.pop(packet_id, None):
            on_ack()


def _flush_packets(client: BufferedClient, connection: Any) -> bool:
    # paho sends each packet separately. Nagle's algorithm joins them, and disabling it flushes.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, False)
    if client.loop_write():
        return False
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return True
