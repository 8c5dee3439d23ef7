"""Check a hub's components in dependency order, and report how to fix the first fault."""

import math
import shlex
import shutil
import ssl
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from hazecut.fleet_health import (
    DENIED_NOTE,
    format_age,
    format_note,
    format_state_counts,
    read_fleet_health,
)
from hazecut.provisioning.sensors_file import find_off_grid_sensors
from hazecut_broker.certificates import build_ca_certificate
from hazecut_broker.login import build_hub_login, is_login_accepted
from hazecut_broker.mosquitto.process import find_mosquitto
from hazecut_broker.ports import is_loopback
from hazecut_core.analysis.calibration.corrections import check_corrections
from hazecut_core.config.feeds import get_feed_interval
from hazecut_core.config.loading import load_settings
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError, UnavailableError
from hazecut_core.model.locations import locate_sensors
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.disk import LOW_DISK_DAYS, estimate_disk_life
from hazecut_core.storage.queries.heartbeat import read_heartbeat
from hazecut_core.storage.queries.node_health import PROBLEM_STATES, NodeHealth
from hazecut_core.storage.queries.problems import list_hub_problems
from hazecut_stream.alerts.delivery.failures import read_delivery_failures
from hazecut_stream.alerts.delivery.receivers import open_receivers

State = Literal["ok", "note", "fault"]
Finding = tuple[State, str]  # A check reports a fault by raising an error.

_MAX_DESCRIBED_NODES = 20
_MIN_FREE_BYTES = 200e6
_MAX_HEARTBEAT_AGE_SECONDS = 60


def run_checks(config: Path, now: float) -> Iterator[tuple[str, State, str]]:
    """Yield (component, state, message) for the hub at `config`, at `now` (Unix seconds).

    A fault ends the checks, except one in `recipients`, on which no other component depends.
    """
    settings = load_settings(config)
    yield "settings", "ok", str(config)
    for component, check in _CHECKS.items():
        try:
            yield from ((component, *finding) for finding in check(settings, now))
        except (HazecutError, OSError) as error:
            yield component, "fault", str(error)
            if component != "recipients":
                return


def _check_data_directory(settings: Settings, now: float) -> Iterator[Finding]:
    data_directory = settings.hub.data
    data_directory.mkdir(0o700, parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=data_directory).close()
    except OSError as error:
        raise HazecutError(
            f"cannot write in {data_directory} ({error.strerror}): run this as the hub's user"
        ) from None
    for secret in data_directory.glob("secrets/*"):
        if secret.stat().st_mode & 0o077:
            raise HazecutError(f"{secret} is accessible to other users: run chmod 600 on it")
    if (free_bytes := shutil.disk_usage(data_directory).free) < _MIN_FREE_BYTES:
        raise HazecutError(
            f"only {free_bytes / 1e6:.0f} MB are free in {data_directory}: free up disk space"
        )
    yield "ok", f"{data_directory}, {free_bytes / 1e9:.1f} GB free"


def _check_sensors(settings: Settings, now: float) -> Iterator[Finding]:
    for site in settings.sites:
        locations = load_site_locations(site)
        check_corrections(site.analysis, locations)
        names = list(locate_sensors(locations))
        yield "ok", f"{site.name} has {len(names)} with a position"
        for name, reason in find_off_grid_sensors(site, names).items():
            yield "note", f"{name} {reason}: check {site.sensors}"


def _check_store(settings: Settings, now: float) -> Iterator[Finding]:
    url = settings.hub.store
    try:
        with open_store(settings) as store:
            estimate = estimate_disk_life(settings, store, now)
    except UnavailableError as error:
        influx_advice = (
            f"check that it runs, `store` in {settings.path}, and HAZECUT_STORE_PASSWORD"
        )
        raise HazecutError(
            f"{error}; {influx_advice if url else 'move it away and restore a backup'}"
        ) from None
    yield "ok", "InfluxDB" if url else "SQLite"
    if estimate and estimate.days_left < LOW_DISK_DAYS:
        yield "fault", f"{estimate.format_summary()}: free some space, or set raw_days"
    elif estimate:
        yield "ok", estimate.format_summary()
    if url:
        from hazecut_core.storage.influx_accounts import fetch_anonymous_status

        if fetch_anonymous_status(url) == 200:
            yield "note", "InfluxDB asks for no password: set auth-enabled = true under its [http]"


def _check_broker(settings: Settings, now: float) -> Iterator[Finding]:
    hub, login = settings.hub, build_hub_login(settings)
    endpoint = f"{login.host}:{login.port}"
    if hub.address and not hub.broker:
        find_mosquitto()
    try:
        is_accepted = is_login_accepted(login)
    except UnavailableError as error:
        external_advice = f"start it, or correct `broker` in {settings.path}"
        raise HazecutError(
            f"{error}; {external_advice if hub.broker else 'start the hub with `hazecut up`'}"
        ) from None
    if not is_accepted:
        external_advice = "set HAZECUT_BROKER_USER and HAZECUT_BROKER_PASSWORD"
        managed_advice = "stop that broker or set another broker_port, and restart the hub"
        advice = managed_advice if hub.address else external_advice
        raise HazecutError(f"{endpoint} refuses the hub's password: {advice}")
    if hub.address and is_login_accepted(replace(login, username=None, password=None)):
        raise HazecutError(
            f"{endpoint} asks for no password, so it is another broker: restart the hub"
        )
    yield "ok", f"authenticated at {endpoint}"


def _check_tls_port(settings: Settings, now: float) -> Iterator[Finding]:
    hub = settings.hub
    if hub.address is None:
        if hub.broker is None:
            yield "note", "none, so only this machine can send: set `address` under [hub] for more"
        return
    if hub.insecure_mqtt_port:
        yield (
            "note",
            f"port {hub.insecure_mqtt_port} has no TLS: keep it off the internet",
        )
    endpoint = f"{hub.address}:{hub.tls_port}"
    tls_context = ssl.create_default_context(cadata=build_ca_certificate(hub.data).decode())
    try:
        is_login_accepted(
            replace(build_hub_login(settings), host=hub.address, port=hub.tls_port, tls=tls_context)
        )
    except UnavailableError as error:
        if isinstance(error.__cause__, ssl.SSLError):
            raise HazecutError(
                f"{endpoint} fails the nodes' certificate check: restart the hub ({error})"
            ) from None
        # Without hairpin NAT, a host cannot connect to its own public address.
        yield "note", f"{error}; if nodes cannot either, check the name, firewall and forwarding"
        return
    yield "ok", f"{endpoint} shows this hub's certificate"
    if is_loopback(hub.address):
        yield "note", f"only this machine can reach {hub.address}"


def _check_processor(settings: Settings, now: float) -> Iterator[Finding]:
    with open_store(settings) as store:
        for site in settings.sites:
            heartbeat = read_heartbeat(store, site.name)
            age_seconds = now - heartbeat.updated if heartbeat else math.inf
            if not (heartbeat and heartbeat.writer and age_seconds < _MAX_HEARTBEAT_AGE_SECONDS):
                status = (
                    f"last heartbeat {format_age(age_seconds)}" if heartbeat else "never started"
                )
                advice = "start `hazecut up` or `hazecut stream`, or read its log"
                raise HazecutError(f"{site.name}: {status}; {advice}")
            if problems := list_hub_problems(store, site.name, now, started=now):
                raise HazecutError(f"{site.name}: {problems[0]} Read the hub's log.")
            yield "ok", f"{site.name}: running"


def _check_recipients(settings: Settings, now: float) -> Iterator[Finding]:
    if failures := read_delivery_failures(settings):
        raise HazecutError(f"{'; '.join(failures)}. Run `hazecut alerts test` for the details")
    if receivers := open_receivers(settings):
        yield "ok", f"{len(receivers)}; `hazecut alerts test` sends each a sample"
    else:
        yield "note", f"no alert is delivered: add a [[recipient]] to {settings.path}"


def _check_nodes(settings: Settings, now: float) -> Iterator[Finding]:
    nodes = read_fleet_health(settings, settings.sites, now)
    yield from _describe_faulty_nodes(nodes)
    # The sensors of a feed are other people's, and the heartbeat reports the feed's own errors.
    states = {node.state for node in nodes if not get_feed_interval(node.name)}
    if not nodes:
        yield "note", "none yet: add one with `hazecut node add`"
    elif states.isdisjoint(PROBLEM_STATES):
        yield "ok", format_state_counts(nodes)
    else:
        advice = "`hazecut node list` names them; on a node, run `sudo hazecut-node doctor`"
        if "silent" in states:
            raise HazecutError(f"{format_state_counts(nodes)}. {advice}")
        yield "note", f"{format_state_counts(nodes)}. {advice}"


def _describe_faulty_nodes(nodes: list[NodeHealth]) -> Iterator[Finding]:
    described = [
        node
        for node in nodes
        if (node.state in PROBLEM_STATES and node.note) or DENIED_NOTE in node.note
        if not get_feed_interval(node.name)
    ]
    for node in described[:_MAX_DESCRIBED_NODES]:
        command = f"`hazecut node configure {shlex.quote(node.name)}"
        advice = ""
        if DENIED_NOTE in node.note:
            advice = f". If its readings are there, run {command} --topic TOPIC`"
        elif node.record.keys and node.kind == "device":
            advice = f". If one is PM2.5, run {command} --map pm25=KEY`"
        yield "note", f"{node.name} is {node.state}: {format_note(node)}{advice}"


_CHECKS: dict[str, Callable[[Settings, float], Iterator[Finding]]] = {
    "data directory": _check_data_directory,
    "sensors": _check_sensors,
    "store": _check_store,
    "recipients": _check_recipients,
    "broker": _check_broker,
    "TLS port": _check_tls_port,
    "stream processor": _check_processor,
    "nodes": _check_nodes,
}
