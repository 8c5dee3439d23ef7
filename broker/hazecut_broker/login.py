"""The hub's broker credentials, and a login check."""

import ssl
import time
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from hazecut_broker.ports import LOOPBACK
from hazecut_core.config.login import BrokerLogin
from hazecut_core.config.secrets import ensure_secret, read_secret
from hazecut_core.config.settings import Hub, Settings
from hazecut_core.errors import HazecutError, UnavailableError

_CONNACK_TIMEOUT_SECONDS = 20


class UnreachableError(UnavailableError):
    """The connection could not be opened, as opposed to one that got no CONNACK."""


def validate_broker_url(hub: Hub) -> None:
    """Reject mqtts:// for a managed Mosquitto: that port allows one connection per user."""
    if hub.insecure_mqtt_port and not hub.address:
        raise HazecutError("insecure_mqtt_port is a port of the hub's Mosquitto: set address too")
    if hub.address and urlsplit(hub.broker or "").scheme == "mqtts":
        raise HazecutError(
            "with an address under [hub], broker must be the private listener of the hub's "
            "Mosquitto: omit it, or use mqtt:// instead of mqtts://"
        )


def build_hub_login(settings: Settings) -> BrokerLogin:
    """Return the endpoint, credentials and TLS context of the broker in `settings`."""
    validate_broker_url(hub := settings.hub)
    url = urlsplit(hub.broker or f"mqtt://{LOOPBACK}:{hub.broker_port}")
    use_tls = url.scheme == "mqtts"
    password: str | None
    if hub.address:
        # File only: with an environment variable that only the service sees, a CLI command would
        # write a different hash and lock the service out.
        user, password = None, ensure_secret(hub.data, "mosquitto_password")
    else:
        user = unquote(url.username or "") or read_secret(hub.data, "broker_user")
        password = unquote(url.password or "") or read_secret(hub.data, "broker_password")
    try:
        tls = ssl.create_default_context(cafile=hub.broker_ca) if use_tls else None
    except OSError as error:
        raise HazecutError(f"cannot use broker_ca {hub.broker_ca}: {error.strerror}") from None
    return BrokerLogin(
        url.hostname or LOOPBACK,
        url.port or (8883 if use_tls else 1883),
        user or ("hazecut" if password else None),
        password,
        tls,
    )


def is_login_accepted(login: BrokerLogin) -> bool:
    """Connect with `login` and disconnect. Raise `UnavailableError` if no CONNACK arrives."""
    reason_codes: list[ReasonCode] = []
    client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
    client.on_connect = lambda client, userdata, flags, reason, properties: reason_codes.append(
        reason
    )
    client.username_pw_set(login.username, login.password)
    if login.tls:
        client.tls_set_context(login.tls)
    endpoint = f"{login.host}:{login.port}"
    try:
        client.connect(login.host, login.port, _CONNACK_TIMEOUT_SECONDS)
    except OSError as error:
        raise UnreachableError(f"cannot reach the broker at {endpoint}: {error}") from error
    deadline = time.monotonic() + _CONNACK_TIMEOUT_SECONDS
    while not reason_codes and client.socket() and time.monotonic() < deadline:
        client.loop(1)
    client.disconnect()
    if not reason_codes:
        raise UnavailableError(f"the server at {endpoint} does not answer as an MQTT broker")
    return not reason_codes[0].is_failure
