"""Generates Mosquitto's working directory, and makes a running Mosquitto reload it.

Every file except mosquitto.db is derived from the settings, the secrets and accounts.json.
"""

import os
import pwd
import time
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from string import Template

from hazecut_broker.accounts import (
    generate_password,
    group_bridged_topics,
    hash_password,
    read_accounts,
)
from hazecut_broker.certificates import build_hub_pem
from hazecut_broker.login import UnreachableError, build_hub_login, is_login_accepted
from hazecut_broker.ports import is_loopback
from hazecut_core.atomic_files import write_atomically
from hazecut_core.config.login import BrokerLogin
from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError
from hazecut_core.model.wire import MAX_PAYLOAD_BYTES

_TOPIC_AND_HEADER_BYTES = 1024
_RELOAD_SECONDS = 0.3  # Slightly above the poll interval of run.sh.
_MAX_RELOAD_ATTEMPTS = 20
_HUB_TOPICS = ("hazecut/#", "hazecut-ha/#", "homeassistant/#")
_INSECURE_LISTENER = """
# For devices without TLS: `insecure_mqtt_port`.
listener {port} {bind_address}
use_username_as_clientid true
"""


def get_mosquitto_directory(settings: Settings) -> Path:
    return settings.hub.data / "mosquitto"


def require_hub_address(settings: Settings) -> str:
    """Return `settings.hub.address`, or raise `HazecutError` if it is not set."""
    if settings.hub.address is None:
        raise HazecutError(
            f"nodes need to know where the hub is: under [hub] in {settings.path}, set "
            'address = "HOST" to this machine\'s name or IP address, and start the hub again'
        )
    return settings.hub.address


def find_unprivileged_user() -> pwd.struct_passwd | None:
    """Return the user that runs Mosquitto and owns its directory; None unless run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("mosquitto")
    except KeyError:
        return pwd.getpwnam("nobody")


def write_mosquitto_files(settings: Settings, *, include_accounts: bool = True) -> BrokerLogin:
    """Write the files for `settings`; without `include_accounts`, only the hub can log in.

    Return a probe login with no topic access, which Mosquitto accepts only after loading these
    files.
    """
    address, hub_login, directory = (
        require_hub_address(settings),
        build_hub_login(settings),
        get_mosquitto_directory(settings),
    )
    probe_login = replace(hub_login, username="hazecut-probe", password=generate_password())
    password_lines = [
        f"{login.username}:{hash_password(str(login.password))}"
        for login in (hub_login, probe_login)
    ]
    acl_lines = [f"user {hub_login.username}", *(f"topic readwrite {t}" for t in _HUB_TOPICS)]
    accounts = read_accounts(settings.hub.data)
    active = [account for account in accounts.values() if not account.revoked]
    acl_lines += [f"topic read {topic}" for account in active for topic in account.topics]
    # Plus former addresses that existing bundles still use.
    addresses = {address, *(account.address for account in active if account.address)}
    bridged_topics = group_bridged_topics(accounts)
    for account in active if include_accounts else ():
        write_topics = account.write_topics + bridged_topics.get((account.site, account.name), [])
        for username in account.usernames:
            password_lines.append(f"{username}:{account.password_hash}")
            acl_lines.append(f"user {username}")
            acl_lines += [f"topic write {topic}" for topic in write_topics]
            acl_lines += [f"topic read {topic}" for topic in account.read_topics]

    bind_address = address if is_loopback(address) else ""
    has_devices = any(account.kind == "device" for account in active)
    templates = files("hazecut_broker")
    config_text = Template((templates / "mosquitto.conf").read_text()).substitute(
        packet_bytes=MAX_PAYLOAD_BYTES + _TOPIC_AND_HEADER_BYTES,
        private_listener=f"{hub_login.port} {hub_login.host}",
        public_listener=f"{settings.hub.tls_port} {bind_address}",
        debug_log="log_type debug" if has_devices else "",
    )
    if port := settings.hub.insecure_mqtt_port:
        config_text += _INSECURE_LISTENER.format(port=port, bind_address=bind_address)
    hub_pem = build_hub_pem(settings.hub.data, sorted(addresses))
    directory.mkdir(0o700, exist_ok=True)
    _change_owner(directory)
    for script in ("run.sh", "filter-log.awk"):
        _write_file(directory / script, (templates / script).read_text())
    _write_file(directory / "mosquitto.conf", config_text)
    _write_file(directory / "hub.pem", hub_pem.decode())
    _write_file(directory / "access", "\n".join(acl_lines) + "\n")
    _write_file(directory / "passwords", "\n".join(password_lines) + "\n")
    return probe_login


def reload_mosquitto_config(settings: Settings) -> bool:
    """Rewrite the files for `settings` and wait for the reload; False if Mosquitto is not running.

    On a reload, Mosquitto disconnects only the clients whose password is no longer valid.
    """
    probe_login, directory = write_mosquitto_files(settings), get_mosquitto_directory(settings)
    reload_file = directory / "reload"
    for _ in range(_MAX_RELOAD_ATTEMPTS):
        _write_file(reload_file, "")
        time.sleep(_RELOAD_SECONDS)
        try:
            if is_login_accepted(probe_login) and not reload_file.exists():
                return True
        except UnreachableError:
            return False
    raise HazecutError(
        f"the change is saved but not applied: the broker at {probe_login.host}:{probe_login.port} "
        f"does not load {directory}. Stop it, or set another broker_port, and restart the hub"
    )


def _write_file(path: Path, text: str) -> None:
    with write_atomically(path, 0o600) as temporary_path:
        temporary_path.write_text(text, "utf-8")
        _change_owner(temporary_path)


def _change_owner(path: Path) -> None:
    if user := find_unprivileged_user():
        os.lchown(path, user.pw_uid, user.pw_gid)
