"""The migration mechanism, run on the released files."""

import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import polars as pl
import pytest

from hazecut_core.errors import HazecutError, UnavailableError
from hazecut_core.storage.database import open_database
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import READING

ADD_TABLE = "CREATE TABLE added (value TEXT); INSERT INTO added VALUES ('a;b')"
ENDLESS_QUERY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"


@pytest.fixture(params=["store.sqlite", "state.sqlite", "alerts.sqlite"])
def database_path(request, release_directory):
    return release_directory / "hub/data" / request.param


def dump_database(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], set(connection.iterdump())


def test_concurrent_openers_migrate_once_and_keep_every_row(database_path):
    _, statements_before = dump_database(database_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: open_database(database_path, "", [ADD_TABLE]).close(), range(4)))
    version, statements = dump_database(database_path)
    assert version == 2
    assert statements == statements_before | {
        "CREATE TABLE added (value TEXT);",
        "INSERT INTO \"added\" VALUES('a;b');",
    }
    with pytest.raises(HazecutError, match=r"format 2.*upgrade hazecut"):
        open_database(database_path, "")


def test_failed_migration_changes_nothing(database_path):
    dump_before = dump_database(database_path)
    with pytest.raises(UnavailableError, match="no such table: missing"):
        open_database(database_path, "", [ADD_TABLE, "DROP TABLE missing"])
    assert dump_database(database_path) == dump_before


def test_killed_migration_changes_nothing_and_runs_again(database_path):
    dump_before = dump_database(database_path)
    # SIGALRM's default action ends the process without cleanup, in the middle of the query.
    program = (
        "import pathlib, signal, sys; from hazecut_core.storage.database import open_database;"
        "signal.setitimer(signal.ITIMER_REAL, 0.5);"
        "open_database(pathlib.Path(sys.argv[1]), '', sys.argv[2:])"
    )
    command = [sys.executable, "-c", program, database_path, ADD_TABLE, ENDLESS_QUERY]
    assert subprocess.run(command, check=False).returncode == -signal.SIGALRM
    assert dump_database(database_path) == dump_before
    open_database(database_path, "", [ADD_TABLE]).close()
    assert dump_database(database_path)[0] == 2


def test_new_field_is_added_to_released_table(release_directory):
    table = replace(READING, fields={**READING.fields, "radon": float})
    with SqliteStore(release_directory / "hub/data/store.sqlite") as store:
        rows = store.read(table, "town")
        assert (len(rows), rows["radon"].count(), rows["pm25"].count()) == (2032, 0, 2032)
        store.write(table, "town", rows.head(1).with_columns(radon=pl.lit(4.0)))
        first_row = store.read(table, "town").select("pm25", "radon").row(0)
    assert first_row == (rows["pm25"][0], 4.0)
