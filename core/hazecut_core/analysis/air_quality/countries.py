"""The country of a time zone, and the official index that it uses."""

from functools import cache
from importlib.resources import files

# fmt: off
EU_COUNTRIES = (
    "AT", "AX", "BE", "BG", "CY", "CZ", "DE", "DK", "EE", "ES", "FI", "FR", "GR", "HR", "HU", "IE",
    "IT", "LT", "LU", "LV", "MT", "NL", "PL", "PT", "RO", "SE", "SI", "SK",
)
# fmt: on
US_COUNTRIES = ("US", "PR", "VI", "GU", "AS", "MP")

_INDEX_BY_COUNTRY = (
    dict.fromkeys((*EU_COUNTRIES, "CH", "IS", "LI", "NO"), "eu")
    | dict.fromkeys(US_COUNTRIES, "us")
    | {"TW": "tw", "CN": "cn", "IN": "in", "GB": "uk", "KR": "kr", "CA": "ca"}
)


def get_country(timezone: str) -> str | None:
    """Return the ISO 3166 code for the IANA name `timezone`; None for one such as UTC or CET."""
    return _load_zone_countries().get(timezone)


def get_default_index(timezone: str) -> str | None:
    """Return the code of the index of the country of `timezone`, or None if it has none here."""
    return _INDEX_BY_COUNTRY.get(get_country(timezone) or "")


@cache
def _load_zone_countries() -> dict[str, str]:
    directory = files("tzdata") / "zoneinfo"
    lines = (directory / "zone.tab").read_text("utf-8").splitlines()
    countries = {line.split("\t")[2]: line[:2] for line in lines if not line.startswith("#")}
    # Links are former names, such as Asia/Calcutta. One without a slash may span countries.
    lines = (directory / "tzdata.zi").read_text("utf-8").splitlines()
    links = (line.split()[1:] for line in lines if line.startswith("L "))
    aliases = {name: countries[zone] for zone, name in links if zone in countries and "/" in name}
    return aliases | countries
