"""InfluxDB's retention policy and body limit, on a real server."""

import json
import time

import polars as pl
import pytest

from hazecut_core.errors import RejectedError, UnavailableError
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import DAY
from hazecut_core.storage.influx import InfluxStore
from hazecut_core.storage.queries.runs import TYPED_EPISODE
from hazecut_core.storage.tables import HELD, READING, TOWN_HOUR, UNPLACED

SEQUENCE_NUMBERS = [0, 7, 2**32 - 1]


def limit_retention(influx, url):
    database = url.rpartition("/")[2]
    statement = f"ALTER RETENTION POLICY autogen ON {database} DURATION 30d"
    assert "error" not in json.loads(influx.send_post("query", q=statement))["results"][0]


def build_rows(times, **columns):
    return pl.DataFrame({"time": times, **columns}).with_columns(to_datetime())


@pytest.mark.parametrize("table", [UNPLACED, HELD])
def test_finite_retention_keeps_readings_that_have_no_true_time(influx, table):
    with InfluxStore(url := influx.make_database_url()) as store:
        limit_retention(influx, url)
        rows = build_rows(SEQUENCE_NUMBERS, pm25=9.0, **dict.fromkeys(table.tags, "a"))
        store.write(table, "town", rows)
        assert store.read(table, "town", fields=["pm25"]).equals(
            rows.select("time", *table.tags, "pm25")
        )
        assert (store.get_first_time(table, "town", 1), store.get_last_time(table, "town", 7)) == (
            7,
            0,
        )
        store.delete_rows(table, "town", 7, 8)
        assert len(store.read(table, "town")) == 2


def test_rows_past_retention_are_refused_or_logged(influx, caplog):
    times = [time.time() - 90 * DAY, time.time()]
    with InfluxStore(url := influx.make_database_url()) as store:
        limit_retention(influx, url)
        with pytest.raises(RejectedError, match="retention policy"):
            store.write(READING, "town", build_rows(times, node="a", pm25=9.0))
        for _ in range(2):
            store.write(TOWN_HOUR, "town", build_rows(times, sensors=1))
        assert len(store.read(READING, "town")) == len(store.read(TOWN_HOUR, "town")) == 1
    assert caplog.messages == ["InfluxDB dropped town_hour rows older than its retention"]


@pytest.mark.parametrize("has_marker", [True, False])
def test_interrupted_migration_moves_version_1_unplaced_rows_once(influx, monkeypatch, has_marker):
    database = (url := influx.make_database_url()).rpartition("/")[2]
    influx.send_post("query", q=f"CREATE DATABASE {database}")
    lines = [
        f"unplaced,node=a,site={site},spool=s pm25=9 {number}"
        for site in ("town", "village")
        for number in SEQUENCE_NUMBERS
    ]
    lines += ["hazecut_schema version=1"] * has_marker
    influx.send_post("write", "\n".join(lines).encode(), db=database, precision="s")

    def raise_unavailable(*arguments, **options):
        raise UnavailableError("interrupted")

    with monkeypatch.context() as patch:
        patch.setattr(InfluxStore, "delete_rows", raise_unavailable)
        with pytest.raises(UnavailableError, match="interrupted"):
            InfluxStore(url)
    with InfluxStore(url) as store:
        for site in ("town", "village"):
            rows = store.read(UNPLACED, site).select(to_epoch_seconds(), "pm25").rows()
            assert rows == [(number, 9) for number in SEQUENCE_NUMBERS]
    reply = influx.send_post("query", q="SELECT max(version) FROM hazecut_schema", db=database)
    assert json.loads(reply)["results"][0]["series"][0]["values"][0][1] == 2


def test_episode_maps_larger_than_the_body_limit_are_stored(influx):
    maps = json.dumps([[[12.3456] * 100] * 100] * 2)
    rows = build_rows(range(0, 200 * 3600, 3600), slot="a", maps=maps)
    assert len(maps) * len(rows) > 25_000_000
    with InfluxStore(influx.make_database_url()) as store:
        store.write(TYPED_EPISODE, "town", rows)
        assert store.read(TYPED_EPISODE, "town", fields=["maps"]).equals(rows)
