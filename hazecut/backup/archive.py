"""Write a hub's backup: one zip file, with the same format for both stores.

It contains all data that cannot be recomputed. That includes sensor-hours, because their readings
may have been deleted. A restore derives frames, boundaries and episodes.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, is_zipfile

import msgspec

from hazecut_broker.accounts import ACCOUNTS_FILE
from hazecut_core.atomic_files import write_atomically
from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import format_iso
from hazecut_core.storage.base import Store
from hazecut_core.storage.database import translate_database_errors
from hazecut_core.storage.queries.chunks import iter_parquet_chunks
from hazecut_core.storage.queries.fits import CALIBRATION_FIT
from hazecut_core.storage.queries.forecasts import FORECAST, FORECAST_ISSUE, FORECAST_LATEST
from hazecut_core.storage.queries.runs import RUN_TABLES
from hazecut_core.storage.queries.weather import WEATHER_HOUR
from hazecut_core.storage.queries.weather_forecasts import WEATHER_FORECAST
from hazecut_core.storage.tables import HELD, NODE_HEALTH, READING, REJECTION, SENSOR_HOUR, UNPLACED

# Version 1 lacks the tables `sensor_hour` and `held`, and restores without them.
BACKUP_VERSION = 2
MANIFEST_NAME = "hazecut-backup.json"
DATABASE_NAMES = ("state.sqlite", "alerts.sqlite")
RECORD_TABLES = (
    READING,
    SENSOR_HOUR,
    UNPLACED,
    HELD,
    NODE_HEALTH,
    REJECTION,
    WEATHER_HOUR,
    FORECAST,
    FORECAST_ISSUE,
    FORECAST_LATEST,
    WEATHER_FORECAST,
    CALIBRATION_FIT,
)


class Manifest(msgspec.Struct):
    """The backup's metadata. The encoded field names are part of the file format."""

    version: int
    # Unix seconds. Every reading confirmed before this time is in the backup.
    started_at: float = msgspec.field(name="begun")
    # A site's files are under `sites/<its index in this list>/`.
    site_names: list[str] = msgspec.field(name="sites")
    reading_count: int = msgspec.field(name="readings")


def resolve_backup_path(destination: str, now: float) -> Path:
    """Return `destination` or, if it is a directory, a file in it named by `now` (Unix seconds)."""
    path = Path(destination)
    if path.is_dir() or destination.endswith("/"):
        return path / f"hazecut-{format_iso(now).replace(':', '')}.zip"
    return path


def write_backup(settings: Settings, store: Store, path: Path, now: float) -> Manifest:
    """Back up the hub and its `store` to `path`, dated `now` (Unix seconds). It may be running."""
    if path.exists() and not _is_backup(path):
        raise HazecutError(f"{path} exists and is not a backup: give another file name")
    manifest = Manifest(BACKUP_VERSION, now, [site.name for site in settings.sites], 0)
    with (
        write_atomically(path, 0o600) as temporary_path,
        ZipFile(temporary_path, "w", ZIP_DEFLATED) as archive,
    ):
        _add_files(archive, settings)
        for site_index, site in enumerate(settings.sites):
            if site.sensors.exists():
                name = f"sites/{site_index}/sensors/{site.sensors.name}"
                archive.writestr(name, site.sensors.read_bytes())
            for table in (*RECORD_TABLES, *RUN_TABLES):
                for chunk_index, chunk in enumerate(iter_parquet_chunks(store, table, site.name)):
                    name = f"sites/{site_index}/{table.name}/{chunk_index:06}.parquet"
                    archive.writestr(name, chunk.content, ZIP_STORED)
                    manifest.reading_count += chunk.row_count if table is READING else 0
        archive.writestr(MANIFEST_NAME, msgspec.json.encode(manifest))
    return manifest


def _is_backup(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return MANIFEST_NAME in archive.namelist()


def _add_files(archive: ZipFile, settings: Settings) -> None:
    data_directory = settings.hub.data
    archive.writestr("hazecut.toml", settings.path.read_bytes())
    if settings.hub.broker_ca:
        archive.writestr("broker_ca", settings.hub.broker_ca.read_bytes())
    for path in [*data_directory.glob(ACCOUNTS_FILE), *data_directory.glob("secrets/*")]:
        archive.writestr(f"data/{path.relative_to(data_directory).as_posix()}", path.read_bytes())
    for path in filter(Path.exists, (data_directory / name for name in DATABASE_NAMES)):
        with (
            tempfile.TemporaryDirectory(dir=data_directory) as directory,
            translate_database_errors(path),
        ):
            snapshot_path = Path(directory, path.name)
            with (
                closing(sqlite3.connect(path)) as source,
                closing(sqlite3.connect(snapshot_path)) as snapshot,
            ):
                source.backup(snapshot)
            archive.write(snapshot_path, f"data/{path.name}")
