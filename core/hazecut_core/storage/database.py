"""Open and migrate the hub's SQLite files, which threads and processes share."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hazecut_core.errors import UnavailableError, check_version


def open_database(path: Path, schema: str, migrations: Sequence[str] = ()) -> sqlite3.Connection:
    """Open or create the database at `path`, at its latest version.

    `schema` is the SQL script of version 1, and `migrations[n]` upgrades version n + 1 to n + 2.
    A new file runs the same scripts as an old one, so the two cannot differ. `with connection:`
    is a transaction.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scripts = [schema, *migrations]
    with translate_database_errors(path), ExitStack() as on_failure:
        connection = sqlite3.connect(
            path, timeout=60, check_same_thread=False, isolation_level="IMMEDIATE"
        )
        on_failure.callback(connection.close)
        connection.execute("PRAGMA synchronous = FULL")
        if _read_version(connection, path, len(scripts)) < len(scripts):
            connection.execute("PRAGMA journal_mode = WAL")
            _run_pending_scripts(connection, path, scripts)
        on_failure.pop_all()
    return connection


@contextmanager
def translate_database_errors(path: Path) -> Iterator[None]:
    """Report a full disk, a locked file or a damaged file at `path` as `UnavailableError`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise UnavailableError(f"cannot use {path}: {error}") from error


def _read_version(connection: sqlite3.Connection, path: Path, latest_version: int) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    check_version(str(path), version, latest_version)
    return version


def _run_pending_scripts(
    connection: sqlite3.Connection, path: Path, scripts: Sequence[str]
) -> None:
    """One transaction holds every script and the version, so an interruption changes nothing."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Another process may have migrated the file while this one waited for the write lock.
        for script in scripts[_read_version(connection, path, len(scripts)) :]:
            for statement in _split_statements(script):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(scripts)}")


def _split_statements(script: str) -> Iterator[str]:
    """`executescript` would commit the open transaction first."""
    statement = ""
    for part in script.split(";"):
        statement += f"{part};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement  # Empty, unless the script is malformed: SQLite then names the error.
