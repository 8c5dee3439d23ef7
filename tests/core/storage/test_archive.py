"""The archive is invisible: the store answers as one that keeps every reading as a row."""

import io
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import DAY
from hazecut_core.storage import archive, sqlite
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.sqlite_rows import RowStore
from hazecut_core.storage.tables import READING

START = 1_767_225_600
NODES = ["a", 'b"x', "c.d"]
FIELDS = ["pm25", "pm10", "humidity"]


def draw_time(generator):
    return START + generator.randrange(40) * DAY + generator.choice([0, 0.001, 60])


def draw_rows(generator):
    rows = [
        {"time": float(draw_time(generator)), "node": generator.choice(NODES)}
        | {name: generator.choice([None, generator.random()]) for name in FIELDS}
        for _ in range(generator.randrange(1, 30))
    ]
    schema = {"time": float, "node": str} | dict.fromkeys(FIELDS, float)
    return pl.DataFrame(rows, schema).with_columns(to_datetime())


def draw_selection(generator):
    start, end = (generator.choice([None, draw_time(generator)]) for _ in range(2))
    return start, end, generator.choice([None, *({"node": node} for node in NODES)])


def count_rows(path, table):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("seed", range(8))
def test_random_operations_match_row_store(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(archive, "BLOCK_ROW_COUNT", 7)
    monkeypatch.setattr(sqlite, "_WRITER_TURN_SECONDS", 0)
    generator, max_block_count = random.Random(seed), 0
    with SqliteStore(tmp_path / "a.sqlite") as store, RowStore(tmp_path / "b.sqlite") as model:
        for _ in range(25):
            site, rows = generator.choice(["town", "other"]), draw_rows(generator)
            start, end, tags = draw_selection(generator)
            operation = generator.choice(["write", "write_history"] * 2 + ["delete", "compact"])
            for each in (store, model):
                if operation == "delete":
                    each.delete_rows(READING, site, start, end, tags=tags)
                elif operation == "compact":
                    each.compact_block(site, end or START + 50 * DAY)
                else:
                    getattr(each, operation)(READING, site, rows)
            start, end, tags = draw_selection(generator)
            fields = generator.choice([None, ["pm25"], ["so2"], ["humidity", "so2", "pm10"]])
            results = [
                (
                    each.read(READING, site, start, end, fields=fields, tags=tags).rows(named=True),
                    each.get_first_time(READING, site, start, tags=tags),
                    each.get_last_time(READING, site, end, tags=tags),
                    each.get_last_times(READING, site, [*NODES[1:], "unknown"]),
                )
                for each in (store, model)
            ]
            assert results[0] == results[1]
            expected = model.read(READING, site)
            files = [pl.read_parquet(io.BytesIO(f.content)) for f in store.iter_reading_files(site)]
            assert_frame_equal(pl.concat([expected.clear(), *files], how="diagonal"), expected)
            max_block_count = max(max_block_count, count_rows(tmp_path / "a.sqlite", "archive"))
    assert max_block_count > 3


def test_killed_compaction_loses_nothing_and_space_is_released(tmp_path):
    path = tmp_path / "store.sqlite"
    index = pl.int_range(60_000)
    rows = pl.select(time=START + index // 10 * 60, node=index % 10, pm25=index % 977 / 10)
    with RowStore(path) as store:  # The released format, without an archive.
        store.write(READING, "town", rows.with_columns(to_datetime()).cast({"node": str}))
        expected = store.read(READING, "town")
    size_before = path.stat().st_size
    program = (
        "import pathlib, sys; from hazecut_core.storage import archive, sqlite;"
        "archive.BLOCK_ROW_COUNT, sqlite._WRITER_TURN_SECONDS = 200, 0;"
        "store = sqlite.SqliteStore(pathlib.Path(sys.argv[1]))\n"
        "while store.compact_block('town', 2e9): pass"
    )
    with SqliteStore(path) as store:
        for _ in range(3):
            row_count = count_rows(path, "reading")
            with subprocess.Popen([sys.executable, "-c", program, path]) as process:
                while count_rows(path, "reading") == row_count and process.poll() is None:
                    time.sleep(0.003)
                assert_frame_equal(store.read(READING, "town"), expected)
                process.kill()
            assert process.returncode in (0, -signal.SIGKILL)
            assert_frame_equal(store.read(READING, "town"), expected)
        while store.compact_block("town", 2e9):
            pass
        store.release_space()
        assert_frame_equal(store.read(READING, "town"), expected)
    assert count_rows(path, "reading") == 0
    assert path.stat().st_size < size_before / 2
