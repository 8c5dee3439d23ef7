"""Expand paths to byte streams: directories, zip archives and compressed files."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from hazecut_core.errors import HazecutError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".zip",
    *WORKBOOK_SUFFIXES,
    *PARQUET_SUFFIXES,
    *DECOMPRESSORS,
)

# Hidden files, Office lock files and macOS resource forks.
_IGNORED_PATHS = re.compile(r"(^|/)(\.|~\$|__MACOSX/)")

# zipfile raises RuntimeError for a member that needs a password or a method that it lacks.
_READ_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    name: str
    open_raw: Callable[[], IO[bytes]]
    is_explicit: bool  # Given by the user, rather than found in a directory or an archive.

    @property
    def uncompressed_path(self) -> PurePath:
        """`name` without a compression suffix."""
        path = PurePath(self.name)
        return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path

    @contextmanager
    def open_stream(self) -> Iterator[IO[bytes]]:
        """Yield the decompressed bytes. A read error is raised as `HazecutError`."""
        decompress = DECOMPRESSORS.get(PurePath(self.name).suffix.lower(), nullcontext)
        try:
            with self.open_raw() as raw_stream, decompress(raw_stream) as stream:
                yield stream
        except _READ_ERRORS as error:
            raise HazecutError(f"{self.name} cannot be read: {error}") from None


def iter_files(paths: Iterable[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each file under `paths`, and whether it is one of `paths` itself."""
    for path in paths:
        if not path.exists():
            raise HazecutError(f"there is no file or directory {path}")
        if not path.is_dir():
            yield path, True
            continue
        # The sensor-hours of an earlier `analyze` would otherwise be read as more readings.
        result_directories = {frames.parent for frames in path.rglob("frames.npz")}
        for file in sorted(path.rglob("*")):
            is_table = _is_table_file(file.relative_to(path).as_posix()) and file.is_file()
            if is_table and not (
                file.name == "sensor_hours.csv" and file.parent in result_directories
            ):
                yield file, False


def find_sources(paths: Iterable[Path]) -> Iterator[Source]:
    """Yield a source for each file under `paths`, and for each table in a zip archive."""
    for path, is_explicit in iter_files(paths):
        if path.suffix.lower() == ".zip":
            yield from _iter_zip_members(path)
        elif path.is_file():
            yield Source(str(path), partial(_open_file, path), is_explicit)
        else:  # A pipe can be read only once.
            yield Source(str(path), partial(io.BytesIO, path.read_bytes()), is_explicit)


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _iter_zip_members(path: Path) -> Iterator[Source]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise HazecutError(f"{path} is not a valid zip archive") from None
    names = sorted(filter(_is_table_file, archive.namelist()))
    for name in names:
        yield Source(f"{path}/{name}", partial(archive.open, name), len(names) == 1)


def _is_table_file(name: str) -> bool:
    return name.lower().endswith(_TABLE_SUFFIXES) and not _IGNORED_PATHS.search(name)
