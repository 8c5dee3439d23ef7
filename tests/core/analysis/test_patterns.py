"""Time variation, daily means and means by wind."""

from collections import defaultdict
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazecut_core.analysis import patterns
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import HOUR

WARSAW = ZoneInfo("Europe/Warsaw")
START = int(datetime(2025, 10, 25, tzinfo=WARSAW).timestamp())  # The clocks change a day later.


@settings(max_examples=25)
@given(st.dictionaries(st.integers(0, 400), st.integers(0, 500), min_size=1))
def test_time_variation_groups_by_local_time(values):
    times = [START + hour * HOUR for hour in values]
    groups = defaultdict(list)
    for time, value in zip(times, values.values(), strict=True):
        local = datetime.fromtimestamp(time, WARSAW)
        for key in [("hour", local.hour), ("weekday", local.weekday()), ("month", local.month - 1)]:
            groups[key].append(value)
    series = patterns.build_site_series(times, list(values.values()))
    rows = patterns.compute_time_variation(series, WARSAW.key).drop("sensor").rows()
    assert len(rows) == len(groups)
    for cycle, index, *statistics in rows:
        group = groups[cycle, index]
        expected = [np.mean(group), *np.percentile(group, (25, 75)), len(group)]
        assert statistics == pytest.approx(expected)


def test_calendar_omits_short_days():
    values = [15] * 24 + [40] * 25 + [90] * 17
    series = patterns.build_site_series(START + HOUR * np.arange(len(values)), values)
    assert patterns.compute_calendar(series, WARSAW.key)["mean", "hours"].rows() == [
        (15, 24),
        (40, 25),
    ]


def test_sensor_series_keeps_local_values_and_drops_faults():
    rows = {
        "time": 0,
        "sensor": "a",
        "value": [1.0, 400, 0, None],
        "flag": ["", "local", "zero", ""],
    }
    series = patterns.build_sensor_series(pl.DataFrame(rows).with_columns(to_datetime()))
    assert series["value"].to_list() == [1, 400]


def test_polar_bins_wrap_at_north_and_merge_calms():
    hours = [
        *((0.2, direction, 80) for direction in (None, 90, 200)),
        *((2.0, direction, 30) for direction in (349, 360, 11)),
        *((25.0, 270, 5) for _ in range(3)),
        *((2.0, None, 999) for _ in range(3)),
        (2.0, 180, 999),
    ]
    schema = {"wind_speed": float, "wind_direction": float, "value": float}
    table = pl.DataFrame(hours, schema, orient="row").with_columns(
        time=pl.int_range(pl.len()) * HOUR
    )
    series = patterns.build_site_series(table["time"], table["value"])
    bins = patterns.compute_polar_means(series, table.with_columns(to_datetime()))
    assert bins["ring", "sector", "mean"].rows() == [(0, 0, 80), (3, 0, 30), (7, 12, 5)]
