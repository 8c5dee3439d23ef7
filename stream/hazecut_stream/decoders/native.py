"""The fast path for hazecut's own format: one valid JSON reading, or a list of them."""

import msgspec
from msgspec.structs import astuple

from hazecut_core.model.time import DAY
from hazecut_core.model.wire import EARLIEST_TIME, MAX_AHEAD_SECONDS, MAX_BATCH_READINGS, VERSION
from hazecut_stream.decoders.rows import DecodedPayload
from hazecut_stream.decoders.validation import Reading, classify_readings

_decode_strictly = msgspec.json.Decoder(Reading | list[Reading]).decode


def decode_native(payload: bytes | bytearray, now: float) -> DecodedPayload | None:
    """Decode `payload`, which arrived at `now`. Return None for an unknown key or invalid value."""
    try:
        document = _decode_strictly(payload)
    except (ValueError, RecursionError):
        return None
    if type(document) is Reading:
        time = document.time
        # A node's live reading: `classify_readings` gives the same result.
        is_recent = (
            type(time) is float and time >= EARLIEST_TIME and -MAX_AHEAD_SECONDS < now - time < DAY
        )
        if is_recent and document.v == VERSION and document.pm25 is not None:
            return DecodedPayload([astuple(document)], True)
        return classify_readings([document], now)
    return classify_readings(document, now) if len(document) <= MAX_BATCH_READINGS else None
