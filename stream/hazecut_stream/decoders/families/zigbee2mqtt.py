"""Zigbee2MQTT's device state: plain JSON, with the time in `last_seen` if that is enabled."""

from hazecut_stream.decoders.spellings import extract_quantities
from hazecut_stream.decoders.values import Document

MARKER_KEYS = ("last_seen",)


def extract_reading(document: Document, problems: list[str]) -> Document:
    if "linkquality" not in document or "time" in document:  # Plain JSON that shares the key.
        return {}
    time = document["last_seen"]
    if isinstance(time, int | float):
        time = time / 1000 if time > 2**32 else None  # Its `epoch` format is in milliseconds.
    return extract_quantities(document) | {"time": time}
