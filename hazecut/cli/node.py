"""`hazecut node`."""

import dataclasses
import time
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hazecut.cli.broker import reload_broker_config
from hazecut.cli.device_options import DisplayName, Fields, RoleName, Topics, Via, parse_role
from hazecut.cli.location_options import LAT_OPTION, LON_OPTION, Since, parse_location
from hazecut.cli.options import DEFAULT_CONFIG, Config, SiteName
from hazecut_core.errors import HazecutError

if TYPE_CHECKING:
    from hazecut.provisioning.device_options import DeviceOptions
    from hazecut_core.config.settings import Settings, Site

app = typer.Typer(help="Add, list, move, configure and revoke nodes.", no_args_is_help=True)


def _normalize_name(name: str | None) -> str | None:
    """Apply Unicode NFC, as the file readers do, so that equal names compare equal."""
    return name and unicodedata.normalize("NFC", name)


_NAME_ARGUMENT = typer.Argument(metavar="NAME", callback=_normalize_name)
Name = Annotated[str, _NAME_ARGUMENT]


@app.command("add")
def add_nodes(
    name: Annotated[str | None, _NAME_ARGUMENT] = None,
    lat: Annotated[float | None, LAT_OPTION] = None,
    lon: Annotated[float | None, LON_OPTION] = None,
    since: Since = None,
    role: RoleName = None,
    display_name: DisplayName = None,
    list_path: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Many at once: CSV with sensor,lat,lon."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="New hardware or a new bundle under a known name.")
    ] = False,
    device: Annotated[
        bool, typer.Option("--device", help="Another maker's device, which only sends readings.")
    ] = False,
    topics: Topics = None,
    fields: Fields = None,
    via: Via = None,
    make: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print only this make's settings.")
    ] = None,
    subscriber: Annotated[
        bool, typer.Option("--subscriber", help="Only reads what the hub publishes.")
    ] = False,
    port: Annotated[str, typer.Option(metavar="DEV", help="The sensor's.")] = "/dev/serial0",
    model: Annotated[str, typer.Option(metavar="NAME", help="The sensor's.")] = "PMS7003",
    interval: Annotated[int, typer.Option(metavar="S", help="Between readings.")] = 60,
    warm_up: Annotated[int, typer.Option(metavar="S", help="Skipped after waking.")] = 30,
    sleep: Annotated[bool, typer.Option("--sleep", help="Rest the laser in between.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the bundles. Default: bundles/SITE.")
    ] = None,
    site_name: SiteName = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Admit a node, and write the bundle that installs it."""
    from hazecut.provisioning.bundles import BundleWriter, HardwareSettings
    from hazecut.provisioning.device_instructions import check_make
    from hazecut.provisioning.device_options import DeviceOptions
    from hazecut.provisioning.enrollment import lock_registry
    from hazecut.provisioning.sensors_file import read_node_list
    from hazecut_broker.accounts import AccountKind

    has_position, has_attributes = (lat, lon, since) != (None, None, None), role or display_name
    usage_errors = {
        "give either a NAME with its --lat and --lon, or --from FILE": (
            (name is None) == (list_path is None) or (list_path and has_position)
        ),
        "a subscriber has only a NAME: no position, --from or --device": (
            subscriber and (device or list_path or lat is not None)
        ),
        "--topic, --map, --via and --make need --device": (
            not device and (topics or fields or via or make)
        ),
        "--topic, --role and --name need a NAME, not --from": (
            list_path and (topics or has_attributes)
        ),
        "--role and --name need --lat and --lon": has_attributes and not has_position,
    }
    if error := next((text for text, applies in usage_errors.items() if applies), None):
        raise HazecutError(error)
    check_make(make)
    parsed_role, device_options = parse_role(role), DeviceOptions(topics, fields, via)
    kind: AccountKind = "subscriber" if subscriber else "device" if device else "node"
    settings, site = _load_site(config, site_name)
    if list_path:
        requested_names, locations = read_node_list(list_path, site.timezone)
    else:
        requested_names, locations = [str(name)], []
        if has_position:
            location = parse_location(str(name), lat, lon, since, site.timezone)
            locations = [
                dataclasses.replace(location, role=parsed_role or "", name=display_name or "")
            ]

    with lock_registry(settings, site, time.time) as registry:
        hardware = HardwareSettings(port, model.upper(), interval, warm_up, sleep)
        bundle_writer = BundleWriter(settings, site, out, hardware, kind, make)
        if name is None:
            names = registry.select_enrollable(requested_names, kind, replace)
        else:
            registry.check_enrollable(name, kind, replace)
            names = [name]
        for path in registry.enroll_accounts(names, kind, locations, bundle_writer, device_options):
            print(f"Wrote {path}")
        if role or display_name:
            registry.describe_sensor(str(name), parsed_role, display_name)
        if skipped_count := len(requested_names) - len(names):
            print(f"Skipped {skipped_count} of the listed names: see `hazecut node list`.")
        _apply_accounts(settings, device_options)
    if device and name:
        print("", *bundle_writer.instructions, sep="\n")
    if not subscriber:
        _warn_if_off_grid(site, names)
    if kind == "node" and names:
        print("Copy a bundle to its Pi, unpack it, and run: sudo sh hazecut-node/install.sh")


@app.command("list")
def list_nodes(
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    site_name: Annotated[str | None, typer.Option("--site", metavar="NAME")] = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Show each node, those that are silent or behind first."""
    from hazecut.cli.fleet_table import print_csv, print_table
    from hazecut.fleet_health import read_fleet_health
    from hazecut_core.config.loading import load_settings

    settings, now = load_settings(config), time.time()
    sites = [settings.get_site(site_name)] if site_name else settings.sites
    nodes = read_fleet_health(settings, sites, now)
    if as_csv:
        print_csv(nodes)
    else:
        print_table(nodes, now)


@app.command("move")
def move_node(
    name: Name,
    lat: Annotated[float | None, LAT_OPTION] = None,
    lon: Annotated[float | None, LON_OPTION] = None,
    since: Since = None,
    role: RoleName = None,
    display_name: DisplayName = None,
    site_name: SiteName = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Give a node a new position from now on, or a role or name. Earlier hours stay in place."""
    from hazecut.provisioning.enrollment import lock_registry

    settings, site = _load_site(config, site_name)
    parsed_role = parse_role(role)
    with lock_registry(settings, site, time.time) as registry:
        if (lat, lon, since) != (None, None, None) or not (role or display_name):
            registry.move_sensor(parse_location(name, lat, lon, since, site.timezone))
            print(f"{name} is at {lat},{lon} from {since or 'now'}.")
        if role or display_name:
            registry.describe_sensor(name, parsed_role, display_name)
            print(f"Updated {name} in {site.sensors}.")
    _warn_if_off_grid(site, [name])


@app.command("configure")
def configure_device(
    name: Name,
    topics: Topics = None,
    fields: Fields = None,
    via: Via = None,
    site_name: SiteName = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Replace a device's topics or mapping ("" clears them), and show them. Its password stays."""
    from hazecut.provisioning.device_options import DeviceOptions
    from hazecut.provisioning.enrollment import lock_registry

    settings, site = _load_site(config, site_name)
    options = DeviceOptions(topics, fields, via)
    with lock_registry(settings, site, time.time) as registry:
        account = registry.configure_device(name, options)
        print(f"Own topics: {', '.join(account.topics) or 'none'}")
        print(f"Mapping: {', '.join(account.fields) or 'none'}")
        _apply_accounts(settings, options)


@app.command("revoke")
def revoke_node(name: Name, site_name: SiteName = None, config: Config = DEFAULT_CONFIG) -> None:
    """Cut a node off at once. Its readings so far stay."""
    from hazecut.provisioning.enrollment import lock_registry

    settings, site = _load_site(config, site_name)
    with lock_registry(settings, site, time.time) as registry:
        registry.revoke_account(name)
        print(f"Revoked {name}.")
        reload_broker_config(settings)


def _apply_accounts(settings: "Settings", options: "DeviceOptions") -> None:
    """Return once the broker and a running processor have had time to read the accounts."""
    from hazecut_core.model.topics import ACCOUNTS_POLL_SECONDS

    reload_broker_config(settings)
    if settings.hub.address is None:
        time.sleep(3 * ACCOUNTS_POLL_SECONDS)
    for topic in options.list_shared_filters():
        typer.echo(f"warning: every device that matches {topic} is stored as this one", err=True)


def _load_site(config: Path, site_name: str | None) -> tuple["Settings", "Site"]:
    from hazecut_core.config.loading import load_settings

    settings = load_settings(config)
    return settings, settings.get_site(site_name)


def _warn_if_off_grid(site: "Site", names: Sequence[str]) -> None:
    from hazecut.provisioning.sensors_file import find_off_grid_sensors

    for name, reason in find_off_grid_sensors(site, names).items():
        typer.echo(f"warning: {name} {reason}", err=True)
