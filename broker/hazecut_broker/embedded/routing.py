"""The embedded broker's subscriptions and retained messages."""

from typing import Protocol

from paho.mqtt.matcher import MQTTMatcher

from hazecut_broker.embedded.packets import Message
from hazecut_broker.embedded.reading_queue import ReadingQueue


class Subscriber(Protocol):
    is_processor: bool

    def deliver_message(self, message: Message, queue_id: int | None = None) -> None:
        """`queue_id` names the queued reading that the subscriber's PUBACK removes."""


class Router:
    def __init__(self, queue: ReadingQueue | None) -> None:
        self.queue = queue
        self._subscriptions: dict[str, dict[Subscriber, int]] = {}  # QoS, by topic filter.
        self._matcher = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._retained: dict[str, Message] = {}

    def publish_message(self, message: Message) -> bool:
        """Return False, and route nothing, for a reading that the queue has no room for."""
        queue_id = None
        if self.queue is not None and self.queue.matches_topic(message.topic):
            if self.queue.is_full:
                return False
            queue_id = self.queue.add_message(message)
        if message.retain and message.payload:
            self._retained[message.topic] = message
        elif message.retain:
            self._retained.pop(message.topic, None)
        recipients: dict[Subscriber, int] = {}
        for subscribers in self._matcher.iter_match(message.topic):  # type: ignore[no-untyped-call]
            for subscriber, qos in subscribers.items():
                recipients[subscriber] = max(qos, recipients.get(subscriber, 0))
        for subscriber, qos in recipients.items():
            if subscriber.is_processor and queue_id is not None:
                subscriber.deliver_message(Message(message.topic, message.payload, 1), queue_id)
            else:
                qos = min(qos, message.qos)  # noqa: PLW2901
                subscriber.deliver_message(Message(message.topic, message.payload, qos))
        return True

    def add_subscriptions(self, subscriber: Subscriber, filters: dict[str, int]) -> None:
        """Subscribe at the QoS that `filters` gives each, and deliver what is held for them."""
        matcher = MQTTMatcher()  # type: ignore[no-untyped-call]
        for topic_filter, qos in filters.items():
            subscribers = self._subscriptions.setdefault(topic_filter, {})
            subscribers[subscriber] = matcher[topic_filter] = qos
            self._matcher[topic_filter] = subscribers

        def find_qos(topic: str) -> int | None:
            return max(matcher.iter_match(topic), default=None)  # type: ignore[no-untyped-call]

        # Readings first: the reply to a node's retained status vouches for all sent before it.
        if subscriber.is_processor and self.queue is not None:
            for queue_id, message in self.queue.messages.items():
                if find_qos(message.topic) is not None:
                    subscriber.deliver_message(message, queue_id)
        for message in self._retained.values():
            if (max_qos := find_qos(message.topic)) is not None:
                subscriber.deliver_message(message._replace(qos=min(max_qos, message.qos)))

    def remove_subscription(self, subscriber: Subscriber, topic_filter: str) -> None:
        subscribers = self._subscriptions.get(topic_filter, {})
        if subscribers.pop(subscriber, None) is not None and not subscribers:
            del self._subscriptions[topic_filter], self._matcher[topic_filter]
