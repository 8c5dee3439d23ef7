"""The schema of `[[site.feed]]`, and what is fixed about each kind of feed."""

from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from hazecut_core.errors import HazecutError
from hazecut_core.model.time import HOUR

FeedKind = Literal["sensor.community", "openaq", "open-meteo"]


class Attribution(Struct, frozen=True):
    """A credit to show with the data. `url` is an HTTP URL, or ""; `text` may be untrusted."""

    text: str
    url: str = ""


class FeedService(NamedTuple):
    attribution: Attribution
    terms: str
    url: str
    archive_url: str | None
    # The usual maximum seconds from a reading's time to its arrival. Silence is a multiple of it.
    interval: float


FEED_SERVICES: dict[FeedKind, FeedService] = {
    "sensor.community": FeedService(
        Attribution("Data from Sensor.Community (ODbL)", "https://sensor.community/"),
        "Its data is under the ODbL: credit it, and share derived data alike.",
        "https://data.sensor.community",
        "https://archive.sensor.community",
        HOUR / 3,
    ),
    "openaq": FeedService(
        Attribution("Reference monitors via OpenAQ", "https://openaq.org/"),
        "It needs your own key from explore.openaq.org: set `api_key` in the feed.",
        "https://api.openaq.org",
        None,
        8 * HOUR,
    ),
    "open-meteo": FeedService(
        Attribution("Weather data by Open-Meteo.com (CC BY 4.0)", "https://open-meteo.com/"),
        "Its free service is for non-commercial use only.",
        "https://api.open-meteo.com",
        "https://archive-api.open-meteo.com",
        2 * HOUR,
    ),
}


class Feed(Struct, frozen=True, kw_only=True):
    kind: FeedKind
    url: str | None = None
    archive_url: str | None = None
    api_key: str | None = None
    contact: str | None = None  # An e-mail address or URL, for the `User-Agent`.
    history_days: Annotated[int, Meta(ge=0, le=3650)] = 30
    exclude: tuple[str, ...] = ()  # Sensor names.

    def __post_init__(self) -> None:
        for key, url in (("url", self.url), ("archive_url", self.archive_url)):
            if url is not None and not is_http_url(url):
                example = FEED_SERVICES[self.kind].url
                raise HazecutError(f"a feed's {key} must be a URL such as {example}")
        for key, text in (("api_key", self.api_key), ("contact", self.contact)):
            if text and not (text.isascii() and text.isprintable()):
                raise HazecutError(f"a feed's {key} must be printable ASCII")

    def __repr__(self) -> str:
        return f"Feed(kind={self.kind!r})"  # Omits `api_key`.


def check_feeds(feeds: tuple[Feed, ...]) -> None:
    """Raise `HazecutError` if two of one site's `feeds` have the same kind."""
    kinds = [feed.kind for feed in feeds]
    for kind in kinds:
        if kinds.count(kind) > 1:
            raise HazecutError(f"a site has two feeds of kind {kind!r}")


def build_sensor_name(kind: FeedKind, sensor_id: int | str) -> str:
    """Return the name under which the sensor `sensor_id` of a feed of `kind` is stored."""
    return f"{kind}-{sensor_id}"


def get_feed_interval(sensor: str) -> float:
    """Return the reporting interval in seconds of a feed's `sensor`, and 0 for any other."""
    service = FEED_SERVICES.get(sensor.rpartition("-")[0])  # type: ignore[call-overload]
    return float(service.interval) if service else 0.0


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
