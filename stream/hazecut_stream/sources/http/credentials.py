"""Find a request's node, password and query, wherever its firmware is able to put them."""

import re
from base64 import b64decode
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

# Some Weather Underground stations append their query to the path without a "?".
_QUERY_START = re.compile(r"\?+&?|&?(?=ID=[^/&]*&)")
_QUERY_PASSWORD = re.compile(r"((?:^|&)PASSWORD=)([^&]*)")
_QUERY_USERNAME = re.compile(r"(?:^|&)ID=([^&]*)")
# The defaults of airRohr's API and InfluxDB modes, and of Weather Underground stations.
_STOCK_PATHS = ("/data.php", "/write", "/weatherstation/updateweatherstation.php")


class Claim(NamedTuple):
    """Who a request says that it is. Any one of `passwords` proves it."""

    site: str  # Empty if a stock path has a user name without one.
    node: str
    passwords: list[str]
    query: str  # Without its password.


def parse_claim(target: str, headers: Mapping[str, str]) -> Claim | None:
    """Parse the undecoded request `target`. Return None if its path is not one for pushes."""
    path, *queries = _QUERY_START.split(target, maxsplit=1)
    query, path = "".join(queries), path.rstrip("/")
    username, password = _parse_authorization(headers.get("Authorization", ""))
    passwords = [password, headers.get("X-API-Key", "")]
    if match := _QUERY_PASSWORD.search(query):
        passwords.append(unquote(match[2]))
        query = _QUERY_PASSWORD.sub(r"\1", query)
    if path in _STOCK_PATHS:
        if not username and (match := _QUERY_USERNAME.search(query)):
            username = match[1].replace("%40", "@")
        node, _, site = username.partition("@")
    elif path.startswith("/ingest/") and path.count("/") >= 3:
        site, node, *suffix = path.split("/")[2:]
        passwords += suffix[:1]
    else:
        return None
    return Claim(unquote(site), unquote(node), list(filter(None, passwords)), query)


def _parse_authorization(header: str) -> tuple[str, str]:
    """Return the user name, which only Basic has, and the password or token."""
    scheme, _, value = header.partition(" ")
    if scheme.lower() != "basic":
        return "", value.strip()
    try:
        username, _, password = b64decode(value).decode().partition(":")
    except ValueError:
        return "", ""
    return username, password
