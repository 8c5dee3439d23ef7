"""Identify the LoRaWAN device of an uplink, since one webhook serves a whole application."""

from typing import Any

from hazecut_core.model.wire import MAX_INTERVAL_SECONDS
from hazecut_stream.decoders.documents import parse_document
from hazecut_stream.decoders.keys import format_key

_REPLACEMENT_SECONDS = 3 * MAX_INTERVAL_SECONDS


def get_device_id(document: Any) -> str | None:
    """Return the device's name in The Things Stack or ChirpStack, if `document` is from one."""
    match document:
        case {"end_device_ids": {"device_id": str(name)}}:
            return name
        case {"deviceInfo": {"deviceName": str(name)}}:
            return name
    return None


def read_device_id(payload: bytes | bytearray) -> str | None:
    """Return `get_device_id` of the document in `payload`."""
    try:
        return get_device_id(parse_document(payload))
    except (ValueError, RecursionError):
        return None


class DeviceIdGuard:
    """Keeps the readings of several devices from being stored as those of one node."""

    __slots__ = ("_device_id", "_last_seen")

    def __init__(self) -> None:
        self._device_id, self._last_seen = "", 0.0

    def check_document(self, document: Any, now: float) -> str:
        """Return the problem if `document` is from a second device, else ""."""
        if (device_id := get_device_id(document)) is None:
            return ""
        if device_id != self._device_id and abs(now - self._last_seen) < _REPLACEMENT_SECONDS:
            return f"from a second device, {format_key(device_id)}: enroll each one with --via"
        self._device_id, self._last_seen = device_id, now
        return ""
