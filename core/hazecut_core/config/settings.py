"""The schema of `hazecut.toml`. Field names are the file's keys."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.config.alerts import AlertSettings, Recipient, check_recipients
from hazecut_core.config.batch import BatchSettings, TypeSettings
from hazecut_core.config.feeds import Feed, check_feeds
from hazecut_core.config.ingest import Listener, parse_listeners
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Area
from hazecut_core.model.names import check_site_name
from hazecut_core.model.time import check_timezone

_Port = Annotated[int, Meta(ge=0, le=65535)]
_Latitude = Annotated[float, Meta(ge=-85, le=85)]
_Longitude = Annotated[float, Meta(ge=-180, le=180)]


class Hub(Struct, frozen=True, kw_only=True):
    data: Path = Path("data")
    broker: str | None = None
    broker_ca: Path | None = None
    broker_port: _Port = 1883  # Of the embedded broker.
    address: str | None = None  # The host name or IP address of this hub's Mosquitto, for nodes.
    tls_port: _Port = 8883
    insecure_mqtt_port: Annotated[int, Meta(ge=1, le=65535)] | None = None  # Without TLS.
    store: str | None = None
    page: str = "127.0.0.1:8080"
    ingest: str | None = None  # HOST:PORT for HTTP push.
    ingest_tls: bool | None = None  # By default TLS, except on loopback.
    ingest_plain: str | None = None  # HOST:PORT of a second listener, without TLS.
    ingest_certificate: Path | None = None  # A PEM chain. By default, one from the hub's CA.
    ingest_key: Path | None = None
    ingest_url: str | None = None  # The base URL for devices, behind a reverse proxy.
    public_url: str | None = None  # The page's address for the public, for links in alerts.
    tile_url: str | None = None  # Of the street map, with {z}, {x} and {y}.
    tile_attribution: str = "© OpenStreetMap contributors"
    cors_origins: tuple[str, ...] = ()  # Web sites that may read /api/v1; "*" is any.
    home_assistant: bool = True
    grace_seconds: Annotated[float, Meta(ge=0, le=1800)] = 60

    def __post_init__(self) -> None:
        _check_url("broker", self.broker, ("mqtt", "mqtts"), "mqtt://127.0.0.1:1883")
        _check_url("store", self.store, ("http", "https"), "http://127.0.0.1:8086/hazecut")
        _ = self.ingest_listeners
        _check_url("ingest_url", self.ingest_url, ("http", "https"), "https://push.example.org")
        _check_url("public_url", self.public_url, ("http", "https"), "https://air.example.org")
        _check_url("tile_url", self.tile_url, ("http", "https"), "https://HOST/{z}/{x}/{y}.png")
        if self.tile_url and not all(f"{{{axis}}}" in self.tile_url for axis in "zxy"):
            raise HazecutError("tile_url must contain {z}, {x} and {y}")
        if self.store is not None and not urlsplit(self.store).path.strip("/"):
            raise HazecutError("store must end in a database's name, such as /hazecut")

    @property
    def ingest_listeners(self) -> list[Listener]:
        has_certificate = self.ingest_certificate is not None
        return parse_listeners(
            self.ingest, self.ingest_plain, has_certificate=has_certificate, has_tls=self.ingest_tls
        )

    def __repr__(self) -> str:
        # A URL may hold a password.
        return f"Hub(data={self.data!r})"


class RetentionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    raw_days: Annotated[int, Meta(ge=1)] | None = None  # None keeps raw readings for ever.


class Site(Struct, frozen=True, kw_only=True):
    name: str
    centre: tuple[_Latitude, _Longitude]
    size_km: Annotated[float, Meta(ge=0.1, le=1000)] = 8.0
    cells: Annotated[int, Meta(ge=3, le=100)] = 10
    timezone: str = "UTC"
    language: Literal["en", "zh-TW"] = "en"
    index: Literal["us", "eu", "tw", "cn", "in", "uk", "kr", "ca"] | None = None
    position_decimals: Annotated[int, Meta(ge=0, le=8)] = 3  # When published; 3 is about 100 m.
    sensors: Path = Path("sensors.csv")
    sensors_named: bool = True  # Not a key: whether `sensors` was given, and so must exist.
    analysis: AnalysisSettings = field(default_factory=AnalysisSettings)
    alerts: AlertSettings = field(default_factory=AlertSettings)
    types: TypeSettings = field(default_factory=TypeSettings)
    retention: RetentionSettings = field(default_factory=RetentionSettings)
    feeds: tuple[Feed, ...] = field(name="feed", default=())

    def __post_init__(self) -> None:
        check_site_name(self.name)
        check_timezone(self.timezone)
        check_feeds(self.feeds)

    @property
    def area(self) -> Area:
        return Area(self.centre, self.size_km, self.cells)


class Settings(Struct, frozen=True, kw_only=True):
    hub: Hub = field(default_factory=Hub)
    sites: tuple[Site, ...] = field(name="site", default=())
    recipients: tuple[Recipient, ...] = field(name="recipient", default=())
    batch: BatchSettings = field(default_factory=BatchSettings)
    path: Path = Path("hazecut.toml")  # Of the file itself; not one of its keys.

    def __post_init__(self) -> None:
        if not self.sites:
            raise HazecutError("there is no [[site]]")
        name, count = Counter(site.name for site in self.sites).most_common(1)[0]
        if count > 1:
            raise HazecutError(f"two sites are named {name!r}")
        check_recipients(self.recipients, [site.name for site in self.sites])

    def get_site(self, name: str | None) -> Site:
        """Return the site called `name`, or the only site if `name` is None."""
        matches = [site for site in self.sites if name in (None, site.name)]
        if len(matches) == 1:
            return matches[0]
        problem = "say which site with --site" if name is None else f"no site is named {name!r}"
        names = ", ".join(site.name for site in self.sites[:10])
        raise HazecutError(f"{problem}: {self.path} has {names}")


def _check_url(key: str, url: str | None, schemes: tuple[str, ...], example: str) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        # The URL is not repeated, since it may hold a password.
        raise HazecutError(f"{key} must be a URL such as {example}")
