"""Timestamp formats, time zones and daylight saving time."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-13T14:00:00", "2024-01-13 14:00", "2024/1/13 14:00", "2024-01-13T14"),
        *("13.01.2024 14:00", "1/13/2024 2:00 PM", "1/13/24 14:00", "13-Jan-24 14:00:00"),
        *('"Sat, January 13th, 2024 at 2 pm"', "2024年1月13日 下午 02:00:00", "45304.5833333"),
        *("2024011314", "20240113 1400", "20240113T060000Z", "1705125600", "1705125600000"),
        *("2024-01-13 06:00:00 UTC", "2024-01-13T11:30:00.000+0530", "2024-01-13 00:00 -06"),
        "2024-01-13T06:00:00.000000000Z",
    ],
)
def test_parses_timestamp_formats(read_rows, cell):
    text = f"time,sensor,pm25\n{cell},a,1"
    assert read_rows(text, timezone="Asia/Taipei") == [("2024-01-13 06:00:00", "a", 1)]


@pytest.mark.parametrize(
    "text",
    [
        "date,time,pm25\n13/01/2024,14:00,1",
        "year,month,day,time,pm25\n2024,1,13,14:00,1",
        "date,hour,pm25\n2024-01-13,14,1",
        "year,month,day,hour,minute,pm25\n2024,1,13,14,0,1",
        "date,timestamp,pm25\n2024-01-13,2024-01-13 14:00,1",
        "Time (UTC),pm25\n2024-01-13 06:00,1",
        "local time,utc time,pm25\n2024-01-13 14:00,2024-01-13 06:00,1",
    ],
)
def test_parses_time_column_combinations(read_rows, text):
    assert read_rows(text, "roof.csv", timezone="Asia/Taipei") == [
        ("2024-01-13 06:00:00", "roof", 1)
    ]


def test_each_row_keeps_its_own_offset(read_rows):
    text = "time,pm25\n2024-10-27T02:30:00+02:00,1\n2024-10-27T02:30:00+01:00,2"
    assert [row[0] for row in read_rows(text)] == ["2024-10-27 00:30:00", "2024-10-27 01:30:00"]


def test_date_order_is_inferred_from_a_later_block(read_rows, small_blocks):
    text = "date,pm25\n" + "".join(f"{day:02}/02/2024,{day}\n" for day in range(1, 14))
    assert [row[0][:10] for row in read_rows(text)] == [f"2024-02-{day:02}" for day in range(1, 14)]
    assert read_rows("date,pm25\n01/02/2024,1", date_order="mdy")[0][0] == "2024-01-02 00:00:00"


def build_dst_end_file(seconds, is_descending):
    """Return a file in Warsaw's local time, and its expected rows in UTC."""
    start = datetime(2024, 10, 26, 22, tzinfo=UTC)
    times = [start + timedelta(seconds=step) for step in range(0, 6 * 3600, seconds)]
    local = (time.astimezone(ZoneInfo("Europe/Warsaw")) for time in times)
    lines = [f"{time:%F %T},{value}" for value, time in enumerate(local)]
    text = "\n".join(["time,pm25", *(lines[::-1] if is_descending else lines)])
    return text, [(f"{time:%F %T}", "readings", value) for value, time in enumerate(times)]


@settings(max_examples=15)
@given(st.sampled_from([600, 3600]) | st.integers(100, 1700), st.booleans())
def test_repeated_dst_hour_is_kept_twice(read_rows, seconds, is_descending):
    text, expected = build_dst_end_file(seconds, is_descending)
    assert read_rows(text, timezone="Europe/Warsaw") == expected


def test_repeated_dst_hour_may_span_blocks(read_rows, small_blocks):
    text, expected = build_dst_end_file(900, is_descending=False)
    assert read_rows(text, timezone="Europe/Warsaw") == expected


def test_times_in_the_dst_gap_are_counted(read_content):
    readings = read_content(
        "time,pm25\n2024-03-31 01:30,1\n2024-03-31 02:30,2", timezone="Europe/Warsaw"
    )
    assert readings.summary.dropped == {"times that the clocks of Europe/Warsaw skip": 1}
