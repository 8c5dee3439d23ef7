"""What to type into the settings of each make of device."""

from collections.abc import Callable
from dataclasses import dataclass
from json import dumps
from urllib.parse import quote, urlsplit

from hazecut_broker.accounts import Account
from hazecut_broker.login import build_hub_login
from hazecut_core.config.ingest import build_push_path, list_ingest_urls
from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError

_NEEDS_PUSH = ['needs HTTP push: set ingest = "HOST:PORT" under [hub]']
_NEEDS_PLAIN_PUSH = ['needs HTTP push without TLS: set ingest_plain = "HOST:PORT" under [hub]']
_NEEDS_PLAIN_MQTT = "needs MQTT without TLS: set insecure_mqtt_port under [hub]"


@dataclass(frozen=True)
class DeviceAccess:
    """How the device of `account` reaches the hub. A port is None if it is not offered."""

    account: Account
    password: str
    host: str
    tls_port: int | None
    plain_port: int | None
    has_mqtt_login: bool  # False if the broker's accounts are not hazecut's.
    push_urls: list[str]

    @property
    def broker_url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls_port else 'mqtt'}://{host}:{self.tls_port or self.plain_port}"

    @property
    def topic_prefix(self) -> str:
        return f"hazecut/{self.account.site}/{self.account.name}"


def build_device_access(settings: Settings, account: Account, password: str) -> DeviceAccess:
    """Return the endpoints of the hub in `settings`, for `account` with `password`."""
    hub, path = settings.hub, build_push_path(account.site, account.name)
    urls = [f"{url}{path}" for url in list_ingest_urls(hub)]
    if hub.address:
        ports = hub.tls_port, hub.insecure_mqtt_port
        return DeviceAccess(account, password, hub.address, *ports, True, urls)
    login = build_hub_login(settings)
    tls_port, plain_port = (login.port, None) if login.tls else (None, login.port)
    return DeviceAccess(account, password, login.host, tls_port, plain_port, False, urls)


def check_make(make: str | None) -> None:
    """Raise `HazecutError` unless `make` is None or a known make."""
    if make is not None and make.lower() not in _MAKES:
        raise HazecutError(f"--make is {make!r}; expected one of {', '.join(_MAKES)}")


def format_instructions(access: DeviceAccess, make: str | None = None) -> list[str]:
    """Return the lines for `make`, or for every make if it is None."""
    lines = []
    for title, describe in [_MAKES[make.lower()]] if make else _MAKES.values():
        lines += [title, *(f"  {line}" for line in describe(access))]
    return lines


def _describe_tasmota(access: DeviceAccess) -> list[str]:
    commands = [f"MqttHost {access.host}", f"MqttPort {access.tls_port or access.plain_port}"]
    if access.has_mqtt_login:
        commands += [f"MqttUser {access.account.username}", f"MqttPassword {access.password}"]
    if not access.account.topics:
        commands.append(f"FullTopic {access.topic_prefix}/%prefix%/")
    commands += ["SetOption52 1", "TelePeriod 60"]
    if not access.tls_port:
        return [f"Backlog {'; '.join(commands)}"]
    plain = f"the same with MqttPort {access.plain_port} and without the last two commands"
    return [
        f"Backlog {'; '.join(commands)}; SetOption103 1; SetOption132 1",
        f"ESP8266: {plain if access.plain_port else _NEEDS_PLAIN_MQTT}",
    ]


def _describe_esphome(access: DeviceAccess) -> list[str]:
    lines = [f"broker: {dumps(access.host)}", f"port: {access.tls_port or access.plain_port}"]
    if access.has_mqtt_login:
        lines += [f"username: {dumps(access.account.username)}", f'password: "{access.password}"']
    if access.tls_port:
        plain = f"port: {access.plain_port}" if access.plain_port else _NEEDS_PLAIN_MQTT
        lines.append(f"certificate_authority: <the text of ca.pem>  # ESP8266: {plain}")
    if not access.account.topics:
        lines.append(f"topic_prefix: {dumps(access.topic_prefix, ensure_ascii=False)}")
        lines.append(f"# For discovery, `esphome: name:` must be {access.account.name}")
    return ["mqtt:", *(f"  {line}" for line in lines)]


def _describe_airgradient(access: DeviceAccess) -> list[str]:
    if not access.account.needs_url_username:
        return ["needs --topic airgradient/readings/SERIAL"]
    if not access.plain_port:
        return [_NEEDS_PLAIN_MQTT]
    login = f"{access.account.usernames[-1]}:{access.password}@" if access.has_mqtt_login else ""
    return [f"mqttBrokerUrl: mqtt://{login}{access.host}:{access.plain_port}"]


def _describe_zigbee2mqtt(access: DeviceAccess) -> list[str]:
    if not access.account.topics:
        return ["needs --topic zigbee2mqtt/FRIENDLY_NAME"]
    if access.account.via:
        return [f"no change: the bridge logs in as {access.account.via}"]
    lines = [f"server: {access.broker_url}", *(["ca: ca.pem"] if access.tls_port else [])]
    if access.has_mqtt_login:
        lines += [f"user: {dumps(access.account.username)}", f'password: "{access.password}"']
    return ["mqtt:", *(f"  {line}" for line in lines), "advanced:", "  last_seen: ISO_8601"]


def _describe_airrohr(access: DeviceAccess) -> list[str]:
    if not access.push_urls:
        return _NEEDS_PUSH
    is_https = access.push_urls[0].startswith("https")
    return [
        f"{_format_server(access.push_urls[0])}, HTTPS {'on' if is_https else 'off'}",
        f"User {quote(access.account.name)}, Password {access.password}",
    ]


def _describe_purpleair(access: DeviceAccess) -> list[str]:
    return [f"URL {url}/{access.password}" for url in access.push_urls] or _NEEDS_PUSH


def _describe_webhook(access: DeviceAccess) -> list[str]:
    if access.account.via:
        return [f"no change: name the device {access.account.name} in the same application"]
    if not access.push_urls:
        return [f"{_NEEDS_PUSH[0]}, or give its uplink topic as --topic"]
    return [
        f"URL {access.push_urls[0]}, format JSON",
        f"Header Authorization: Bearer {access.password}",
        f"Add the application's other devices under their names, with --via {access.account.name}",
    ]


def _describe_ecowitt(access: DeviceAccess) -> list[str]:
    urls = [url for url in access.push_urls if url.startswith("http:")]
    return [f"{_format_server(url)}/{access.password}" for url in urls[:1]] or _NEEDS_PLAIN_PUSH


def _describe_wunderground(access: DeviceAccess) -> list[str]:
    urls = [url for url in access.push_urls if url.startswith("http:")]
    login = f"Station ID {quote(access.account.name)}, Station Key {access.password}"
    return [f"{_format_server(urls[0])}?", login] if urls else _NEEDS_PLAIN_PUSH


def _format_server(url: str) -> str:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return f"Server {parts.hostname}, Port {port}, Path {parts.path}"


_MAKES: dict[str, tuple[str, Callable[[DeviceAccess], list[str]]]] = {
    "tasmota": ("Tasmota, in its console:", _describe_tasmota),
    "esphome": ("ESPHome, in its YAML:", _describe_esphome),
    "airgradient": ("AirGradient, in its configuration:", _describe_airgradient),
    "zigbee2mqtt": ("Zigbee2MQTT, in configuration.yaml:", _describe_zigbee2mqtt),
    "airrohr": ("airRohr, under APIs, Send data to custom API:", _describe_airrohr),
    "purpleair": ("PurpleAir, as a custom data processor:", _describe_purpleair),
    "things-stack": ("The Things Stack, as a custom webhook:", _describe_webhook),
    "chirpstack": ("ChirpStack, as an HTTP integration:", _describe_webhook),
    "ecowitt": ("Ecowitt, under Weather Services, Customized:", _describe_ecowitt),
    "wunderground": ("Weather Underground protocol, as a custom server:", _describe_wunderground),
}
