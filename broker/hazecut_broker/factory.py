"""Selects the hub's broker from its settings."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from hazecut_broker.accounts import lock_accounts, read_accounts
from hazecut_broker.login import build_hub_login
from hazecut_broker.ports import is_loopback
from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError


def create_broker(
    settings: Settings, create_session: Callable[[], None] | None = None
) -> AbstractContextManager[object]:
    """Return a context manager that runs Mosquitto if `address` is set, else the embedded broker.

    `create_session` registers the stream processor's persistent session: see `MosquittoProcess`.
    """
    if settings.hub.address:
        from hazecut_broker.mosquitto.process import MosquittoProcess

        return MosquittoProcess(settings, create_session)

    from hazecut_broker.embedded.server import EmbeddedBroker

    login = build_hub_login(settings)
    if login.tls or not is_loopback(login.host):
        raise HazecutError(
            f"{settings.path}: broker at {login.host} is remote or uses TLS; hazecut cannot run it"
        )
    sites = [site.name for site in settings.sites]
    get_accounts = partial(read_accounts, settings.hub.data)
    return EmbeddedBroker(login.port, settings.hub.data / "broker.sqlite", sites, get_accounts)


def create_managed_broker(
    settings: Settings, create_session: Callable[[], None] | None = None
) -> AbstractContextManager[object]:
    """As `create_broker`, but start nothing if the `broker` setting names an external one."""
    if settings.hub.broker is None:
        return create_broker(settings, create_session)
    if settings.hub.address:
        from hazecut_broker.mosquitto.config import reload_mosquitto_config

        with lock_accounts(settings.hub.data):
            reload_mosquitto_config(settings)
    return nullcontext()
