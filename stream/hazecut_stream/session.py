"""The stream processor's persistent session on the broker."""

from collections.abc import Callable
from contextlib import closing

from hazecut_core.config.login import BrokerLogin
from hazecut_core.config.settings import Settings
from hazecut_core.storage.queries.node_health import NodeAccounts
from hazecut_stream.digest import compute_digest
from hazecut_stream.sources.mqtt import BrokerClient
from hazecut_stream.state import HubState


def compute_client_id(state: HubState, site_names: list[str] | None) -> str:
    """Return the MQTT client id of the processor of `site_names`, or with None of all sites.

    The embedded broker recognises a processor by the form of this id.
    """
    return f"hazecut-{compute_digest(state.id, sorted(site_names) if site_names else 'all')}"


def create_session(
    settings: Settings, login: BrokerLogin, get_accounts: Callable[[], NodeAccounts] = dict
) -> None:
    """Subscribe as the processor of all sites and disconnect, so that the broker queues for it."""
    with closing(HubState(settings.hub.data)) as state:
        client_id = compute_client_id(state, None)
    sites = [site.name for site in settings.sites]
    BrokerClient(login, client_id, sites, get_accounts).create_session()
