"""List the keys of a payload with no usable PM2.5, for the operator's diagnosis."""

import re
from itertools import islice

from hazecut_core.model import wire
from hazecut_stream.decoders.documents import parse_document
from hazecut_stream.decoders.mapping import iterate_leaves
from hazecut_stream.decoders.rows import ROW_SCHEMA

_MAX_LISTED_KEYS = 12
_MAX_SCANNED_KEYS = 200
_MAX_KEY_LENGTH = 60
_PARTICLE_KEY = re.compile(r"(?i)(?<![pr])pm|dust|particul|sds|_p[012]\b")
_DECODED_OBJECT = re.compile(r"^(uplink_message\.decoded_payload|object)\.")


def list_payload_keys(payload: bytes | bytearray) -> list[str]:
    """List the keys of a payload's first reading, printable, with those of particulates first."""
    try:
        document = parse_document(payload[: wire.MAX_PAYLOAD_BYTES])
    except (ValueError, RecursionError):
        return []
    item = document[0] if isinstance(document, list) and document else document
    leaves = islice(iterate_leaves(item), _MAX_SCANNED_KEYS) if isinstance(item, dict) else ()
    # airRohr gives each key as a value. No other value is listed, since one may be a password.
    paths = [f"{value}" if path.endswith(".value_type") else path for path, value in leaves]
    paths = [path for path in paths if not path.startswith("sensordatavalues.")]
    # A LoRaWAN envelope has dozens of keys, and only those of the decoded object are the device's.
    paths = [
        _DECODED_OBJECT.sub("", path) for path in filter(_DECODED_OBJECT.match, paths)
    ] or paths
    paths.sort(key=lambda path: not is_pm25_variant(path))
    return [format_key(path) for path in paths[:_MAX_LISTED_KEYS]]


def format_key(key: str) -> str:
    """Return the printable end of `key`, which may also be a topic."""
    return "".join(filter(str.isprintable, key[-_MAX_KEY_LENGTH:]))


def is_pm25_variant(key: str) -> bool:
    """Return whether `key` is not hazecut's own but looks like a spelling of PM2.5."""
    return key not in ROW_SCHEMA and "pm" in key.lower() and "2" in key


def mentions_particles(keys: str) -> bool:
    """Return whether any of `keys` suggests a particle sensor."""
    return _PARTICLE_KEY.search(keys) is not None
