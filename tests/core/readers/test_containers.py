"""Variants of one file (separators, encodings, containers) give the same readings."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import UTC, datetime

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_core.readers.containers import delimited
from hazecut_core.readers.files import read_files
from hazecut_core.readers.options import ReadOptions
from hazecut_core.readers.rows import batches
from hazecut_core.spreadsheet import write_csv

A, B = "2024-01-13T05:00:00Z", "2024-01-13T06:00:00Z"
CLEAN = f"time,sensor,pm25\n{A},Zürich,12.5\n{A},b,1234.5\n{B},Zürich,7\n"
ROWS = [
    ("2024-01-13 05:00:00", "Zürich", 12.5),
    ("2024-01-13 05:00:00", "b", 1234.5),
    ("2024-01-13 06:00:00", "Zürich", 7.0),
]

VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("12.5", '"12,5"').replace("1234.5", '"1.234,5"'),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces and quotes": CLEAN.replace(",b,", ',"b",').replace(",", ", "),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "a title": f"sep=,\nAir quality, January\nDate,2024-02-01\n\n{CLEAN}",
    "empty rows and a total": CLEAN.replace("\n", "\n,,\n  \n") + "Total,,1254\n",
    "other headers": CLEAN.replace("time,sensor,pm25", "Date/Time,Station ID , PM2.5 [µg/m³]"),
    "a row of units": CLEAN.replace("pm25\n", "pm25\n,,µg/m³\n"),
    "units in cells": CLEAN.replace(".5", ".5 µg/m³"),
    "joined files": CLEAN + CLEAN,
    "two stray quotes": CLEAN.replace("pm25", "pm25,note")
    .replace("12.5", '12.5,"wet')
    .replace(",7", ',7,dry"'),
    "a note of two lines": CLEAN.replace("pm25", "pm25,note").replace("12.5", '12.5,"wet\nday"'),
    "a multiline first field": (
        f'note,time,sensor,pm25\n"wet\nand\ncold",{A},Zürich,12.5\n,{A},b,1234.5\n,{B},Zürich,7'
    ),
    "a stray quote": CLEAN.replace("pm25", "pm25,note").replace("12.5", '12.5,5" inlet'),
    "a name typed twice": CLEAN.replace(f"{B},Zürich", f"{B},zürich "),
    "wide": f"time,Zürich_pm25,b_pm25\n{A},12.5,1234.5\n{B},7,\n",
    "wide, quantity first": f"time,PM2.5 Zürich,PM2.5 b\n{A},12.5,1234.5\n{B},7,n/a\n",
    "milligrams": f"time,sensor,pm25 (mg/m3)\n{A},Zürich,0.0125\n{A},b,1.2345\n{B},Zürich,0.007",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variant_reads_like_the_clean_file(read_rows, variant):
    assert read_rows(VARIANTS[variant]) == ROWS


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_reads_compressed_file(read_rows, suffix, library):
    assert read_rows(library.compress(CLEAN.encode("utf-16")), f"a.csv.{suffix}") == ROWS


def test_zip_members_that_are_not_tables_are_skipped(read_rows):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("2024/a.csv", CLEAN)
        archive.writestr("ReadMe.txt", "Figures are provisional.")
        archive.writestr("__MACOSX/2024/._a.csv", b"\0\5\26\7")
    assert read_rows(data.getvalue(), "a.zip") == ROWS


def test_workbook_with_a_sheet_for_each_sensor(read_rows):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    for text, sensor, value in ROWS:
        if sensor not in workbook:
            workbook.create_sheet(sensor).append(["Date", "Time", "PM2.5"])
        clock = datetime.fromisoformat(text)
        workbook[sensor].append([clock.date(), clock.time(), value])
    workbook.save(data := io.BytesIO())
    assert read_rows(data.getvalue(), "a.xlsx", timezone="UTC") == ROWS


def test_workbook_times_are_rounded_to_seconds(read_rows):
    workbook = openpyxl.Workbook()
    workbook.active.append(["UTC", "PM2.5"])
    workbook.active.append([datetime.fromisoformat("2024-01-13 04:59:59.995"), 7])
    workbook.save(data := io.BytesIO())
    assert read_rows(data.getvalue(), "roof.xlsx") == [("2024-01-13 05:00:00", "roof", 7)]


def test_wildcard_column_option_reads_one_sensor_per_column(read_rows):
    assert read_rows(f"time,Zürich,b\n{A},12.5,1234.5\n{B},7,\n", columns={"pm25": "*"}) == ROWS


def test_legacy_encoding_is_reported(read_content):
    readings = read_content(f"time,sensor,pm25\n{A},München,1".encode("cp1252"))
    assert readings.sensors == ["München"]
    assert readings.format_report()[1].startswith("Decoded as cp125")


def test_sensors_whose_names_look_like_part_of_a_quantity(read_rows):
    actual = read_rows(f"time,temperature,pm25_0,pm25_n10,n1_pm25\n{A},20,1,2,3")
    assert [row[1:] for row in actual] == [("0", 1), ("n1", 3), ("n10", 2)]


def test_plain_table_does_not_match_purpleair(read_rows):
    assert read_rows(f"timestamp,sensor,pm25_atm,temperature\n{A},a,5,20")[0][2:] == (5, 20)


def test_column_and_encoding_options(read_rows):
    text = CLEAN.replace("time,sensor,pm25", "Wann,Wo,Staub").encode("cp850")
    columns = {"time": "wann", "sensor": "Wo", "pm25": "Staub"}
    assert read_rows(text, columns=columns, encoding="cp850") == ROWS


def test_decimal_mark_is_inferred_from_another_column(read_rows):
    assert read_rows(f"time;sensor;pm25;co\n{A};a;12,5;1.250")[0][2:] == (12.5, 1250)


def test_invalid_rows_are_counted_and_valid_rows_kept(read_content):
    bad = [f"{B},c,-1", f"{B},d,9999", f"{B},e,broken", f"{B},,3", "soon,f,3", f"{B},g,3,5"]
    readings = read_content(CLEAN + "\n".join([*bad, "1970-01-01T00:00:09Z,h,3", f"{B},i,NaN"]))
    assert sorted(readings.table["pm25"]) == [7, 12.5, 1234.5]
    assert readings.summary.dropped == {
        "pm25 that is impossible or a missing-value code": 2,
        "values that are not numbers": 1,
        "rows that name no sensor": 1,
        "rows with no time that can be read": 1,
        "rows with 4 fields where the header has 3": 1,
        "rows dated outside 1971 to 2099": 1,
    }


def test_overlapping_files_are_deduplicated(tmp_path):
    (tmp_path / "long.csv").write_text(f"{CLEAN}{B},b,10\n")
    (tmp_path / "wide.csv").write_text(f"time,Zürich_pm25,b_pm25,b_pm10\n{B},7,20,30\n")
    readings = read_files([tmp_path, tmp_path / "long.csv"], ReadOptions())
    assert readings.build_sorted_table().drop("time").rows()[2:] == [
        ("Zürich", 7, None),
        ("b", 15, 30),
    ]
    assert "Differing values for one sensor and time, averaged: 1 time" in readings.format_report()


def test_multiline_field_may_span_blocks(read_rows, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 3)
    monkeypatch.setattr(delimited, "BLOCK_CHUNKS", 2)
    monkeypatch.setattr(batches, "BLOCK_CELLS", 0)
    text = CLEAN.replace("pm25", "pm25,note").replace("12.5", '12.5,"two\nlines"')
    assert read_rows(text) == ROWS


NAMES = st.text("ab=+-@'\",; é台", min_size=1, max_size=6).filter(lambda name: name == name.strip())


@given(st.dictionaries(NAMES, st.floats(0, 9000), min_size=1, max_size=4), st.integers(0, 10**9))
def test_written_csv_round_trips(tmp_path, values, milliseconds):
    time = datetime.fromtimestamp(1.7e9 + milliseconds / 1000, UTC)
    table = pl.DataFrame({"time": time, "sensor": values.keys(), "pm25": values.values()})
    write_csv(table, tmp_path / "a.csv")
    cells = pl.read_csv(tmp_path / "a.csv", infer_schema=False)["sensor"]
    assert not cells.str.contains("^[=+@-]").any()
    actual = read_files([tmp_path / "a.csv"], ReadOptions(encoding="utf-8")).build_sorted_table()
    assert actual.rows() == table.sort("sensor").rows()
