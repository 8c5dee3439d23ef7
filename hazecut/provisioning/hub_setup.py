"""Create the settings, sensors file and data directory of a new hub."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from hazecut.provisioning.sensors_file import read_sensors_file, write_locations
from hazecut.provisioning.toml import format_toml_value
from hazecut_broker.accounts import lock_accounts
from hazecut_broker.certificates import parse_subject_alt_name
from hazecut_broker.login import validate_broker_url
from hazecut_broker.mosquitto.config import write_mosquitto_files
from hazecut_core.analysis.air_quality.countries import get_default_index
from hazecut_core.atomic_files import write_private_file
from hazecut_core.config.feeds import FEED_SERVICES, FeedKind
from hazecut_core.config.loading import load_settings
from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Area, Location

OPENSTREETMAP_TILE_URL = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"

_EXAMPLES = {
    "address": "hub.example.org",
    "tls_port": 8883,
    "broker_port": 1884,
    "broker": "mqtt://127.0.0.1:1883",
    "store": "http://127.0.0.1:8086/hazecut",
    "page": "127.0.0.1:8080",
    "ingest": "0.0.0.0:8443",
    "tile_url": OPENSTREETMAP_TILE_URL,
    "index": "us",
    "language": "en",
}


def create_hub(
    directory: Path,
    hub: Mapping[str, object],
    site: Mapping[str, object],
    sensors: Path | None,
    feed_kinds: Sequence[str] = (),
) -> Settings:
    """Create a hub in `directory` and return its settings.

    `hub` and `site` map setting names to values; None selects the default. `sensors` is a file of
    locations to copy, which also defines the area if `site` has no `centre`. `feed_kinds` are
    the feeds to turn on.
    """
    path, sensors_path = directory / "hazecut.toml", directory / "sensors.csv"
    if path.exists():
        raise HazecutError(f"{path} already exists: edit it, or give another directory")
    if sensors_path.exists():
        if sensors and not sensors.samefile(sensors_path):
            raise HazecutError(f"{sensors_path} already exists: remove it, or omit --sensors")
        sensors = sensors_path
    locations = read_sensors_file(sensors, str(site["timezone"])) if sensors else []

    hub, site = _drop_unset(hub), _add_default_area(_drop_unset(site), locations)
    if "index" not in site and (index := get_default_index(str(site["timezone"]))):
        site["index"] = index
    if unknown_kinds := set(feed_kinds) - FEED_SERVICES.keys():
        raise HazecutError(f"--feed takes {', '.join(FEED_SERVICES)}, not {min(unknown_kinds)!r}")
    if "address" in hub:
        parse_subject_alt_name(str(hub["address"]))
        if "broker" not in hub:
            hub.setdefault("broker_port", _EXAMPLES["broker_port"])
    try:
        validate_broker_url(msgspec.convert({"hub": hub, "site": [site]}, Settings).hub)
    except msgspec.ValidationError as error:
        raise HazecutError(str(error).replace("`$.", "`")) from None

    lines = {key: f"# {key} = {format_toml_value(value)}" for key, value in _EXAMPLES.items()}
    lines |= {key: f"{key} = {format_toml_value(value)}" for key, value in (hub | site).items()}
    lines["feeds"] = "\n\n".join(_format_feed(kind, kind in feed_kinds) for kind in FEED_SERVICES)
    template = Template((files(__package__) / "settings-template.toml").read_text("utf-8"))
    if not sensors_path.exists():
        write_locations(sensors_path, locations)
    # Mode 0600, because a store or recipient URL can contain a password.
    write_private_file(path, template.substitute(lines).encode())
    settings = load_settings(path)
    with lock_accounts(settings.hub.data):
        if settings.hub.address:
            write_mosquitto_files(settings)
    return settings


def _format_feed(kind: FeedKind, is_enabled: bool) -> str:
    prefix = "" if is_enabled else "# "
    lines = [f"# {FEED_SERVICES[kind].terms}", f"{prefix}[[site.feed]]", f'{prefix}kind = "{kind}"']
    if kind == "openaq":
        lines.append('# api_key = "your key"')
    if kind == "sensor.community":
        lines.append('# contact = "operator@example.org"  # The service asks for one.')
    return "\n".join(lines)


def _drop_unset(values: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}


def _add_default_area(site: dict[str, object], locations: Sequence[Location]) -> dict[str, object]:
    if "centre" in site:
        return {"size_km": 8} | site
    if not locations:
        raise HazecutError("the site has no location: give --centre LAT,LON or --sensors FILE")
    area = Area.fit_to_locations(locations)
    return {"centre": area.centre, "size_km": area.size_km} | site
