"""Decode one number on a topic of its own, as ESPHome publishes it."""

import re
from collections.abc import Sequence

from hazecut_core.model.devices import Entity
from hazecut_core.model.quantities import QUANTITIES
from hazecut_stream.decoders.mapping import FieldRule
from hazecut_stream.decoders.spellings import identify_quantity
from hazecut_stream.decoders.values import Document, convert_units

BARE_VALUE = re.compile(rb"\s*([-+]?\d{1,20}(\.\d{0,20})?([eE][-+]?\d{1,3})?|nan|NaN|None)\s*")

_QUANTITIES_BY_DEVICE_CLASS = {
    **{name: name for name in ("pm1", "pm25", "pm10", "humidity", "temperature", "pressure")},
    **{name: name for name in ("wind_speed", "wind_direction")},
    "atmospheric_pressure": "pressure",
    "ozone": "o3",
    "nitrogen_dioxide": "no2",
    "nitrogen_monoxide": "no",
    "sulphur_dioxide": "so2",
    "carbon_monoxide": "co",
}
# Entities that share a device class with a raw measurement.
_CF1_NAME = re.compile(r"(?i)_(std|standard|cf_?1)(_|$)")
_DERIVED_NAME = re.compile(r"(?i)24_?h|daily|aqi|gust|index|feels|chill|dew|(^|_)(max|min)(_|$)")


def extract_bare_value(
    text: bytes | bytearray,
    topic: str,
    entity: Entity | None,
    rules: Sequence[FieldRule],
    problems: list[str],
) -> Document:
    """Return the number in `text` under the quantity that `rules`, `entity` or `topic` names."""
    quantity, unit = _identify_topic(topic, entity, rules)
    if quantity is None or text.strip().isalpha():
        return {}
    return convert_units({quantity: float(text)}, {quantity: unit}, problems)


def _identify_topic(
    topic: str, entity: Entity | None, rules: Sequence[FieldRule]
) -> tuple[str | None, str]:
    """Return the quantity on `topic`, or None, and its unit."""
    name = topic.removesuffix("/state").rpartition("/")[2]
    unit = entity.unit if entity else ""
    for rule in rules:
        is_match = rule.path == name or f"/{topic}".endswith(f"/{rule.path}")
        if rule.path and is_match and rule.quantity != "time":
            return rule.quantity, rule.unit or unit
    quantity = identify_quantity(name)
    if entity and entity.is_diagnostic:
        return None, ""
    if entity and entity.device_class:
        declared = _QUANTITIES_BY_DEVICE_CLASS.get(entity.device_class)
        if f"{declared}_cf1" in QUANTITIES and _CF1_NAME.search(name):
            quantity = f"{declared}_cf1"
        elif quantity != "dew_point":
            quantity = None if _DERIVED_NAME.search(name) else declared
    return (None if any(rule.quantity == quantity for rule in rules) else quantity), unit
