"""Parse a payload's syntax: JSON, a form or query string, or airRohr's InfluxDB line."""

import json
import re
from typing import Any
from urllib.parse import unquote_plus

import msgspec

_FORM = re.compile(rb"[\w./?%-]+=")
_INFLUX_LINE = re.compile(rb"[^\s,={\[]+,(?:\S*,)?node=(\S+) (\S+)\s*")
# Tasmota writes a trailing comma after a SEN5x without humidity, and once wrote a bare `nan`.
_TASMOTA_FAULTS = re.compile(rb",(?=\})|(?<=:)nan\b")


def parse_document(payload: bytes | bytearray) -> Any:
    """Return a JSON value or a dict of strings. Raise `ValueError` or `RecursionError`."""
    if _FORM.match(payload):
        return _parse_pairs(payload.strip(), "&")
    try:
        return msgspec.json.decode(payload)
    except ValueError:
        if line := _INFLUX_LINE.fullmatch(payload[:4096]):
            return _parse_pairs(line[2], ",") | {"esp8266id": ""}
    # Unlike msgspec, `json` accepts the NaN that devices write.
    return json.loads(_TASMOTA_FAULTS.sub(lambda match: b"null" * (match[0] != b","), payload))


def _parse_pairs(text: bytes | bytearray, separator: str) -> dict[str, str]:
    """`urllib.parse.parse_qsl` takes three times as long, because it unquotes every field."""
    document = {}
    for pair in text.decode(errors="replace").replace("+", " ").split(separator):
        key, _, value = (unquote_plus(pair) if "%" in pair else pair).partition("=")
        document[key] = value
    return document
