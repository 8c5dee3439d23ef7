"""Enroll, move and revoke the nodes, devices and subscribers of a site."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import msgspec

from hazecut.progress import track_progress
from hazecut.provisioning.bundles import BundleWriter
from hazecut.provisioning.device_options import DeviceOptions
from hazecut.provisioning.sensors_file import append_locations
from hazecut_broker.accounts import (
    MAX_ACCOUNTS,
    Account,
    AccountKind,
    generate_password,
    hash_password,
    lock_accounts,
    read_accounts,
    write_accounts,
)
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Location, Role, locate_sensors
from hazecut_core.model.time import Clock
from hazecut_core.model.wire import NAME_RULE, is_valid_name
from hazecut_stream.ingest.registry import MAX_NODES


class SiteRegistry:
    """The accounts and locations of one site. Obtain it from `lock_registry`.

    Each change is saved immediately, and takes effect after `reload_mosquitto_config`.
    """

    def __init__(self, settings: Settings, site: Site, now: float) -> None:
        self._data_directory, self._site, self._now = settings.hub.data, site, int(now)
        self._sites_sharing_file = [
            other.name
            for other in settings.sites
            if other.sensors == site.sensors and other != site
        ]
        self._hub_accounts = read_accounts(self._data_directory)
        self._site_accounts = {
            account.name: account
            for account in self._hub_accounts.values()
            if account.site == site.name
        }

    def check_enrollable(self, name: str, kind: AccountKind, is_replacement: bool) -> None:
        """Raise unless `name` can be enrolled as `kind`. `is_replacement` is `--replace`."""
        if is_replacement:
            self._check_known(name, self._site_accounts)
        if not self._is_active(name):
            return
        if not is_replacement:
            raise HazecutError(
                f"{name!r} is enrolled already: --replace writes a new bundle and invalidates "
                "the old one, and `hazecut node move` changes a position"
            )
        if (current_kind := self._site_accounts[name].kind) != kind:
            raise HazecutError(f"{name!r} is a {current_kind}; revoke it before making it a {kind}")

    def select_enrollable(
        self, names: Sequence[str], kind: AccountKind, is_replacement: bool
    ) -> list[str]:
        """Return the new ones of `names` or, if `is_replacement`, the active ones of `kind`.

        Revoked names are never selected, because the list can predate their revocation.
        """
        if is_replacement:
            return [
                name
                for name in names
                if self._is_active(name) and self._site_accounts[name].kind == kind
            ]
        return [name for name in names if name not in self._site_accounts]

    def enroll_accounts(
        self,
        names: Sequence[str],
        kind: AccountKind,
        locations: Sequence[Location],
        bundle_writer: BundleWriter,
        device_options: DeviceOptions | None = None,
    ) -> list[Path]:
        """Record the `locations` of `names`, issue new passwords, and return the bundle paths.

        A new password invalidates the account's previous one. A device that is enrolled again
        keeps what `device_options` does not change.
        """
        for name in names:
            if not is_valid_name(name):
                raise HazecutError(f"{name!r} cannot name a {kind}: use {NAME_RULE}")
        if len(self._hub_accounts) + len(set(names) - set(self._site_accounts)) > MAX_ACCOUNTS:
            raise HazecutError(
                f"cannot enroll {len(names):,} more: "
                f"a hub can hold {MAX_ACCOUNTS:,} nodes, devices and subscribers"
            )
        if len({*filter(self._is_active, self._site_accounts), *names}) > MAX_NODES:
            raise HazecutError(
                f"cannot enroll {len(names):,} more in {self._site.name}: "
                f"a site can hold {MAX_NODES:,} nodes, so split it"
            )

        passwords = {name: generate_password() for name in names}
        accounts = [
            self._build_account(name, kind, password, bundle_writer.address, device_options)
            for name, password in passwords.items()
        ]
        reenrolled_names = (
            [] if kind == "subscriber" else [name for name in names if name in self._site_accounts]
        )
        name_set = set(names)
        self._record_locations(
            [location for location in locations if location.sensor in name_set], reenrolled_names
        )
        paths = [
            bundle_writer.write_bundle(account, passwords[account.name])
            for account in track_progress(accounts, "Writing bundles")
        ]
        self._save_accounts(accounts)
        return paths

    def configure_device(self, name: str, options: DeviceOptions) -> Account:
        """Apply `options` to the device `name`, which keeps its password. Return its account."""
        self._check_known(name, self._site_accounts)
        if not self._is_active(name) or self._site_accounts[name].kind != "device":
            raise HazecutError(f"{name!r} is not an active device: see `hazecut node list`")
        account = options.apply_to(self._site_accounts[name], self._hub_accounts)
        self._save_accounts([account])
        return account

    def describe_sensor(self, name: str, role: Role | None, display_name: str | None) -> None:
        """Set the `role` and `display_name` of `name`, each unless it is None."""
        self._check_known(name, self._get_known_names())
        if (location := locate_sensors(load_site_locations(self._site)).get(name)) is None:
            raise HazecutError(f"{name!r} has no position: --role and --name need --lat and --lon")
        described = replace(
            location,
            role=location.role if role is None else role,
            name=display_name or location.name,
        )
        if described != location:  # The row repeats its `since`, so it is not a move.
            self._append_locations([described], clears_role=role == "")

    def revoke_account(self, name: str) -> None:
        """Revoke `name`. A sensor without an account gets a revoked placeholder account."""
        self._check_known(name, self._get_known_names())
        placeholder = Account(
            self._site.name, name, "device", hash_password(generate_password()), ""
        )
        self._save_accounts(
            [msgspec.structs.replace(self._site_accounts.get(name, placeholder), revoked=True)]
        )

    def move_sensor(self, location: Location) -> None:
        """Append `location` to its sensor's history. A `since` of None means now."""
        self._check_known(location.sensor, self._get_known_names())
        self._record_locations([location], [])

    def _build_account(
        self,
        name: str,
        kind: AccountKind,
        password: str,
        address: str,
        options: DeviceOptions | None,
    ) -> Account:
        account = Account(self._site.name, name, kind, hash_password(password), address)
        if kind != "device":
            return account
        if self._is_active(name):
            previous = self._site_accounts[name]
            account = msgspec.structs.replace(
                account, topics=previous.topics, fields=previous.fields, via=previous.via
            )
        return (options or DeviceOptions()).apply_to(account, self._hub_accounts)

    def _get_known_names(self) -> set[str]:
        return {*self._site_accounts, *locate_sensors(load_site_locations(self._site))}

    def _is_active(self, name: str) -> bool:
        return name in self._site_accounts and not self._site_accounts[name].revoked

    def _check_known(self, name: str, known_names: Collection[str]) -> None:
        if name not in known_names:
            close_matches = get_close_matches(name, known_names, 1)
            hint = (
                f"did you mean {close_matches[0]!r}?"
                if close_matches
                else "see `hazecut node list`"
            )
            raise HazecutError(f"{self._site.name} has no node {name!r}; {hint}")

    def _record_locations(
        self, locations: Sequence[Location], reenrolled_names: Sequence[str]
    ) -> None:
        """Append changed `locations`. Re-enrollment always adds a row, to reset the checks."""
        current = locate_sensors(load_site_locations(self._site))
        rows = [location for location in locations if location.sensor not in current]
        unmoved = {
            name: replace(current[name], since=None) for name in reenrolled_names if name in current
        }
        for name, location in (unmoved | locate_sensors(locations)).items():
            if (previous := current.get(name)) is None:
                continue
            if name in unmoved or (location.lat, location.lon) != (previous.lat, previous.lon):
                has_explicit_time = location.since is not None and (
                    location.lat,
                    location.lon,
                    location.since,
                ) != (previous.lat, previous.lon, previous.since)
                since = (
                    location.since
                    if has_explicit_time
                    else max(self._now, (previous.since or 0) + 1)
                )
                rows.append(replace(location, since=since))
        self._append_locations(rows)

    def _append_locations(self, rows: Sequence[Location], *, clears_role: bool = False) -> None:
        if rows and self._sites_sharing_file:
            raise HazecutError(
                f"{self._site.sensors} is also the sensors file of {self._sites_sharing_file[0]}: "
                "give each site its own file, with `sensors` in the settings"
            )
        append_locations(self._site, rows, clears_role=clears_role)

    def _save_accounts(self, accounts: Sequence[Account]) -> None:
        self._site_accounts |= {account.name: account for account in accounts}
        self._hub_accounts |= {(account.site, account.name): account for account in accounts}
        write_accounts(self._data_directory, self._hub_accounts)


@contextmanager
def lock_registry(settings: Settings, site: Site, clock: Clock) -> Iterator[SiteRegistry]:
    """Hold the hub's accounts lock and yield the registry of `site`. `clock` dates its changes."""
    with lock_accounts(settings.hub.data):
        yield SiteRegistry(settings, site, clock())
