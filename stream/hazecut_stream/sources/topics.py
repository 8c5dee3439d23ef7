"""The MQTT topics that the processor subscribes to, and the sender and format of each."""

from collections.abc import Iterable
from typing import NamedTuple

from paho.mqtt.matcher import MQTTMatcher

from hazecut_core.model import wire
from hazecut_core.model.devices import Entity
from hazecut_core.model.topics import (
    build_device_filter,
    build_discovery_filter,
    list_discovery_names,
)
from hazecut_core.storage.queries.node_health import NodeAccounts
from hazecut_stream.sources.discovery import Announcer, EntityDirectory
from hazecut_stream.sources.message import AUTO_FORMAT, STATUS_FORMAT

DISCOVERY_FILTER = build_discovery_filter("+")

_MAX_CACHED_ROUTES = 50_000
_MAX_CACHED_TOPIC_LENGTH = 300
_FORMATS_BY_CHANNEL = {"readings": AUTO_FORMAT, "status": STATUS_FORMAT, "confirm": ""}
# By a topic's last level. A command to a device, or its log, is no reading.
_FORMATS_BY_LAST_LEVEL = {
    **dict.fromkeys(("status", "LWT", "availability"), STATUS_FORMAT),
    **dict.fromkeys(("set", "get", "command", "debug"), ""),
}


class Route(NamedTuple):
    site: str = ""
    node: str = ""
    format: str = ""  # Empty for a message to ignore.
    topic: str = ""  # Empty for hazecut's own channels.
    entity: Entity | None = None


class TopicRouter:
    def __init__(self, sites: Iterable[str]) -> None:
        self._sites = list(sites)
        self._accounts: NodeAccounts = {}
        self._owners = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._discovery_owners: dict[Announcer, set[tuple[str, str]]] = {}
        self._entities = EntityDirectory()
        self.own_filters: set[str] = set()  # Replaced on a change.
        self.routes: dict[str, Route] = {}  # The cache of `resolve_topic`.

    def list_device_filters(self) -> list[str]:
        """List the filters for every topic below every node."""
        return [build_device_filter(site, "+") for site in self._sites]

    def list_channel_filters(self) -> list[str]:
        """List the filters for only `readings` and `status`."""
        return [
            wire.build_node_topic(site, "+", channel)
            for site in self._sites
            for channel in ("readings", "status")
        ]

    def update_accounts(self, accounts: NodeAccounts) -> None:
        """Route the own topics of the active devices in `accounts`."""
        if accounts == self._accounts:
            return
        self._accounts, self._discovery_owners, self.own_filters = accounts, {}, set()
        self._owners = MQTTMatcher()  # type: ignore[no-untyped-call]
        self.routes.clear()
        for (site, name), account in accounts.items():
            if account.revoked or account.kind != "device":
                continue
            for discovery_name in list_discovery_names(name, account.topics):
                self._discovery_owners.setdefault(discovery_name, set()).add((site, name))
            for topic_filter in account.topics if site in self._sites else ():
                self._owners[topic_filter] = (site, name)
                self.own_filters.add(topic_filter)

    def resolve_topic(self, topic: str, payload: bytes | bytearray) -> Route:
        """Return the route of `topic`. A discovery message's `payload` is recorded instead."""
        levels = topic.split("/")
        sender = self._find_sender(topic)
        if levels[-1] == "config" and len(levels) > 2:
            if sender or levels[0] == "homeassistant":
                announcer = levels[2] if levels[0] == "homeassistant" else sender
                for state_topic in self._entities.record_config(topic, payload, announcer):
                    self.routes.pop(state_topic, None)
            return Route()
        if sender is None or topic.startswith("zigbee2mqtt/bridge/"):
            route = Route()
        elif levels[0] == "hazecut" and len(levels) == 4 and levels[3] in _FORMATS_BY_CHANNEL:
            route = Route(*sender, _FORMATS_BY_CHANNEL[levels[3]])
        else:
            format_name = _FORMATS_BY_LAST_LEVEL.get(levels[-1], AUTO_FORMAT)
            route = Route(*sender, format_name, topic, self._find_entity(topic, sender))
        if len(self.routes) >= _MAX_CACHED_ROUTES:
            self.routes.clear()
        if len(topic) <= _MAX_CACHED_TOPIC_LENGTH:
            self.routes[topic] = route
        return route

    def _find_sender(self, topic: str) -> tuple[str, str] | None:
        match topic.split("/", 3):
            case ["hazecut", site, node, _]:
                return site, node
        return next(self._owners.iter_match(topic), None)  # type: ignore[no-untyped-call]

    def _find_entity(self, topic: str, sender: tuple[str, str]) -> Entity | None:
        """One enrolled device cannot declare what the topic of another holds."""
        for announcer, entity in self._entities.get_entities(topic).items():
            owners = self._discovery_owners.get(announcer, {sender})
            if announcer == sender or (isinstance(announcer, str) and sender in owners):
                return entity
        return None
