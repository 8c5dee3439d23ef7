"""Read numbers from a device's document, and convert their units."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from hazecut_core.model.lasers import select_channels
from hazecut_core.readers.units import Conversion, get_conversion

Document = dict[str, Any]

# Not a quantity: a running total in mm, which `rain` turns into `precipitation`.
RAIN_TOTAL = "precipitation_total"


def parse_number(value: Any) -> Any:
    """Return a numeric string as a float, and None for "". Validation rejects what is left."""
    if type(value) is not str:
        return value
    try:
        return float(value)
    except ValueError:
        return value or None


def select_numbers(document: Document, quantities_by_key: Mapping[str, str]) -> Document:
    """Rename the values of `document`. A quantity takes its first key that is not null or NaN."""
    reading: Document = {}
    for key, quantity in quantities_by_key.items():
        if key in document and quantity not in reading:
            value = document[key]
            if type(value) is str:
                value = parse_number(value)
            if value is not None and value == value:
                reading[quantity] = value
    return reading


@lru_cache(maxsize=256)
def find_conversion(quantity: str, unit: str) -> Conversion | None:
    """Return None if `quantity` cannot be given in `unit`."""
    return get_conversion("precipitation" if quantity == RAIN_TOTAL else quantity, unit)


def convert_units(reading: Document, units: Mapping[str, str], problems: list[str]) -> Document:
    """Convert each quantity of `reading` from its unit in `units`, in place. Return `reading`."""
    for quantity, unit in units.items():
        value: Any = reading.get(quantity)
        if type(value) in (int, float):
            if (conversion := find_conversion(quantity, unit)) is None:
                del reading[quantity]
                problems.append(f"{quantity} has an unknown unit")
            else:
                reading[quantity] = round(value * conversion.factor + conversion.offset, 4)
    return reading


def merge_lasers(a: Document, b: Document, problems: list[str]) -> Document:
    """Return the mean of those of the channels `a` and `b` that their PM2.5 shows to be usable."""
    compared = "pm25" if "pm25" in a or "pm25" in b else "pm25_cf1"
    a, b = ({} if channel.get(compared, -1) < 0 else channel for channel in (a, b))
    selection = select_channels(a.get(compared), b.get(compared))
    if selection == "neither":
        problems.append("lasers A and B do not confirm each other")
        return {}
    if selection != "both":
        problems.append(f"laser {'B' if selection == 'a' else 'A'} has failed, the other is used")
        return a if selection == "a" else b
    return a | b | {name: round((a[name] + b[name]) / 2, 4) for name in a if name in b}
