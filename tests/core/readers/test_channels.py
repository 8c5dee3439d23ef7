"""Comparison and merging of laser channels A and B."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_core.model.lasers import combine_channels, compare_channels
from hazecut_core.readers.files import read_files
from hazecut_core.readers.options import ReadOptions


def combine_pair(a_value, b_value):
    a, b = pl.lit(a_value, pl.Float64), pl.lit(b_value, pl.Float64)
    return pl.select(combine_channels(a, b, compare_channels(a, b))).item()


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (10, 12, 11),
        (0, 1, 0.5),
        (900, 1300, 1100),
        (40, 0, 40),
        (8, None, 8),
        (6, 3332, 6),
        (60, 400, 60),
        (0, 3332, None),
        (None, 3332, None),
        (6, 200, None),
        (None, None, None),
    ],
)
def test_comparison_is_symmetric(a, b, expected):
    assert combine_pair(a, b) == combine_pair(b, a) == expected


@given(st.floats(35, 5000), st.floats(35, 5000))
def test_smoke_in_both_channels_is_never_dropped(a, b):
    assert min(a, b) - 0.001 <= combine_pair(a, b) <= max(a, b) + 0.001


def test_channels_replace_an_unchecked_mean(read_content):
    readings = read_content(
        "time,sensor,pm25,pm25_a,pm25_b,pm25_cf1\n"
        "2025-01-01T00:00Z,dead,20,40,0,25\n2025-01-01T00:00Z,good,11,10,12,13\n"
        "2025-01-01T00:00Z,single,7,,,8\n2025-01-01T00:00Z,unclear,103,6,200,120\n"
    )
    expected = [("dead", 40, None), ("good", 11, 13), ("single", 7, 8)]
    assert readings.build_sorted_table().drop("time").rows() == expected
    assert list(readings.summary.dropped.values()) == [1, 1]


def test_file_of_channel_b_joins_its_sensor(tmp_path):
    for name, second, value in (("1st St", 10, 0), ("1st St B", 13, 40), ("1st Ave", 10, 5)):
        (tmp_path / f"{name} (outside) (44.1 -121.3) Primary Real Time.csv").write_text(
            f"created_at,PM2.5_ATM_ug/m3,\n2020-07-14 10:00:{second} UTC,{value}\n"
        )
    rows = read_files([tmp_path], ReadOptions()).build_sorted_table().drop("time").rows()
    assert rows == [("1st Ave", 44.1, -121.3, 5), ("1st St", 44.1, -121.3, 40)]


def test_chart_export_pairs_its_columns(read_rows):
    text = "DateTime,Average,Hill A,Hill B\n2025-01-01T00:00Z,20,40,0"
    assert read_rows(text, columns={"pm25": "*"}) == [("2025-01-01 00:00:00", "Hill", 40)]
