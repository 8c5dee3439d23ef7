"""Header names of roles and quantities. Headers are compared after `normalize_key`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from hazecut_core.model.quantities import PARTICLE_COUNTS, PARTICLE_MASSES, QUANTITIES

# A role or quantity, and regular expressions for its header's key, in order of preference.
NamePatterns = Mapping[str, Sequence[str]]

_TIME = "(date(and)?)?time(stamp)?"
ROLE_PATTERNS: NamePatterns = {
    "time": (
        f"(utc|gmt)({_TIME})?|{_TIME}(utc|gmt)",
        f"{_TIME}|ts|epoch|unix(time(stamp)?)?|(created|measured|recorded|observed)at",
        f"local{_TIME}|{_TIME}local|zeit(stempel)?|uhrzeit|czas|heure|hora|時間|时间",
        f"(start{_TIME}|startofperiod|periodstart)(utc)?",
    ),
    "date": (
        "date(utc|gmt)|utcdate",
        "date(local)?|datum|fecha|tarih|日期",
        "(from|start)date|datefrom",
    ),
    **{part: (part,) for part in ("year", "month", "day", "minute")},
    "hour": ("hour", "hour(beginning|ending)"),
    "sensor": (
        "(sensor|node|station|device|monitor)(id|index|code|no|number)",
        "sensor|node|station|device|monitor",
        "(sensor|node|station|device)name|(site|location)(id|code)",
        "site(name)?|location(name)?|name|city|測站|站点|istasyon",
        "id",
    ),
    "lat": ("(site|station|sensor|gps|location)?lat(itude)?",),
    "lon": ("(site|station|sensor|gps|location)?(lon|lng|long|longitude)",),
    "parameter": ("parameter|pollutant|quantity|variable|species", "param|field|metric"),
    "value": ("value|concentration",),
    "unit": ("units?", "(attributes?)?units?ofmeasure(ment)?"),
    "valid": ("(is)?valid(ity)?(flag)?",),
}

# The kinds of column that mark a value as invalid: the header's key, and the marking cell.
_INVALID_STATUS = (
    "(in|not ?)valid.*|bad|suspect.*|missing|rejected|fail(ed|ure)?|error|fault"
    "|calibration|maintenance|void"
)
MARKER_PATTERNS = {
    "valid": (ROLE_PATTERNS["valid"][0], rf"-\d.*|0(\.0)?|f(alse)?|no?|{_INVALID_STATUS}"),
    "invalid": ("(is)?invalid", rf"1(\.0)?|t(rue)?|y(es)?|{_INVALID_STATUS}"),
    "status": (
        "(data)?(status|flags?|(qc|qa|qaqc|quality)(name|flag|code|status|assessment)?)",
        _INVALID_STATUS,
    ),
}

COUNT_SIZES = {"n0_3": "03", "n0_5": "05", "n1": "1", "n2_5": "25", "n5": "5", "n10": "10"}
MASS_SIZES = ("1", "25", "10")

_MASS = "(atm|concentration|conc)?"
_DESCRIPTION = (
    "([uμ]m|mass|conc(entration)?|particulatematter|hourlymeasured|principal|localconditions"
    "|88101|88502|81102)*"
)
_MASS_PATTERNS: NamePatterns = {
    **{
        name: (f"pm{size}{_MASS}", f"(pm|particulatematter){size}{_DESCRIPTION}")
        for name, size in {"pm1": "0?1", "pm25": "2p?5", "pm10": "10"}.items()
    },
    **{f"pm{size}_cf1": (f"pm{size}cf1",) for size in MASS_SIZES},
}
_GAS_PATTERNS = {
    "so2": "sul(ph|f)urdioxide",
    "no2": "nitrogendioxide",
    "no": "nitricoxide|nitrogenmonoxide",
    "nox": "nitrogenoxides(asnitrogendioxide)?",
    "co": "carbonmonoxide",
}
_PATTERNS: dict[str, Sequence[str]] = {
    **_MASS_PATTERNS,
    **{name: (f"n{size}",) for name, size in COUNT_SIZES.items()},
    "humidity": ("(rel(ative)?)?hum(idity)?|rh(um)?",),
    "temperature": ("(air|amb(ient)?)?temp(erature)?",),
    "wind_speed": ("(mean|avg|average)?windsp(ee)?d(10m)?|ws(pd|pm)?",),
    "wind_direction": ("(mean|avg|average)?winddir(ec(tion)?)?(10m)?|wd(ir)?",),
    "precipitation": ("precip(itation)?|rain(fall)?",),
    "pressure": ("(air|baro(metric)?|atmospheric|station|surface)?pres(s(ure)?)?",),
    "boundary_layer_height": ("boundarylayerheight|p?blh",),
    "dew_point": ("dewp(oint)?",),
    **{gas: (gas, name) for gas, name in _GAS_PATTERNS.items()},
    "o3": ("o3|ozone", f"(o3|ozone){_DESCRIPTION}"),
    **{
        f"{name}_{channel}": (f"{patterns[0]}(ch|channel|laser)?{channel}",)
        for name, patterns in _MASS_PATTERNS.items()
        for channel in "ab"
    },
}
# A quantity with no pattern above is read from a header that is its name in the registry.
QUANTITY_PATTERNS: NamePatterns = _PATTERNS | {
    name: (name.replace("_", ""),) for name in QUANTITIES if name not in _PATTERNS
}
LASER_QUANTITIES = (*PARTICLE_MASSES, *PARTICLE_COUNTS)

INDEX_PATTERN = re.compile(r"(?i)aqi|aqhi|(?<![a-z])(index|iqa|psi)(?![a-z])")
_PM25_PATTERN = re.compile(r"pm0?2p?5|pm02|particulate(matter)?25|fine(parti|dust)|p25$")
_NOT_MASS_PATTERN = re.compile(r"count|num|flag|status|valid|unit|grade|category|modelid")

_UNIT_PATTERNS = (
    re.compile(r"(?P<name>.+?)\s*[(\[](?P<unit>[^()\[\]]*)[)\]](?P<suffix>)"),
    re.compile(
        r"(?i)(?P<name>.+?)[\s_,]+(?:in )?"
        r"(?P<unit>\w?\W?g[\W_]*m\W?\w?|pp[bm]|%|°[cf]|aqi)(?P<suffix>)"
    ),
    re.compile(
        r"(?i)(?P<name>.*temp.*?)(?:[\s_,]+|(?<=temp)|(?<=ture))(?:in[ _])?"
        r"(?P<unit>(?:deg(?:rees?)?[ _]?)?(?:[cf]|celsius|fahrenheit))(?P<suffix>)"
    ),
    re.compile(
        r"(?i)(?P<name>.+?)[\s_,]+(?:in[ _])?"
        r"(?P<unit>m[/_]?s|km[/_]?h|[km]ph|knots|[hk]?pa|mbar|mm|deg(?:rees)?)(?P<suffix>)"
    ),
    re.compile(r"(?i)(?P<unit>celsius|fahrenheit)[\s_]+(?P<name>temp.*)(?P<suffix>)"),
    re.compile(r"(?P<name>.+?)\s*[(\[](?P<unit>[^()\[\]]*)[)\]](?P<suffix>.+)"),
)


class Heading(NamedTuple):
    key: str
    name_key: str  # The key without the unit.
    unit: str


@lru_cache(maxsize=4096)
def normalize_key(text: str) -> str:
    """Keep letters and digits, in lower case and without accents. PM1.0 is `pm1`, not `pm10`."""
    text = re.sub("</?sub>", "", text).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return re.sub(r"(?<![\d.])(1|5|10)[._, ]0(?!\d)|[\W_]", r"\1", decomposed)


@cache
def compile_key_pattern(pattern: str) -> re.Pattern[str]:
    """Decompose `pattern` as keys are decomposed, which matters for Hangul."""
    return re.compile(unicodedata.normalize("NFKD", pattern))


@lru_cache(maxsize=4096)
def parse_heading(text: str) -> Heading:
    if re.fullmatch(r"No|(?i:no\.)", text):  # A row number, not nitric oxide.
        return Heading("number", "number", "")
    key = normalize_key(text)
    for pattern in _UNIT_PATTERNS:
        if match := pattern.fullmatch(unicodedata.normalize("NFKC", text)):
            name_key = normalize_key(f"{match['name']} {match['suffix']}")
            return Heading(key, name_key, match["unit"].strip())
    return Heading(key, key, "")


def match_columns(headings: Mapping[int, Heading], patterns: Sequence[str]) -> dict[int, str]:
    """Return the columns of the first pattern that matches any, with each header's unit."""
    for pattern in map(compile_key_pattern, patterns):
        matches = {
            column: "" if pattern.fullmatch(heading.key) else heading.unit
            for column, heading in headings.items()
            if pattern.fullmatch(heading.name_key)
            or (heading.unit and pattern.fullmatch(heading.key))
        }
        if matches:
            return matches
    return {}


def find_name(text: str, name_patterns: NamePatterns) -> tuple[str, str] | None:
    """Return the role or quantity that `text` names, and its unit."""
    headings = {0: parse_heading(text)}
    for name, patterns in name_patterns.items():
        if matches := match_columns(headings, patterns):
            return name, matches[0]
    return None


def strip_channel(quantity: str) -> str:
    return quantity.removesuffix("_a").removesuffix("_b")


def is_particle_mass(quantity: str) -> bool:
    """Return whether `quantity`, with or without a channel suffix, is a particle mass."""
    return strip_channel(quantity) in PARTICLE_MASSES


def is_pm25_candidate(text: str) -> bool:
    """Return whether the header or parameter `text` may name a PM2.5 concentration."""
    key = normalize_key(text)
    is_other = INDEX_PATTERN.search(text) or _NOT_MASS_PATTERN.search(key)
    return bool(_PM25_PATTERN.search(key)) and not is_other
