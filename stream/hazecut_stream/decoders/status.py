"""Decode a node's status message."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

_Count = Annotated[float, Meta(ge=0, le=1e15)]
_Text = Annotated[str, Meta(max_length=2000)]


class Status(msgspec.Struct, frozen=True):
    """`wire.Status`, with the bounds that are validated on arrival."""

    v: int = 0
    online: bool = True
    ask: _Text | None = None
    version: _Text = ""
    interval: _Count = 0
    clock: _Text = ""
    backlog: _Count = 0
    sensor_errors: _Count = 0
    evicted: _Count = 0
    damaged: _Count = 0
    problem: _Text = ""


_DECODER = msgspec.json.Decoder(Status)
# The availability of ESPHome, Tasmota and Zigbee2MQTT.
AVAILABILITY = re.compile(rb'(?i)\s*(\{\s*"state"\s*:\s*")?(?P<state>on|off)line("\s*\})?\s*')


def decode_status(payload: bytes | bytearray) -> Status | None:
    """Return None if `payload` is not a valid status."""
    if match := AVAILABILITY.fullmatch(payload):
        return Status(online=match["state"].lower() == b"on")
    try:
        return _DECODER.decode(payload)
    except (ValueError, RecursionError):
        return None
