"""Restore a backup into a hub.

A restore adds missing data and overwrites no existing data. It is therefore idempotent, and safe
on a new, damaged or healthy hub.
"""

import io
import tempfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

import msgspec
import polars as pl

from hazecut.backup.archive import (
    BACKUP_VERSION,
    DATABASE_NAMES,
    MANIFEST_NAME,
    RECORD_TABLES,
    Manifest,
)
from hazecut.progress import track_progress
from hazecut.provisioning.sensors_file import append_locations, read_sensors_file
from hazecut_broker.accounts import (
    ACCOUNTS_FILE,
    Account,
    lock_accounts,
    read_accounts,
    write_accounts,
)
from hazecut_broker.certificates import CA_KEY, HUB_KEY
from hazecut_core.atomic_files import write_private_file
from hazecut_core.config.loading import load_settings
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError, RejectedError, check_version
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import RUN_TABLES, load_types
from hazecut_core.storage.tables import READING, SENSOR_HOUR, Table
from hazecut_stream.health.single_writer import lock_sites
from hazecut_stream.rebuild import update_derived_data
from hazecut_stream.state import HubState


@dataclass
class RestoreResult:
    """What a restore changed."""

    settings: Settings
    manifest: Manifest
    restored_reading_count: int = 0  # Readings that were missing from the store.
    # Active accounts that only the backup had. They may have been revoked after it.
    restored_accounts: list[Account] = field(default_factory=list)
    rejection_reason: str = ""  # Why the store rejected rows, such as its retention policy.
    backup_settings_path: Path | None = None  # Written if the hub's settings differ.


def restore_backup(path: Path, config: Path, clock: Clock) -> RestoreResult:
    """Restore the backup at `path` into the stopped hub whose settings file is `config`.

    A missing `config` is created from the backup. `clock` returns Unix seconds.
    """
    archive, manifest = _open_backup(path)
    with archive, tempfile.TemporaryDirectory() as temporary_directory:
        # Extract the small members. Parquet chunks are read from the archive one at a time.
        backup_directory = Path(temporary_directory)
        archive.extractall(
            backup_directory, [name for name in archive.namelist() if not name.endswith(".parquet")]
        )
        _copy_if_missing(backup_directory / "hazecut.toml", config)
        settings = load_settings(config)
        result, data_directory = RestoreResult(settings, manifest), settings.hub.data
        if missing_sites := set(manifest.site_names) - {site.name for site in settings.sites}:
            raise HazecutError(
                f"the backup has the site {min(missing_sites)!r}, which {config} lacks"
            )
        sites = [settings.get_site(name) for name in manifest.site_names]

        with lock_accounts(data_directory), ExitStack() as resources:
            with lock_sites(data_directory, manifest.site_names):
                _restore_secrets(backup_directory, settings)
                store = resources.enter_context(open_store(settings))
                _restore_state(backup_directory / "data", data_directory, manifest.started_at)
                for index, site in enumerate(sites):
                    for sensors_path in backup_directory.glob(f"sites/{index}/sensors/*"):
                        _restore_sensors(sensors_path, site)
                    _restore_rows(archive, f"sites/{index}", store, site, result)
            for site in track_progress(sites, "Deriving frames and episodes"):
                update_derived_data(settings, store, site, clock)
            # Last, so that an interrupted run cannot restore accounts without reporting them.
            result.restored_accounts = _restore_accounts(backup_directory / "data", data_directory)
        backup_settings = (backup_directory / "hazecut.toml").read_bytes()
        if backup_settings != config.read_bytes():
            result.backup_settings_path = config.with_suffix(".from-backup.toml")
            write_private_file(result.backup_settings_path, backup_settings)
    return result


def _open_backup(path: Path) -> tuple[ZipFile, Manifest]:
    try:
        archive = ZipFile(path)
        content = archive.read(MANIFEST_NAME)
        check_version(str(path), msgspec.json.decode(content)["version"], BACKUP_VERSION)
        if archive.testzip() is None:
            return archive, msgspec.json.decode(content, type=Manifest)
    except (BadZipFile, KeyError, EOFError, zlib.error, msgspec.DecodeError):
        pass
    raise HazecutError(f"{path} is not a whole hazecut backup; nothing was changed")


def _copy_if_missing(source: Path, target: Path) -> None:
    if source.exists() and not target.exists():
        write_private_file(target, source.read_bytes())


def _restore_secrets(backup_directory: Path, settings: Settings) -> None:
    data_directory, backup_key_path = settings.hub.data, backup_directory / "data" / CA_KEY
    if backup_key_path.exists() and (data_directory / CA_KEY).exists():
        if not read_accounts(data_directory):  # No client trusts the keys from `init` yet.
            for key in (CA_KEY, HUB_KEY):
                (data_directory / key).unlink(missing_ok=True)
        elif backup_key_path.read_bytes() != (data_directory / CA_KEY).read_bytes():
            raise HazecutError(
                f"the backup is of another hub: the nodes in {data_directory / ACCOUNTS_FILE} "
                "trust a different certificate authority. Restore into a new directory"
            )
    (data_directory / "secrets").mkdir(0o700, exist_ok=True)
    for secret in backup_directory.glob("data/secrets/*"):
        _copy_if_missing(secret, data_directory / "secrets" / secret.name)
    if settings.hub.broker_ca:
        _copy_if_missing(backup_directory / "broker_ca", settings.hub.broker_ca)


def _restore_accounts(backup_directory: Path, data_directory: Path) -> list[Account]:
    """Merge the backup's accounts into the hub's, and return the active ones that were added."""
    backup_accounts, hub_accounts = read_accounts(backup_directory), read_accounts(data_directory)
    # Equal hashes mean the same password, and a revoked password must stay revoked.
    revoked_by_hash = {
        account.password_hash: account for account in backup_accounts.values() if account.revoked
    }
    kept_accounts = {
        key: revoked_by_hash.get(account.password_hash, account)
        for key, account in hub_accounts.items()
    }
    write_accounts(data_directory, backup_accounts | kept_accounts)
    return [
        account
        for key, account in backup_accounts.items()
        if key not in hub_accounts and not account.revoked
    ]


def _restore_state(backup_directory: Path, data_directory: Path, backup_time: float) -> None:
    for name in DATABASE_NAMES:
        # The write-ahead log of a deleted database would corrupt the restored one.
        if not (data_directory / name).exists():
            (data_directory / f"{name}-wal").unlink(missing_ok=True)
        _copy_if_missing(backup_directory / name, data_directory / name)
    state = HubState(data_directory)
    state.record_restore(backup_time)
    state.close()


def _restore_sensors(backup_path: Path, site: Site) -> None:
    if not site.sensors.exists() or not (hub_locations := load_site_locations(site)):
        write_private_file(site.sensors, backup_path.read_bytes())
        return
    known_names = {location.sensor for location in hub_locations}
    backup_locations = read_sensors_file(backup_path, site.timezone)
    append_locations(site, [each for each in backup_locations if each.sensor not in known_names])


def _restore_rows(
    archive: ZipFile, directory: str, store: Store, site: Site, result: RestoreResult
) -> None:
    tables = list(RECORD_TABLES)
    # Never mix two nightly runs. Replace the hub's run only if it has no types, as on a new hub.
    if not load_types(store, site.name):
        tables += RUN_TABLES
        for table in RUN_TABLES:
            store.delete_rows(table, site.name)
    tables_by_directory = {PurePosixPath(directory, table.name): table for table in tables}
    names = [
        name for name in archive.namelist() if PurePosixPath(name).parent in tables_by_directory
    ]
    for name in track_progress(names, f"Restoring {site.name}"):
        table = tables_by_directory[PurePosixPath(name).parent]
        backup_rows = pl.read_parquet(io.BytesIO(archive.read(name)))
        rows = _select_missing_rows(store, table, site.name, backup_rows)
        result.restored_reading_count += len(rows) if table is READING else 0
        # Write in batches, so that a rejected batch does not abort the remaining rows.
        for batch in rows.iter_slices(store.HISTORY_BATCH_ROWS):
            try:
                store.write_history(table, site.name, batch)
            except RejectedError as error:
                result.rejection_reason = str(error)


def _select_missing_rows(store: Store, table: Table, site: str, rows: pl.DataFrame) -> pl.DataFrame:
    times = rows.select(to_epoch_seconds())["time"]
    key = ["time", *table.tags]
    stored_rows = store.read(table, site, times[0], times[-1] + 1)
    if table is SENSOR_HOUR:  # As in a replay, the mean with the higher count wins.
        stored_rows = stored_rows.join(rows.select(*key, backup_count="count"), key)
        stored_rows = stored_rows.filter(pl.col("count") >= pl.col("backup_count"))
    return rows.join(stored_rows, key, "anti")
