"""A device's field mapping: rules of the form `QUANTITY=PATH[:UNIT]`."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from hazecut_core.errors import HazecutError
from hazecut_core.model.quantities import QUANTITIES
from hazecut_stream.decoders.values import (
    RAIN_TOTAL,
    Document,
    convert_units,
    find_conversion,
    parse_number,
)

_TARGETS = ("time", *QUANTITIES, RAIN_TOTAL)
_TIME_UNITS = {"": 1, "s": 1, "ms": 1000}
_MAX_DEPTH = 8


class FieldRule(NamedTuple):
    quantity: str
    path: str  # Keys joined by `.`, or the last levels of a topic. Empty: drop the quantity.
    unit: str


@lru_cache(maxsize=1024)
def parse_mapping(texts: tuple[str, ...]) -> tuple[FieldRule, ...]:
    """Parse `texts`, or raise `HazecutError`."""
    rules: dict[str, FieldRule] = {}
    for text in texts:
        quantity, separator, source = text.partition("=")
        path, unit = source.rsplit(":", 1) if ":" in source else (source, "")
        if not separator or quantity not in _TARGETS:
            raise HazecutError(
                f"the mapping {text!r} must be QUANTITY=PATH or QUANTITY=PATH:UNIT, "
                f"with one of {', '.join(_TARGETS)}"
            )
        if not (unit in _TIME_UNITS if quantity == "time" else find_conversion(quantity, unit)):
            raise HazecutError(f"the mapping {text!r}: {unit!r} is not a unit of {quantity}")
        if quantity in rules:
            raise HazecutError(f"the mapping names {quantity} twice")
        rules[quantity] = FieldRule(quantity, path, unit)
    return tuple(rules.values())


def apply_mapping(
    rules: Iterable[FieldRule], document: Document, reading: Document, problems: list[str]
) -> Document:
    """Replace the mapped quantities of `reading` by their values in `document`, in place."""
    leaves = dict(iterate_leaves(document))
    for quantity, path, unit in rules:
        reading.pop(quantity, None)
        matches = (value for key, value in leaves.items() if key.endswith(f".{path}"))
        value = parse_number(leaves[path] if path in leaves else next(matches, None))
        if not path or value is None:
            continue
        if quantity != "time":
            reading |= convert_units({quantity: value}, {quantity: unit}, problems)
        else:
            reading["time"] = value if type(value) is str else value / _TIME_UNITS[unit]
    return reading


def iterate_leaves(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield the dotted path and the value of each scalar in `value`."""
    if not isinstance(value, dict | list):
        yield path, value
    elif depth < _MAX_DEPTH:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            # The slice bounds the work for a document with one huge key above many values.
            yield from iterate_leaves(item, f"{path[-200:]}.{key}" if path else f"{key}", depth + 1)
