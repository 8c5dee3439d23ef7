"""The `Store` contract, run against both backends."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hazecut_core.errors import RejectedError
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.queries.chunks import iter_chunks
from hazecut_core.storage.tables import NODE_HEALTH, READING

START = 1_767_225_600


def build_rows(offsets, node="a", **fields):
    times = [START + offset for offset in offsets]
    return pl.DataFrame({"time": times, "node": node, **fields}).with_columns(to_datetime())


def get_offsets(table):
    return (table.select(to_epoch_seconds()).to_series() - START).to_list()


def test_floats_round_trip_exactly_in_time_order(store):
    values = np.random.default_rng(0).lognormal(2, 9, 300)
    written = build_rows([step / 4 for step in range(300)], ["b", "a", "c"] * 100, pm25=values)
    store.write(READING, "town", written.reverse())
    assert_frame_equal(store.read(READING, "town", fields=["pm25"]), written, check_exact=True)


def test_empty_read_has_the_full_schema(store):
    empty = store.read(NODE_HEALTH, "town")
    store.write(NODE_HEALTH, "town", build_rows([0], backlog=[3]))
    assert empty.is_empty()
    assert empty.schema == store.read(NODE_HEALTH, "town").schema


def test_duplicate_key_merges_fields(store):
    store.write(READING, "town", build_rows([0], pm25=[1.0], pm10=[2.0]))
    store.write(READING, "town", build_rows([0, 0], pm25=[3.0, None], pm1=[None, 4.0]))
    assert store.read(READING, "town").select("pm1", "pm25", "pm10").rows() == [(4, 3, 2)]


def test_non_finite_values_are_not_stored(store):
    store.write(READING, "town", build_rows(range(4), pm25=[float("nan"), float("inf"), None, 0.0]))
    assert get_offsets(store.read(READING, "town")) == [3]


def test_periods_are_half_open(store):
    store.write(READING, "town", build_rows([0, 60, 120, 400 * DAY], pm25=1))
    assert get_offsets(store.read(READING, "town", START + 60, START + 120)) == [60]
    assert store.get_first_time(READING, "town", START + 60) == START + 60
    assert store.get_last_time(READING, "town", START + 60) == START
    assert get_offsets(store.read_latest(READING, "town")) == [400 * DAY]
    assert store.get_last_time(READING, "town", START) is None
    assert store.read_latest(READING, "other").is_empty()


def test_delete_is_limited_to_site_tags_and_period(store):
    for site in ("town", "other"):
        store.write(READING, site, build_rows([0, 60, 120, 60], ["a", "a", "a", "b"], pm25=1))
    store.delete_rows(READING, "town", START + 60, START + 120, tags={"node": "a"})
    assert store.read(READING, "town")["node"].to_list() == ["a", "b", "a"]
    assert store.get_first_time(READING, "town", tags={"node": "b"}) == START + 60
    assert len(store.read(READING, "other")) == 4


@pytest.mark.parametrize("name", ["a b,c=d", "台中", 'it\'s "x"', "' OR ''='", "#x", "=1+1", "$0"])
def test_special_characters_are_escaped(store, name):
    text = name + ' \\" \\'
    store.write(NODE_HEALTH, "plain", build_rows([0], backlog=1))
    store.write(NODE_HEALTH, name, build_rows([0], name, problem=text))
    actual = store.read(NODE_HEALTH, name, tags={"node": name})
    assert actual.select("node", "problem").rows() == [(name, text)]
    store.delete_rows(NODE_HEALTH, name)
    assert store.read(NODE_HEALTH, name).is_empty()
    assert len(store.read(NODE_HEALTH, "plain")) == 1


@pytest.mark.parametrize("name", ["x\\", "", "two\nlines"])
def test_invalid_tag_values_are_rejected(store, name):
    with pytest.raises(RejectedError, match="cannot store"):
        store.write(READING, "town", build_rows([0], name, pm25=1))


def test_chunks_yield_every_row_once_across_long_gaps(store):
    times = [*range(0, 3 * DAY, 10), 900 * DAY, 900 * DAY + HOUR]
    store.write(READING, "town", build_rows(times, pm25=1))
    chunks = list(iter_chunks(store, READING, "town", fields=["pm25"]))
    assert len(chunks) > 2
    assert get_offsets(pl.concat(chunks)) == times
    assert get_offsets(pl.concat(iter_chunks(store, READING, "town", START + 5, START + 30))) == [
        10,
        20,
    ]


def test_store_is_thread_safe(store):
    def write_and_count(node):
        store.write(READING, "town", build_rows(range(200), node, pm25=1))
        return len(store.read(READING, "town", tags={"node": node}))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_count, "abcdefgh")) == [200] * 8
