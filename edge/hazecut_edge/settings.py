"""A node's settings, from a TOML file and the command line."""

import os
import ssl
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from hazecut_core.model import wire
from hazecut_edge.findings import NodeError
from hazecut_edge.sensor.plantower import MODELS

MIN_SLEEP_CYCLE_SECONDS = 20  # After `warm_up`, split between measuring and sleeping.

_KEY_TYPES: dict[str, type] = {
    **dict.fromkeys(("broker", "site", "node", "data", "port", "model"), str),
    **dict.fromkeys(("username", "password", "ca"), str),
    "interval": int,
    "warm_up": int,
    "sleep": bool,
}
_TYPE_NAMES = {str: "a quoted string", int: "an integer", bool: "true or false"}
_SECRET_KEYS = ("password", "broker")  # A broker URL may contain a password.
_PATH_KEYS = ("data", "ca", "port")


class BrokerAddress(NamedTuple):
    host: str
    port: int
    tls: bool = False

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"mqtt{'s' * self.tls}://{host}:{self.port}"


class NodeSettings(NamedTuple):
    broker: BrokerAddress
    site: str
    node: str
    data: Path
    port: str = "/dev/serial0"
    model: str = "PMS7003"
    interval: int = 60
    warm_up: int = 30
    sleep: bool = False
    username: str | None = None
    password: str | None = None
    ca: str | None = None


def load_settings(config: Path | None, options: Mapping[str, Any]) -> NodeSettings:
    """Merge and validate the TOML file `config` and the command line's `options`.

    `options` overrides `config`, and HAZECUT_PASSWORD overrides any other password.
    """
    values = (_read_file(config) if config else {}) | dict(options)
    for key in ("broker", "site", "node", "data"):
        if not values.get(key):
            raise NodeError(
                f"`{key}` is not set; give --{key}, or --config with a file that has it"
            )
    values |= _parse_broker_url(values["broker"]) | {"data": Path(values["data"])}
    if password := os.environ.get("HAZECUT_PASSWORD"):
        values["password"] = password
    settings = NodeSettings(**values)
    settings = settings._replace(model=settings.model.upper())
    _validate_settings(settings)
    return settings


def _read_file(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise NodeError(f"{path} is not TOML in UTF-8: {error}") from None
    values = {key.lower().replace("-", "_"): value for key, value in document.items()}
    for key, value in values.items():
        if key not in _KEY_TYPES:
            import difflib  # Imported lazily to save memory.

            closest_key = difflib.get_close_matches(key, _KEY_TYPES, n=1, cutoff=0)[0]
            raise NodeError(f"{path}: unknown key `{key}`; did you mean `{closest_key}`?")
        if type(value) is not _KEY_TYPES[key]:
            actual = type(value).__name__ if key in _SECRET_KEYS else repr(value)
            raise NodeError(f"{path}: `{key}` must be {_TYPE_NAMES[_KEY_TYPES[key]]}, got {actual}")
    paths = {
        key: path.parent / Path(values[key]).expanduser() for key in _PATH_KEYS if key in values
    }
    return values | {key: str(resolved_path) for key, resolved_path in paths.items()}


def _parse_broker_url(text: str) -> dict[str, Any]:
    # The error omits the URL, which may contain a password.
    url_error = NodeError("`broker` must look like mqtt://host:1883 or mqtts://host:8883")
    try:
        url = urlsplit(text)
        host, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError:
        raise url_error from None
    if url.scheme not in ("mqtt", "mqtts") or not host:
        raise url_error
    tls = url.scheme == "mqtts"
    credentials = {"username": url.username, "password": url.password}
    return {
        "broker": BrokerAddress(host, port or (8883 if tls else 1883), tls),
        **{key: unquote(value) for key, value in credentials.items() if value},
    }


def _validate_settings(settings: NodeSettings) -> None:
    for key, name in (("site", settings.site), ("node", settings.node)):
        if not wire.is_valid_name(name):
            raise NodeError(f"`{key}` cannot be {name!r}: a name has {wire.NAME_RULE}")
    if settings.model not in MODELS:
        raise NodeError(f"`model` must be one of {', '.join(MODELS)}, got {settings.model!r}")
    if not 1 <= settings.interval <= wire.MAX_INTERVAL_SECONDS:
        raise NodeError(
            f"`interval` must be from 1 to {wire.MAX_INTERVAL_SECONDS} seconds, "
            f"got {settings.interval}"
        )
    if settings.warm_up < 0:
        raise NodeError(f"`warm_up` cannot be negative, got {settings.warm_up}")
    if settings.sleep and settings.interval < (
        min_interval := settings.warm_up + MIN_SLEEP_CYCLE_SECONDS
    ):
        raise NodeError(
            f"`sleep` needs an `interval` of at least {min_interval} seconds, "
            f"got {settings.interval}"
        )
    if settings.ca:
        _validate_ca(settings.ca, settings.broker)


def _validate_ca(path: str, broker: BrokerAddress) -> None:
    if not broker.tls:
        raise NodeError(f"`ca` is set, so `broker` must begin with mqtts://, got {broker}")
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        raise NodeError(f"cannot read a certificate from `ca` {path}: {error.strerror}") from None
