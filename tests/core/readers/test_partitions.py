"""A spilled table returns what was appended, in partitions of whole hours."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hazecut_core.model.columns import TIME_DTYPE
from hazecut_core.readers import partitions
from hazecut_core.readers.merging.channels import pivot_channel_sensors
from hazecut_core.readers.partitions import PartitionedTable, SpillFile
from hazecut_core.readers.timestamps.periods import infer_periods


def build_rows(times_ms, sensors, **values):
    rows = pl.DataFrame({"time": times_ms, "sensor": sensors, **values})
    return rows.cast({"time": TIME_DTYPE, "sensor": pl.Categorical}).fill_nan(None)


@pytest.mark.parametrize("seed", range(5))
def test_partitions_are_bounded_ordered_and_complete(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 50)
    random, table, parts = np.random.default_rng(seed), PartitionedTable(SpillFile(tmp_path)), []
    for size in random.integers(0, 80, 12):
        times = 1_767_225_600_000 + random.integers(0, 600, size) * 600_000
        values = {str(random.choice(["pm25", "pm10"])): random.choice([0.1, 7, np.nan], size)}
        parts.append(build_rows(times, random.choice([*"abc"], size), **values))
        table.append_rows(parts[-1])
    actual = list(table.iter_partitions())
    assert len(actual) == table.count_partitions()
    assert max(map(len, actual)) <= 50
    hours = pl.concat(rows["time"].dt.truncate("1h").unique().sort() for rows in actual)
    assert hours.is_sorted()
    assert hours.is_unique().all()
    expected = pl.concat(parts, how="diagonal")
    assert_frame_equal(pl.concat(actual), expected, check_row_order=False)
    assert_frame_equal(infer_periods(actual), infer_periods([expected]), check_row_order=False)
    assert not list(tmp_path.iterdir())


def test_channels_pair_across_partitions(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 1)
    table = PartitionedTable(SpillFile(tmp_path))
    table.append_rows(build_rows([3_599_000, 3_601_000], ["x A", "x B"], pm25=[5.0, 6.0]))
    assert table.count_partitions() == 2
    rows = pivot_channel_sensors(table, {"x A", "x B"}).collect_rows()
    assert rows["time"].to_physical().to_list() == [3_599_000] * 2
