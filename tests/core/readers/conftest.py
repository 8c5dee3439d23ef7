"""Fixtures that read a file with given content."""

import pytest
from polars.testing import assert_frame_equal

from hazecut_core.readers import partitions
from hazecut_core.readers.containers import delimited
from hazecut_core.readers.files import read_files
from hazecut_core.readers.options import ReadOptions
from hazecut_core.readers.rows import batches


@pytest.fixture
def read_content(tmp_path, monkeypatch):
    """Write text or bytes to a file, and return its `Readings`, which spilling must not change."""

    def read_file(content, name="readings.csv", **options):
        paths = [tmp_path / name]
        paths[0].write_bytes(content.encode() if isinstance(content, str) else content)
        readings = read_files(paths, ReadOptions(**options))
        monkeypatch.setattr(partitions, "PARTITION_ROWS", len(readings.rows) // 3)
        spilled = read_files(paths, ReadOptions(**options, spill_directory=tmp_path))
        assert_frame_equal(spilled.build_sorted_table(), readings.build_sorted_table())
        assert spilled.format_report() == readings.format_report()
        return readings

    return read_file


@pytest.fixture
def read_rows(read_content):
    """As `read_content`, but return sorted tuples, with UTC times like 2024-01-13 05:00:00."""

    def read_file(content, name="readings.csv", **options):
        table = read_content(content, name, **options).build_sorted_table()
        return table.with_columns(table["time"].dt.strftime("%F %T%.f")).rows()

    return read_file


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 30)
    monkeypatch.setattr(delimited, "BLOCK_CHUNKS", 2)
    monkeypatch.setattr(batches, "BLOCK_CELLS", 0)
