"""The embedded store's archive: past readings as compressed Parquet blocks.

The blocks are rows of the SQLite file, so moving readings into them is one transaction, and a
reader in any process sees one snapshot of both. A site's blocks never overlap in time. Times here
are Unix milliseconds, and ranges include both ends.
"""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from hazecut_core.model.time import DAY

SCHEMA = """
CREATE TABLE archive (
    site TEXT, first_time INTEGER, last_time INTEGER, row_count INTEGER, node_last_times TEXT,
    checksum INTEGER, parquet BLOB, PRIMARY KEY (site, last_time))
"""

# These bound the work of reading or changing one reading.
BLOCK_ROW_COUNT = 100_000
BLOCK_SPAN_MS = 16 * DAY * 1000

_KEY = ("time", "node")
_TIME_MS = pl.col("time").to_physical()


class Block(NamedTuple):
    id: int
    first_time: int
    last_time: int
    row_count: int
    checksum: int  # Of the file.


class ParquetChunk(NamedTuple):
    content: bytes
    row_count: int


class Archive:
    """The blocks of `site`. The caller holds a transaction on `connection`."""

    def __init__(self, connection: sqlite3.Connection, site: str) -> None:
        self._connection, self._site = connection, site

    def iter_blocks(
        self, first: int, last: int, node: str | None = None, *, descending: bool = False
    ) -> Iterator[Block]:
        """Yield the blocks that overlap the range and, if `node` is given, contain its readings."""
        rows = self._connection.execute(
            "SELECT rowid, first_time, last_time, row_count, checksum FROM archive "
            "WHERE site = :site AND last_time BETWEEN :first AND :last + :span "
            "AND first_time <= :last "
            "AND (:node IS NULL OR :node IN (SELECT key FROM json_each(node_last_times))) "
            f"ORDER BY last_time {'DESC' if descending else 'ASC'}",
            {"site": self._site, "first": first, "last": last, "node": node, "span": BLOCK_SPAN_MS},
        )
        return map(Block._make, rows)

    def read_parquet(self, block: Block) -> bytes:
        """Return the file of `block`: `time`, `node` and the quantities that have any value."""
        query = "SELECT parquet FROM archive WHERE rowid = ?"
        content: bytes = self._connection.execute(query, (block.id,)).fetchone()[0]
        return content

    def read_block(self, block: Block, fields: Sequence[str] | None = None) -> pl.DataFrame:
        """Decode `block`, with those of `fields` (by default all) that it has."""
        rows = pl.scan_parquet(self.read_parquet(block))
        if fields is not None:
            rows = rows.select(pl.selectors.by_name(*_KEY, *fields, require_all=False))
        return rows.collect()

    def find_time(self, first: int, last: int, node: str | None, *, descending: bool) -> int | None:
        """Return the first time in the range, or with `descending` the last."""
        for block in self.iter_blocks(first, last, node, descending=descending):
            edge = block.last_time if descending else block.first_time
            if node is None and first <= edge <= last:
                return edge
            times = self.read_block(block, ()).filter(match_rows(first, last, node))["time"]
            if len(times):
                return int(times.to_physical()[-1 if descending else 0])
        return None

    def get_last_times(self) -> dict[str, int]:
        """Return the time of each node's last archived reading."""
        query = (
            "SELECT key, max(value) FROM archive, json_each(node_last_times) "
            "WHERE site = ? GROUP BY key"
        )
        return dict(self._connection.execute(query, (self._site,)))

    def merge_rows(self, rows: pl.DataFrame) -> None:
        """Add `rows`, which are sorted and unique by key. Their values replace archived ones."""
        times = rows["time"].to_physical()
        for block in list(self.iter_blocks(times[0], times[-1])):
            row_count = rows["time"].to_physical().search_sorted(block.last_time, "right")
            if row_count:
                merged = overlay_rows([self.read_block(block), rows.head(row_count)])
                self._replace_blocks([block], merged)
                rows = rows.slice(row_count)
        self._replace_blocks([], rows)

    def delete_rows(self, first: int, last: int, node: str | None) -> None:
        for block in list(self.iter_blocks(first, last, node)):
            if node is None and first <= block.first_time and block.last_time <= last:
                self._replace_blocks([block], pl.DataFrame())
            else:
                rows = self.read_block(block).filter(~match_rows(first, last, node))
                self._replace_blocks([block], rows)

    def _replace_blocks(self, blocks: Sequence[Block], rows: pl.DataFrame) -> None:
        ids = [(block.id,) for block in blocks]
        self._connection.executemany("DELETE FROM archive WHERE rowid = ?", ids)
        for part in split_rows(rows):
            times = part["time"].to_physical()
            last_times = json.dumps(dict(part.group_by("node").agg(_TIME_MS.max()).rows()))
            content = _encode_block(part)
            metadata = (times[0], times[-1], len(part), last_times, zlib.crc32(content))
            self._connection.execute(
                "INSERT INTO archive VALUES (?, ?, ?, ?, ?, ?, ?)", (self._site, *metadata, content)
            )


def split_rows(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut `rows`, sorted by time, into parts of a block's size, with equal times in one part."""
    while len(rows):
        times = rows["time"].to_physical()
        last = min(times[0] + BLOCK_SPAN_MS, times[min(len(times), BLOCK_ROW_COUNT) - 1])
        row_count = times.search_sorted(last, "right")
        yield rows.head(row_count)
        rows = rows.slice(row_count)


def encode_parquet(rows: pl.DataFrame) -> bytes:
    """Encode `rows` without their empty columns."""
    content = io.BytesIO()
    rows.select(column for column in rows if column.count()).write_parquet(content)
    return content.getvalue()


def _encode_block(rows: pl.DataFrame) -> bytes:
    """Unlike Polars, PyArrow dictionary-encodes floats: a third smaller, and faster to read."""
    from pyarrow import parquet  # Imported lazily: most commands write no block.

    content = io.BytesIO()
    table = rows.select(column for column in rows if column.count()).to_arrow()
    parquet.write_table(table, content, compression="zstd", write_statistics=False)
    return content.getvalue()


def match_rows(first: int, last: int, node: str | None) -> pl.Expr:
    """Return whether a row is in the range and, if `node` is given, from that node."""
    is_in_range = _TIME_MS.is_between(first, last)
    return is_in_range if node is None else is_in_range & (pl.col("node") == node)


def overlay_rows(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join `parts`, each sorted and unique by key. For one key, the last non-null value wins."""
    filled_parts = [part for part in parts if len(part)] or parts[:1]
    rows = pl.concat(filled_parts, how="diagonal")
    if all(a["time"][-1] < b["time"][0] for a, b in pairwise(filled_parts)):
        return rows
    return merge_equal_keys(rows)


def merge_equal_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort `rows` by key, and reduce each key's rows to its last non-null values."""
    step, node = _TIME_MS.diff(), pl.col("node")
    if rows.select(((step > 0) | ((step == 0) & (node > node.shift()))).all()).item():
        return rows
    rows = rows.sort(_KEY, maintain_order=True)
    is_repeat = pl.all_horizontal(pl.col(_KEY) == pl.col(_KEY).shift())
    if not rows.select(is_repeat.any()).item():
        return rows
    return rows.group_by(_KEY, maintain_order=True).last(ignore_nulls=True)
