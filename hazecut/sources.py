"""Wire the sources other than the broker. Each is imported only if the settings turn it on."""

from collections.abc import Sequence
from functools import partial

from hazecut.provisioning.sensors_file import append_locations
from hazecut_broker.accounts import lock_accounts
from hazecut_core.config.settings import Settings, Site
from hazecut_core.model.locations import Location
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_stream.sources.message import Source


def create_extra_sources(
    settings: Settings, store: Store, sites: Sequence[Site], clock: Clock
) -> list[Source]:
    """Create the HTTP push server and the feeds of `sites`, as far as `settings` has them."""
    hub = settings.hub
    sources: list[Source] = []
    if listeners := hub.ingest_listeners:
        from hazecut.push_security import AccountChecker, CertificateLoader
        from hazecut_stream.sources.http.server import PushServer

        checker = AccountChecker(hub.data, {site.name for site in sites})
        loader = CertificateLoader(hub)
        sources.append(PushServer(listeners, checker.authenticate_node, loader.get_context))
    if any(site.feeds for site in sites):
        from hazecut_stream.sources.feeds.source import FeedSource

        add_locations = partial(_append_under_lock, settings)
        sources.append(FeedSource(sites, store, hub.data, clock, add_locations))
    return sources


def _append_under_lock(settings: Settings, site: Site, locations: Sequence[Location]) -> None:
    with lock_accounts(settings.hub.data):  # `node add` holds it while it edits the same file.
        append_locations(site, locations)
