"""Mosquitto accounts in accounts.json, which stores password hashes and never a password."""

import base64
import hashlib
import os
import secrets
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import quote

import msgspec
from filelock import FileLock

from hazecut_core.atomic_files import write_private_file
from hazecut_core.errors import HazecutError, check_version
from hazecut_core.model.topics import (
    build_device_filter,
    build_discovery_filter,
    list_discovery_names,
)
from hazecut_core.model.wire import SiteChannel, build_node_topic, build_site_topic

VERSION = 1
ACCOUNTS_FILE = "accounts.json"
MAX_ACCOUNTS = 15_000  # Mosquitto's reload time is quadratic in the account count.

# Mosquitto's default. Passwords are random, so more rounds would only slow its reloads.
_HASH_ROUNDS = 101

AccountKind = Literal["node", "device", "subscriber"]


class Account(msgspec.Struct, frozen=True):
    site: str
    name: str
    kind: AccountKind
    password_hash: str
    address: str  # The hub address in this account's bundle.
    revoked: bool = False
    topics: tuple[str, ...] = ()  # A device's own topic filters.
    fields: tuple[str, ...] = ()  # A device's field mapping, as `QUANTITY=PATH[:UNIT]`.
    via: str = ""  # The device of the same site whose login may send for this one.

    @property
    def username(self) -> str:
        """Percent-encoded, because colons and spaces are delimiters in Mosquitto's files."""
        return f"{quote(self.name)}@{quote(self.site)}"

    @property
    def needs_url_username(self) -> bool:
        """AirGradient takes its login inside a URL, where `username` would need escapes."""
        return any(topic.startswith("airgradient/") for topic in self.topics)

    @property
    def usernames(self) -> list[str]:
        """`username`, then one of only letters, digits and `-` if `needs_url_username`."""
        if not self.needs_url_username:
            return [self.username]
        return [self.username, f"device-{hashlib.sha256(self.username.encode()).hexdigest()[:12]}"]

    @property
    def write_topics(self) -> list[str]:
        if self.kind == "subscriber":
            return ["homeassistant/status"]
        readings = build_node_topic(self.site, self.name, "readings")
        if self.kind == "node":
            return [readings, build_node_topic(self.site, self.name, "status")]
        discovery = map(build_discovery_filter, list_discovery_names(self.name, self.topics))
        return [readings, build_device_filter(self.site, self.name), *self.topics, *discovery]

    @property
    def read_topics(self) -> list[str]:
        if self.kind != "subscriber":
            return [build_node_topic(self.site, self.name, "confirm")] * (self.kind == "node")
        site_topics = [build_site_topic(self.site, channel) for channel in get_args(SiteChannel)]
        return [*site_topics, "homeassistant/device/+/config", "hazecut-ha/#"]

    def accepts_push(self, password: str) -> bool:
        """Return whether this is an active device, and `password` is its password."""
        is_active_device = self.kind == "device" and not self.revoked
        return is_active_device and verify_password(password, self.password_hash)


# By site and name.
Accounts = dict[tuple[str, str], Account]


class _Versioned(msgspec.Struct):
    version: int


class _AccountsFile(_Versioned):
    accounts: list[Account]


def group_bridged_topics(accounts: Accounts) -> dict[tuple[str, str], list[str]]:
    """Return the topics that each bridge may publish for other devices, by its site and name."""
    topics: dict[tuple[str, str], list[str]] = {}
    for account in accounts.values():
        if account.via and not account.revoked:
            topics.setdefault((account.site, account.via), []).extend(account.topics)
    return topics


def generate_password() -> str:
    return secrets.token_hex(16)  # 32 characters, the maximum that some devices accept.


def hash_password(password: str, salt: bytes | None = None) -> str:
    """Return the salted PBKDF2 hash of `password` in the format of Mosquitto's password file."""
    salt = salt or secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(errors="replace"), salt, _HASH_ROUNDS)
    return (
        f"$7${_HASH_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
    )


def verify_password(password: str, password_hash: str) -> bool:
    """Return whether `password_hash`, from `hash_password`, is that of `password`."""
    salt = base64.b64decode(password_hash.split("$")[3])
    return secrets.compare_digest(hash_password(password, salt), password_hash)


def lock_accounts(data_directory: Path) -> FileLock:
    """Return the lock to hold from reading the accounts until Mosquitto has reloaded them."""
    data_directory.mkdir(0o700, parents=True, exist_ok=True)
    if os.geteuid() == 0 and (owner_uid := data_directory.stat().st_uid) != 0:
        raise HazecutError(
            f"{data_directory} belongs to another user, who could not read root's files: "
            f"run this with sudo -u '#{owner_uid}'"
        )
    return FileLock(data_directory / "accounts.lock")


def read_accounts(data_directory: Path) -> Accounts:
    """Return the accounts. The file is parsed only after a change, so callers may poll."""
    path = data_directory / ACCOUNTS_FILE
    try:
        stat = path.stat()
    except FileNotFoundError:
        return {}
    return _parse_accounts(path, (stat.st_ino, stat.st_ctime_ns, stat.st_size)).copy()


@lru_cache(maxsize=1)
def _parse_accounts(path: Path, _file_version: tuple[int, int, int]) -> Accounts:
    content = path.read_bytes()
    try:
        check_version(str(path), msgspec.json.decode(content, type=_Versioned).version, VERSION)
        accounts_file = msgspec.json.decode(content, type=_AccountsFile)
    except msgspec.DecodeError as error:
        raise HazecutError(f"{path} is damaged ({error}): remove it and restore a backup") from None
    return {(account.site, account.name): account for account in accounts_file.accounts}


def write_accounts(data_directory: Path, accounts: Accounts) -> None:
    accounts_file = _AccountsFile(VERSION, list(accounts.values()))
    _parse_accounts.cache_clear()  # Two writes can share an inode, a size and a clock tick.
    write_private_file(
        data_directory / ACCOUNTS_FILE, msgspec.json.format(msgspec.json.encode(accounts_file))
    )


def read_revoked_nodes(data_directory: Path) -> set[tuple[str, str]]:
    """Return the (site, name) of each revoked account in `data_directory`."""
    return {key for key, account in read_accounts(data_directory).items() if account.revoked}
