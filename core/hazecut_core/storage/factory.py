"""Open the store backend that the settings select."""

from urllib.parse import unquote, urlsplit

from hazecut_core.config.secrets import ensure_secret, read_secret
from hazecut_core.config.settings import Settings
from hazecut_core.storage.base import Store
from hazecut_core.storage.sqlite import SqliteStore


def open_store(settings: Settings) -> Store:
    """Open InfluxDB at `settings.hub.store`, or without it SQLite in the data directory."""
    hub = settings.hub
    if hub.store is None:
        return SqliteStore(hub.data / "store.sqlite")

    # Imported lazily: the InfluxDB client is slow to import.
    from hazecut_core.storage.influx import InfluxStore
    from hazecut_core.storage.influx_accounts import create_accounts, has_no_accounts

    url = urlsplit(hub.store)
    user = unquote(url.username or "") or read_secret(hub.data, "store_user") or "hazecut"
    password = unquote(url.password or "") or read_secret(hub.data, "store_password")
    if has_no_accounts(hub.store):
        password = password or ensure_secret(hub.data, "store_password")
        create_accounts(hub.store, user, password, hub.data)
    return InfluxStore(hub.store, user, password)
