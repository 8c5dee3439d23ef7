"""Select the reader of a source by its file suffix."""

from functools import partial

from hazecut_core.readers.containers.delimited import iter_text_tables
from hazecut_core.readers.containers.parquet import iter_parquet_tables
from hazecut_core.readers.containers.sheets import Sheet
from hazecut_core.readers.containers.sources import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, Source
from hazecut_core.readers.containers.workbooks import open_workbook


def open_sheets(source: Source, encoding: str | None = None) -> list[Sheet]:
    """Return the sheets of `source`. `encoding` applies to text, and is detected if None."""
    stem, suffix = source.uncompressed_path.stem, source.uncompressed_path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return open_workbook(source)
    if suffix in PARQUET_SUFFIXES:
        return [Sheet(source.name, stem, source.is_explicit, partial(iter_parquet_tables, source))]
    return [
        Sheet(source.name, stem, source.is_explicit, partial(iter_text_tables, source, encoding))
    ]
