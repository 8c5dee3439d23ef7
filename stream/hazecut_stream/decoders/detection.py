"""Identify the format of a device's payload from its content, and decode it."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any

from hazecut_core.model import wire
from hazecut_core.model.devices import Entity
from hazecut_stream.decoders import families
from hazecut_stream.decoders.bare_values import BARE_VALUE, extract_bare_value
from hazecut_stream.decoders.device_ids import DeviceIdGuard
from hazecut_stream.decoders.documents import parse_document
from hazecut_stream.decoders.mapping import FieldRule, apply_mapping
from hazecut_stream.decoders.native import decode_native
from hazecut_stream.decoders.rain import RainCounter
from hazecut_stream.decoders.rows import ENVELOPE_SCHEMA, DecodedPayload
from hazecut_stream.decoders.spellings import extract_quantities
from hazecut_stream.decoders.validation import classify_readings, parse_time, validate_reading
from hazecut_stream.decoders.values import RAIN_TOTAL, Document

_Extractor = Callable[[Document, list[str]], Document | None]
_MAX_RAIN_TOTAL = 1e7


def _load_extractors() -> dict[str, _Extractor]:
    """Return the `extract_reading` of each family, under each of its marker keys."""
    names = [module.name for module in pkgutil.iter_modules(families.__path__)]
    modules = [import_module(f"{families.__name__}.{name}") for name in names]
    return {key: module.extract_reading for module in modules for key in module.MARKER_KEYS}


_EXTRACTORS = _load_extractors()


class DeviceDecoder:
    """Decodes the payloads of one node. Invalid input goes in the result's `problems`."""

    __slots__ = ("_id_guard", "_rain_counter", "rules")

    def __init__(self, rules: tuple[FieldRule, ...] = ()) -> None:
        self.rules = rules
        self._rain_counter, self._id_guard = RainCounter(), DeviceIdGuard()

    def decode_payload(
        self,
        payload: bytes | bytearray,
        now: float,
        is_retained: bool = False,
        topic: str = "",
        entity: Entity | None = None,
    ) -> DecodedPayload:
        """Decode `payload`, which arrived at `now`. `topic` and `entity` name a bare number."""
        if len(payload) > wire.MAX_PAYLOAD_BYTES:
            return _reject_payload(f"a message of over {wire.MAX_PAYLOAD_BYTES // 1024} KiB")
        if not self.rules and (decoded := decode_native(payload, now)) is not None:
            return decoded
        problems: list[str] = []
        if (topic or self.rules) and BARE_VALUE.fullmatch(payload):
            items = [extract_bare_value(payload, topic or "readings", entity, self.rules, problems)]
        else:
            try:
                document = parse_document(payload)
            except (ValueError, RecursionError):
                return _reject_payload("not JSON")
            documents = document if type(document) is list else [document]
            if len(documents) > wire.MAX_BATCH_READINGS:
                return _reject_payload(f"over {wire.MAX_BATCH_READINGS} readings in one message")
            items = [
                extracted
                for document in documents
                if (extracted := self._extract_item(document, problems)) is not None
            ]
            if not items and not problems:
                return DecodedPayload(is_event=True)
            if items and (problem := self._id_guard.check_document(document, now)):
                return _reject_payload(problem)
        readings = []
        for item in items:
            if RAIN_TOTAL in item and not self._count_rain(item, now, is_retained):
                return DecodedPayload(is_event=True)
            readings.append(validate_reading(item, problems))
        return classify_readings(readings, now, tuple(problems))

    def _extract_item(self, document: Any, problems: list[str]) -> Document | None:
        if type(document) is not dict:
            problems.append("not a JSON object")
            return None
        item: Document | None = {}
        try:
            # A document with hazecut's own key is plain JSON, whichever other keys it shares.
            is_plain = "pm25" in document and "last_seen" not in document
            for key, extract_reading in () if is_plain else _EXTRACTORS.items():
                if key in document:
                    item = extract_reading(document, problems)
                    break
            if item is None:
                return None
            if not item:
                item = extract_quantities(document)
                item |= {key: document[key] for key in ENVELOPE_SCHEMA if key in document}
            return apply_mapping(self.rules, document, item, problems) if self.rules else item
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            problems.append("not in the format of its device")
            return None

    def _count_rain(self, item: Document, now: float, is_retained: bool) -> bool:
        """Replace the rain total of `item` by `precipitation`. Return whether `item` has more."""
        total, time = item.pop(RAIN_TOTAL), item.get("time")
        if type(total) not in (int, float) or not 0 <= total < _MAX_RAIN_TOTAL:
            return True
        time = parse_time(time)[0] if type(time) is str else time
        if not is_retained:
            seconds = time if isinstance(time, int | float) and 0 < time < 2**32 else now
            precipitation = self._rain_counter.compute_precipitation(total, seconds)
            if precipitation is not None:
                item["precipitation"] = precipitation
        return bool(item)


def _reject_payload(problem: str) -> DecodedPayload:
    return DecodedPayload(problems=(problem,))
