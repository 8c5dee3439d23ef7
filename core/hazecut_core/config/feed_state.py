"""What a feed has learned from its service: its sensors, and the credits that they require."""

from pathlib import Path
from urllib.parse import quote

import msgspec

from hazecut_core.atomic_files import write_private_file
from hazecut_core.config.feeds import FEED_SERVICES, Attribution, FeedKind
from hazecut_core.config.settings import Settings, Site


class FeedState(msgspec.Struct):
    """A cache, which the next poll rebuilds if it is lost. The field names are stored names."""

    positions: dict[str, tuple[float, float]] = {}  # By sensor, as the service last gave them.
    attributions: list[Attribution] = []  # Of the data's providers.
    # By sensor: the archive's names for its PM sensor and then for any humidity sensor.
    archive_names: dict[str, list[str]] = {}


def read_feed_state(data_directory: Path, site: str, kind: FeedKind) -> FeedState | None:
    """Return None if the feed of `kind` has never delivered to `site`."""
    try:
        content = _get_path(data_directory, site, kind).read_bytes()
        return msgspec.json.decode(content, type=FeedState)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write_feed_state(data_directory: Path, site: str, kind: FeedKind, state: FeedState) -> None:
    """Save `state` for the feed of `kind` at `site`, unless it is unchanged."""
    if state != read_feed_state(data_directory, site, kind):
        write_private_file(_get_path(data_directory, site, kind), msgspec.json.encode(state))


def list_attributions(settings: Settings, site: Site) -> list[Attribution]:
    """List the credits to show with the data of `site`, including those of removed feeds."""
    configured_kinds = {feed.kind for feed in site.feeds}
    attributions = []
    for kind, service in FEED_SERVICES.items():
        state = read_feed_state(settings.hub.data, site.name, kind)
        if state or kind in configured_kinds:
            attributions += [service.attribution, *(state.attributions if state else ())]
    return attributions


def _get_path(data_directory: Path, site: str, kind: FeedKind) -> Path:
    return data_directory / "feeds" / f"{quote(site, safe='')}.{kind}.json"
