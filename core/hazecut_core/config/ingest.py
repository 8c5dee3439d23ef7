"""The listeners for HTTP push, as the `ingest` settings of `[hub]` define them."""

import ipaddress
import socket
from typing import NamedTuple, Protocol
from urllib.parse import quote, urlsplit

from hazecut_core.errors import HazecutError

_WILDCARD_HOSTS = ("0.0.0.0", "::")


class Listener(NamedTuple):
    host: str
    port: int
    has_tls: bool

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def get_public_host(self, address: str | None) -> str:
        """Return the host for devices, which reach this machine at `address` if it is set."""
        host = self.host if self.is_loopback else address or self.host
        return socket.gethostname() if host in _WILDCARD_HOSTS else host

    def build_url(self, address: str | None) -> str:
        """Return the base URL for devices, given the hub's `address` setting."""
        host = self.get_public_host(address)
        host = f"[{host}]" if ":" in host else host
        return f"{'https' if self.has_tls else 'http'}://{host}:{self.port}"


class _IngestSettings(Protocol):
    @property
    def address(self) -> str | None: ...

    @property
    def ingest_url(self) -> str | None: ...

    @property
    def ingest_listeners(self) -> list[Listener]: ...


def list_ingest_urls(hub: _IngestSettings) -> list[str]:
    """List the base URLs to type into a device, one for each listener of `hub`."""
    urls = [listener.build_url(hub.address) for listener in hub.ingest_listeners]
    return [hub.ingest_url.rstrip("/"), *urls[1:]] if urls and hub.ingest_url else urls


def parse_listeners(
    ingest: str | None, ingest_plain: str | None, *, has_certificate: bool, has_tls: bool | None
) -> list[Listener]:
    """Return the listeners for the settings `ingest` and `ingest_plain`, in that order.

    Unless `has_tls` decides, `ingest` uses TLS, except on loopback without a certificate.
    """
    listeners = []
    if ingest is not None:
        listener = _parse_listener("ingest", ingest)
        default = has_certificate or not listener.is_loopback
        listeners.append(listener._replace(has_tls=default if has_tls is None else has_tls))
    if ingest_plain is not None:
        listeners.append(_parse_listener("ingest_plain", ingest_plain))
    return listeners


def build_push_path(site: str, node: str) -> str:
    """Return the URL path to which `node` of `site` pushes. `/<password>` may follow it."""
    return f"/ingest/{quote(site, safe='')}/{quote(node, safe='')}"


def _parse_listener(key: str, value: str) -> Listener:
    try:
        parts = urlsplit(f"//{value}")
        if parts.hostname and parts.port and parts.netloc == value:
            return Listener(parts.hostname, parts.port, has_tls=False)
    except ValueError:
        pass
    raise HazecutError(f"{key} must be HOST:PORT, such as 0.0.0.0:8443, not {value!r}")
