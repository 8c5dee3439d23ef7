"""Read Parquet files."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.readers.containers.sheets import (
    SAMPLE_ROWS,
    Table,
    build_typed_table,
    read_frame_blocks,
)
from hazecut_core.readers.containers.sources import Source


def iter_parquet_tables(source: Source) -> Iterator[Table]:
    """Yield the one table of `source`."""

    def read_blocks(columns: Sequence[int]) -> Iterator[pl.DataFrame]:
        with _scan_parquet(source) as frame:
            yield from read_frame_blocks(frame, columns)

    with _scan_parquet(source) as frame:
        yield build_typed_table(frame.head(SAMPLE_ROWS).collect(), read_blocks)


@contextmanager
def _scan_parquet(source: Source) -> Iterator[pl.LazyFrame]:
    with source.open_stream() as stream:
        try:
            # Polars reads only a plain file in parts.
            yield pl.scan_parquet(
                stream if isinstance(stream, io.BufferedReader) else stream.read()
            )
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise HazecutError(f"{source.name} is not valid Parquet: {cause}") from None
