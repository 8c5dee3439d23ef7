"""The container-independent representation of a file: cells under a header.

A preamble may precede the header, and only the caller can recognize a header. So a `Sheet` yields
each of its first rows as the header of a candidate `Table`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import polars as pl
import polars.selectors as cs

SEPARATORS = ",;\t|"
MAX_HEADER_ROW = 60
SAMPLE_ROWS = 30
BLOCK_ROWS = 500_000

FIELD_COUNT = "field_count"

Cells = Sequence[str | None]
BlockReader = Callable[[Sequence[int]], Iterator[pl.DataFrame]]


@dataclass(frozen=True)
class Table:
    """`read_blocks` yields the given columns of the rows under the header, named by their index.

    A CSV block also has `FIELD_COUNT` if any row's differs from the header's. Empty fields after
    the header's last do not count.
    """

    header: tuple[str, ...]
    preamble: tuple[tuple[str, ...], ...]
    sample: tuple[tuple[str, ...], ...]  # The first rows, each as long as the header.
    read_blocks: BlockReader
    read_grid: Callable[[], pl.DataFrame] | None = None  # Every row of the sheet, as text.
    separator: str = ""
    encoding: str = ""


@dataclass(frozen=True)
class Sheet:
    name: str
    stem: str  # Names the sensor where no column does.
    is_explicit: bool  # Given by the user, rather than found in a directory or a workbook.
    iter_tables: Callable[[], Iterator[Table]]

    def find_widest_row(self) -> list[str]:
        """Return the non-empty cells of the widest of the first ten rows, for error messages."""
        rows = ([cell for cell in table.header if cell] for table in islice(self.iter_tables(), 10))
        return max(rows, key=len, default=[])


def wrap_frame(frame: pl.DataFrame, name: str) -> Sheet:
    """Return the in-memory `frame` as a sheet called `name`."""
    table = build_typed_table(frame, partial(read_frame_blocks, frame.lazy()))
    return Sheet(name, name, True, lambda: iter([table]))


def iter_grid_tables(
    grid: pl.DataFrame, separator: str = "", encoding: str = ""
) -> Iterator[Table]:
    """Yield the candidate tables of `grid`.

    With a `separator`, `grid` is split text, in which null marks a field that a row lacks.
    """
    rows = grid.head(MAX_HEADER_ROW + SAMPLE_ROWS).rows()
    for index in range(min(len(rows), MAX_HEADER_ROW)):
        body = grid.lazy().slice(index + 1)
        if separator:
            width = len(rows[index]) - rows[index].count(None)
            rows[index] = rows[index][:width]
            total = pl.sum_horizontal(pl.all().is_not_null())
            has_surplus = pl.any_horizontal(False, pl.col(grid.columns[width:]) != "")
            field_count = pl.when(has_surplus).then(total).otherwise(total.clip(0, width))
            body = body.with_columns(field_count.alias(FIELD_COUNT))
        read_blocks = partial(read_frame_blocks, body)
        yield build_table(rows, index, read_blocks, lambda: grid, separator, encoding)


def build_table(
    rows: Sequence[Cells],
    header_index: int,
    read_blocks: BlockReader,
    read_grid: Callable[[], pl.DataFrame] | None = None,
    separator: str = "",
    encoding: str = "",
) -> Table:
    """Return the table whose header is `rows[header_index]`."""
    cleaned = [
        tuple((cell or "").strip().lstrip("\ufeff") for cell in row)
        for row in rows[: header_index + 1 + SAMPLE_ROWS]
    ]
    header = cleaned[header_index]
    padding = ("",) * len(header)
    sample = tuple((row + padding)[: len(header)] for row in cleaned[header_index + 1 :])
    preamble = tuple(cleaned[:header_index])
    return Table(header, preamble, sample, read_blocks, read_grid, separator, encoding)


def build_typed_table(frame: pl.DataFrame, read_blocks: BlockReader) -> Table:
    """Return a table with the schema of `frame`. Non-scalar columns get no header."""
    unsupported = frame.select(cs.nested() | cs.object() | cs.binary() | cs.duration()).columns
    header = [None if name in unsupported else name for name in frame.columns]
    rows = frame.head(SAMPLE_ROWS).rows()
    sample = [[None if cell is None else str(cell) for cell in row] for row in rows]
    return build_table([header, *sample], 0, read_blocks)


def read_frame_blocks(frame: pl.LazyFrame, columns: Sequence[int]) -> Iterator[pl.DataFrame]:
    """Yield blocks of the `columns` of `frame`, named by their index."""
    numbered = (pl.nth(column).alias(str(column)) for column in columns)
    selected = frame.select(*numbered, cs.by_name(FIELD_COUNT, require_all=False))
    yield from selected.collect_batches(chunk_size=BLOCK_ROWS)
