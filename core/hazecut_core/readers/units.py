"""Parse units, and convert them to those of the quantity registry."""

import re
from typing import NamedTuple

from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.readers.headers import strip_channel

LITERS_PER_MOLE = 24.45  # At 25 °C and one atmosphere.

# The micro sign and the cube are often corrupted by re-encoding, so neither is required.
_UNIT_PATTERNS = {
    "index": r".*(aqi|index|hki).*",
    "mg/m3": r"(mg\W*m|milligram).*",
    "ng/m3": r"(ng\W*m|nanogram).*",
    "ug/m3": r"((u|mc|[^a-z0-9]+)g[\W_]*m|microgram).*",
    "ppb": r"ppbv?|parts per billion|nmol/mol",
    "ppm": r"ppmv?|parts per million|.mol/mol",
    "%": r"%\W*(rh)?|percent.*|pct",
    "C": r"[^a-z0-9]*(deg(rees?)?[\W_]*)?(c|celsius|centigrade)|℃",
    "F": r"[^a-z0-9]*(deg(rees?)?[\W_]*)?(f|fahrenheit)|℉",
    "K": r"k|kelvin",
    "/dl": r".*/\s*(dl|0\.1\s*l|100\s*ml)",
    "/cm3": r"[^/]*/\s*cm.*",
    "m/s": r"m[\W_]*s(ec)?(\W*1)?|mps|met(er|re)s?(/| per )second",
    "km/h": r"km[\W_]*hr?|kph",
    "mph": r"mph|miles(/| per )hour",
    "kn": r"kn(ots?)?|kts?",
    "deg": r"°|º|deg(rees?)?( compass)?",
    "mm": r"mm",
    "in": r"in(ch(es)?)?",
    "hPa": r"hpa|mb(ar)?|millibars?",
    "kPa": r"kpa",
    "Pa": r"pa",
    "inHg": r"in\s*hg",
    "mmHg": r"mm\s*hg",
    "m": r"m|met(er|re)s",
}
_PLACEHOLDER = re.compile(r"(?i)[\s()\[\]]*([-\u2013\u2014./?]*|n/?a|none|null)[\s()\[\]]*")


class Conversion(NamedTuple):
    factor: float = 1.0
    offset: float = 0.0


# By the registry's unit, then by the file's.
_CONVERSIONS = {
    "ug/m3": {"mg/m3": Conversion(1000), "ng/m3": Conversion(0.001)},
    "C": {"F": Conversion(5 / 9, -160 / 9), "K": Conversion(1, -273.15)},
    "/dl": {"/cm3": Conversion(100)},
    "m/s": {"km/h": Conversion(1 / 3.6), "mph": Conversion(0.44704), "kn": Conversion(1852 / 3600)},
    "mm": {"in": Conversion(25.4)},
    "hPa": {
        "Pa": Conversion(0.01),
        "kPa": Conversion(10),
        "inHg": Conversion(33.8639),
        "mmHg": Conversion(1.33322),
    },
}


def select_unit(*texts: str) -> str:
    """Return the first of `texts` that is not empty or a placeholder such as `-`, if any."""
    return next((text for text in texts if not _PLACEHOLDER.fullmatch(text)), "")


def parse_unit(text: str) -> str | None:
    """Return the canonical name of the unit in `text`, or None if it is not recognized."""
    text = text.strip(" ()[]").casefold()
    return next(
        (unit for unit, pattern in _UNIT_PATTERNS.items() if re.fullmatch(pattern, text)), None
    )


def get_conversion(quantity: str, unit_text: str) -> Conversion | None:
    """Return None if `unit_text` is invalid for `quantity`. No unit means the registry's."""
    if not select_unit(unit_text):
        return Conversion()
    return _get_conversions(quantity).get(parse_unit(unit_text) or "")


def _get_conversions(quantity: str) -> dict[str, Conversion]:
    definition = QUANTITIES[strip_channel(quantity)]
    conversions = {definition.unit: Conversion(), **_CONVERSIONS.get(definition.unit, {})}
    if definition.molar_mass:
        per_ppb = definition.molar_mass / LITERS_PER_MOLE
        conversions |= {"ppb": Conversion(per_ppb), "ppm": Conversion(per_ppb * 1000)}
    return conversions
