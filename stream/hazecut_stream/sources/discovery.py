"""Record which quantity and unit a state topic holds, from Home Assistant's discovery messages."""

import msgspec

from hazecut_core.model.devices import Entity

_MAX_CONFIGS = 100_000
_MAX_CONFIG_BYTES = 8192
_MAX_TEXT_LENGTH = 300

# The node name in a topic below `homeassistant/`, or the site and node that own the topic.
Announcer = str | tuple[str, str] | None


class EntityDirectory:
    def __init__(self) -> None:
        self._state_topics: dict[str, str] = {}  # By config topic.
        self._entities: dict[str, dict[Announcer, Entity]] = {}  # By state topic.

    def get_entities(self, state_topic: str) -> dict[Announcer, Entity]:
        return self._entities.get(state_topic, {})

    def record_config(
        self, topic: str, payload: bytes | bytearray, announcer: Announcer
    ) -> list[str]:
        """Replace the entity announced on `topic`. Return the state topics that this affects."""
        affected = []
        if (previous := self._state_topics.pop(topic, None)) is not None:
            affected.append(previous)
            self._entities.get(previous, {}).pop(announcer, None)
            if not self._entities.get(previous):
                self._entities.pop(previous, None)
        has_room = len(self._state_topics) < _MAX_CONFIGS and len(topic) <= _MAX_TEXT_LENGTH
        if has_room and (config := _parse_config(payload)):
            state_topic, entity = config
            self._state_topics[topic] = state_topic
            self._entities.setdefault(state_topic, {})[announcer] = entity
            affected.append(state_topic)
        return affected


def _parse_config(payload: bytes | bytearray) -> tuple[str, Entity] | None:
    try:
        config = msgspec.json.decode(payload[:_MAX_CONFIG_BYTES], type=dict)
    except (ValueError, RecursionError):
        return None

    def get_text(short_key: str, long_key: str) -> str:
        value = config.get(short_key, config.get(long_key))
        return value[:_MAX_TEXT_LENGTH] if isinstance(value, str) else ""

    state_topic = get_text("stat_t", "state_topic").replace("~", get_text("~", "~") or "~", 1)
    entity = Entity(
        get_text("dev_cla", "device_class"),
        get_text("unit_of_meas", "unit_of_measurement"),
        get_text("ent_cat", "entity_category") == "diagnostic",
    )
    return (state_topic, entity) if state_topic else None
