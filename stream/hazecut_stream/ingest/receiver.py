"""Admit, rate-limit, decode and timestamp each message, and add it to the buffer."""

import time

from hazecut_core.model.quantities import WEATHER_QUANTITIES
from hazecut_core.model.topics import ACCOUNTS_POLL_SECONDS
from hazecut_core.model.wire import MAX_PAYLOAD_BYTES
from hazecut_core.storage.queries.node_health import NodeAccounts
from hazecut_stream.clock import HubClock
from hazecut_stream.decoders.device_ids import read_device_id
from hazecut_stream.decoders.keys import format_key, list_payload_keys
from hazecut_stream.decoders.mapping import parse_mapping
from hazecut_stream.decoders.rows import ROW_SCHEMA, DecodedPayload
from hazecut_stream.decoders.status import AVAILABILITY, decode_status
from hazecut_stream.decoders.validation import NO_QUANTITY
from hazecut_stream.ingest.buffer import MessageBuffer
from hazecut_stream.ingest.nodes import Node, PendingMessage
from hazecut_stream.ingest.registry import NodeRegistry
from hazecut_stream.ingest.timestamps import Timestamper
from hazecut_stream.sources.message import STATUS_FORMAT, Message

_WEATHER_COLUMNS = [index for index, name in enumerate(ROW_SCHEMA) if name in WEATHER_QUANTITIES]
# Not faults on a topic that may carry a device's log, state or other sensors.
_UNRELATED_MESSAGE_PROBLEMS = {NO_QUANTITY, "not JSON", "not a JSON object"}


class MessageReceiver:
    def __init__(
        self,
        registry: NodeRegistry,
        clock: HubClock,
        timestamper: Timestamper,
        buffer: MessageBuffer,
    ) -> None:
        self._registry, self._clock = registry, clock
        self._timestamper, self._buffer = timestamper, buffer
        self._accounts: NodeAccounts = {}
        self._bridged_names: dict[tuple[str, str], set[str]] = {}  # By the bridge's site and name.
        self._refresh_at = 0.0

    def receive_messages(self, messages: list[Message]) -> list[PendingMessage]:
        """Enqueue or reject each of `messages`. Return the enqueued ones, except statuses."""
        now, monotonic_time = self._clock.now(), time.monotonic()
        registry, buffer, accepted = self._registry, self._buffer, []
        if messages and monotonic_time >= self._refresh_at:
            self._refresh_at = monotonic_time + ACCOUNTS_POLL_SECONDS
            self._refresh_accounts()
        for message in messages:
            if self._bridged_names:
                self._resolve_bridged_node(message)
            node = registry.get_or_create_node(message.site, message.node)
            if node is None:
                registry.reject_unknown_node(message.site, message.node, now)
                message.ack(False)
            elif not node.rate_limiter.try_acquire(len(message.payload), monotonic_time):
                registry.record_rejections(node, ["over the rate limit"], now)
                message.ack(False)
            elif message.format == STATUS_FORMAT and _is_status(message):
                ask = self._apply_status(node, message, now)
                status = PendingMessage(node, message.ack, DecodedPayload(), now, ask=ask)
                buffer.enqueue_message(status, monotonic_time)
                buffer.request_flush()  # The node measures the round trip of its `ask`.
            else:
                pending = self._decode_readings(node, message, now)
                buffer.enqueue_message(pending, monotonic_time)
                accepted.append(pending)
                if message.is_awaited:
                    buffer.request_flush()
        return accepted

    def _refresh_accounts(self) -> None:
        previous, self._accounts = self._accounts, self._registry.get_accounts()
        if self._accounts == previous:
            return
        self._bridged_names = {}
        for (site, name), account in self._accounts.items():
            if account.via and not account.revoked:
                self._bridged_names.setdefault((site, account.via), set()).add(name)
            had_fields = (site, name) in previous and previous[site, name].fields
            if (account.fields or had_fields) and (
                node := self._registry.get_or_create_node(site, name)
            ):
                node.decoder.rules = parse_mapping(account.fields)

    def _resolve_bridged_node(self, message: Message) -> None:
        """Attribute a bridge's `message` to the device that it names, if that is one of its own."""
        names = self._bridged_names.get((message.site, message.node))
        if names and (name := read_device_id(message.payload[:MAX_PAYLOAD_BYTES])) in names:
            message.node = str(name)

    def _decode_readings(self, node: Node, message: Message, now: float) -> PendingMessage:
        decoded = node.decoder.decode_payload(
            message.payload, now, message.is_retained, message.topic, message.entity
        )
        if message.topic:
            if _UNRELATED_MESSAGE_PROBLEMS.issuperset(decoded.problems):
                decoded.problems = ()
            if message.is_retained and not decoded.rows:  # Routine: ESPHome retains every state.
                decoded = DecodedPayload(is_event=True)
        pending = PendingMessage(node, message.ack, decoded, now)
        self._timestamper.assign_times(pending, message.is_retained)
        pending.weight = (
            len(decoded.rows) + len(decoded.undated) + len(decoded.refused) + len(pending.held)
        ) or 1
        if decoded.has_pm25:
            node.last_pm25, node.has_sent_pm25 = now, True
            if node.keys or node.is_weather_only:
                self._registry.set_keys(node, "")
        elif not decoded.is_event:
            self._record_missing_pm25(node, message, decoded, now)
        if decoded.problems:
            self._registry.record_rejections(node, decoded.problems, now)
        return pending

    def _record_missing_pm25(
        self, node: Node, message: Message, decoded: DecodedPayload, now: float
    ) -> None:
        rows = [*decoded.rows[:1], *decoded.untimed[:1], *decoded.ahead[:1]]
        has_weather = any(row[column] is not None for row in rows for column in _WEATHER_COLUMNS)
        keys = list_payload_keys(message.payload)
        if message.topic and not keys:
            subtopic = message.topic.removeprefix(f"hazecut/{node.site}/{node.name}/")
            keys = ["none", f"on the topic {format_key(subtopic)}"]
        self._registry.record_missing_pm25(node, keys, has_weather, now)

    def _apply_status(self, node: Node, message: Message, now: float) -> str | None:
        """Return the `ask` of the status in `message`, if it has one."""
        if not message.payload:  # The retained status was cleared.
            return None
        if (status := decode_status(message.payload)) is None:
            self._registry.record_rejections(node, ["invalid status payload"], now)
            return None
        self._registry.update_status(node, status)
        return status.ask


def _is_status(message: Message) -> bool:
    """Some makers send readings on a topic that is called `status`."""
    return not message.topic or AVAILABILITY.fullmatch(message.payload) is not None
