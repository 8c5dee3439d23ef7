"""The common spellings of quantities, in JSON keys and in topics."""

import re
from functools import lru_cache
from typing import Any

from hazecut_core.model.quantities import QUANTITIES
from hazecut_stream.decoders.values import RAIN_TOTAL, Document, parse_number

_MAX_KEY_LENGTH = 64
_SEPARATORS = re.compile(r"[\W_]+")
# Matched once separators are `_`, so that PM1.0 (`pm1_0`) is not taken for PM10.
_PARTICLE_MASS = re.compile(
    r"(pm|particulate_matter)_?((?P<pm25>2[_p]?5|02)|(?P<pm10>10([_p]0)?)|(?P<pm1>1([_p]0)?|01))"
    r"(_?[uµμ]?m_concentration|_?concentration|_?ug_?m3)?"
    r"(_?(atm|env)|_?(?P<cf1>cf_?1|std|standard))?"
)
_ALIASES = {name: name for name in (*QUANTITIES, RAIN_TOTAL)} | {
    **dict.fromkeys(("rh", "hum", "humi", "relative_humidity", "relativehumidity"), "humidity"),
    **dict.fromkeys(("temp_c", "tempc", "temperature_c", "air_temperature"), "temperature"),
    **dict.fromkeys(("barometric_pressure", "air_pressure", "pressure_hpa"), "pressure"),
    "temp": "temperature",
    "dewpoint": "dew_point",
    "windspeed": "wind_speed",
    "winddirection": "wind_direction",
}
_PASCAL_RANGE = (QUANTITIES["pressure"].minimum * 100, QUANTITIES["pressure"].maximum * 100)


def identify_quantity(key: str) -> str | None:
    """Return the quantity that the whole of `key` spells, if any."""
    return _identify_quantity(key) if len(key) <= _MAX_KEY_LENGTH else None


@lru_cache(maxsize=4096)
def _identify_quantity(key: str) -> str | None:
    words = _SEPARATORS.sub("_", key.lower()).strip("_")
    if match := _PARTICLE_MASS.fullmatch(words):
        size = next(name for name in ("pm25", "pm10", "pm1") if match[name])
        return f"{size}_cf1" if match["cf1"] else size
    return _ALIASES.get(words)


def extract_quantities(document: Document) -> Document:
    """Return the quantities of `document`. The registry's own spelling precedes any other."""
    reading: dict[str, Any] = {}
    for key, value in document.items():
        quantity = identify_quantity(key)
        if quantity and value is not None and (key == quantity or quantity not in reading):
            reading[quantity] = parse_number(value)
    pressure = reading.get("pressure")
    if isinstance(pressure, int | float) and _PASCAL_RANGE[0] <= pressure <= _PASCAL_RANGE[1]:
        reading["pressure"] = round(pressure / 100, 4)
    return reading
