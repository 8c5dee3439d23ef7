"""The accounts and the TLS certificate of HTTP push, both reloaded when their files change."""

import logging
import ssl
from functools import lru_cache
from pathlib import Path

from hazecut_broker.accounts import (
    ACCOUNTS_FILE,
    MAX_ACCOUNTS,
    Account,
    Accounts,
    lock_accounts,
    read_accounts,
)
from hazecut_broker.certificates import build_ca_certificate, build_hub_pem
from hazecut_core.atomic_files import write_private_file
from hazecut_core.config.settings import Hub
from hazecut_core.errors import HazecutError

log = logging.getLogger(__name__)

CA_FILE = "ingest-ca.crt"

_MAX_PASSWORD_LENGTH = 128  # Bounds the memory of the cache.


class AccountChecker:
    def __init__(self, data_directory: Path, sites: set[str]) -> None:
        self._data_directory, self._sites = data_directory, sites
        self._path = data_directory / ACCOUNTS_FILE
        self._version: object = None
        self._accounts: Accounts = {}

    def authenticate_node(self, site: str, node: str, password: str) -> str | None:
        """Return the site of the device `node` if it has `password`. An empty `site` is any."""
        if (version := _get_file_version(self._path)) != self._version:
            self._version, self._accounts = version, {}
            try:
                self._accounts = read_accounts(self._data_directory)
            except (HazecutError, OSError) as error:
                log.error("refusing all pushes: %s", error)
        if len(password) > _MAX_PASSWORD_LENGTH:
            return None
        for name in self._sites & {site} if site else self._sites:
            if (account := self._accounts.get((name, node))) and _check_password(account, password):
                return name
        return None


class CertificateLoader:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._version: object = None
        self._context: ssl.SSLContext | None = None

    def get_context(self) -> ssl.SSLContext:
        """Return the server's context. If a renewed certificate is unusable, keep the old one."""
        certificate, key = self._hub.ingest_certificate, self._hub.ingest_key
        version = [_get_file_version(path) for path in (certificate, key) if path]
        if self._context is not None and version == self._version:
            return self._context
        self._version = version
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(certificate or self._write_certificate(), key, password="")
        except OSError as error:
            message = f"cannot load ingest_certificate {certificate} and ingest_key {key}: {error}"
            if self._context is None:
                raise HazecutError(message) from None
            log.error("%s", message)
            return self._context
        self._context = context
        return context

    def _write_certificate(self) -> Path:
        hub = self._hub
        host = hub.ingest_listeners[0].get_public_host(hub.address)
        addresses = {host, hub.address or host}
        path = hub.data / "secrets" / "ingest.pem"
        with lock_accounts(hub.data):
            write_private_file(path, build_hub_pem(hub.data, sorted(addresses)))
            (hub.data / CA_FILE).write_bytes(build_ca_certificate(hub.data))
        return path


@lru_cache(maxsize=MAX_ACCOUNTS)
def _check_password(account: Account, password: str) -> bool:
    """Cached, since hashing costs as much as the rest of a request. `account` holds `revoked`."""
    return account.accepts_push(password)


def _get_file_version(path: Path) -> object:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino
