"""`hazecut backup` and `hazecut restore`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli.broker import reload_broker_config
from hazecut.cli.options import DEFAULT_CONFIG, Config
from hazecut.progress import show_progress
from hazecut_core.model.time import format_iso


def create_backup(
    out: Annotated[
        str, typer.Argument(metavar="FILE", help="The file to write, or a directory for it.")
    ] = "./",
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Save readings, state, settings, credentials and the CA in one file. The hub may be up."""
    from hazecut.backup.archive import resolve_backup_path, write_backup
    from hazecut_core.config.loading import load_settings
    from hazecut_core.storage.factory import open_store

    settings, now = load_settings(config), time.time()
    path = resolve_backup_path(out, now)
    with open_store(settings) as store, show_progress("Backing up"):
        manifest = write_backup(settings, store, path, now)
    print(f"Wrote {path}: {manifest.reading_count:,} readings, {path.stat().st_size / 1e6:.1f} MB.")
    print("It holds the hub's secrets. Keep a copy on another machine.")


def restore_hub(
    path: Annotated[Path, typer.Argument(metavar="FILE")], config: Config = DEFAULT_CONFIG
) -> None:
    """Add what a backup holds to a stopped hub, or make the hub from it in an empty directory."""
    from hazecut.backup.restore import restore_backup
    from hazecut_broker.accounts import lock_accounts

    result = restore_backup(path, config, time.time)
    manifest = result.manifest
    print(
        f"Restored the backup of {format_iso(manifest.started_at)}: "
        f"{result.restored_reading_count:,} of its {manifest.reading_count:,} readings "
        "were missing here."
    )
    if result.rejection_reason:
        print(f"Some rows are still only in the backup: {result.rejection_reason}")
    if result.backup_settings_path:
        print(
            f"Kept {config}. The backup's settings differ, "
            f"and are in {result.backup_settings_path}."
        )
    if result.restored_accounts:
        print("These accounts are admitted again. Revoke any that you revoked after the backup:")
        for account in result.restored_accounts:
            print(f"  {account.site}/{account.name}")
    if result.settings.hub.address:
        with lock_accounts(result.settings.hub.data):
            reload_broker_config(result.settings)
    print("Once the hub is up, its nodes send again what they measured after the backup.")
