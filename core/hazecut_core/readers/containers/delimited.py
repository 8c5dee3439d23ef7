"""Read delimited text (CSV and TSV) in blocks."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import takewhile, zip_longest

import numpy as np
import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.readers.containers.sheets import (
    FIELD_COUNT,
    MAX_HEADER_ROW,
    SAMPLE_ROWS,
    SEPARATORS,
    Table,
    build_table,
)
from hazecut_core.readers.containers.sources import Source
from hazecut_core.readers.containers.text import open_text
from hazecut_core.readers.limits import MAX_LINE_CHARACTERS

CHUNK_CHARACTERS = 100_000
BLOCK_CHUNKS = 50


def iter_text_tables(source: Source, encoding: str | None) -> Iterator[Table]:
    """Yield a candidate table for each of the first lines of `source` and each separator in it."""
    with source.open_stream() as stream:
        text = open_text(stream, source.name, encoding)
        line_count = MAX_HEADER_ROW + SAMPLE_ROWS
        lines = list(takewhile(bool, (_read_line(text, source) for _ in range(line_count))))
    split_line = cache(_split_line)
    for index, line in enumerate(lines[:MAX_HEADER_ROW]):
        for separator in sorted(set(line) & set(SEPARATORS), key=SEPARATORS.index) or ",":
            sample = _join_multiline_rows(lines[index + 1 : index + 1 + SAMPLE_ROWS], separator)
            rows = [split_line(each, separator) for each in (*lines[: index + 1], *sample)]
            read_blocks = partial(
                _read_text_blocks, source, text.encoding, index + 1, separator, line
            )
            read_grid = partial(_read_text_grid, source, text.encoding, separator)
            yield build_table(rows, index, read_blocks, read_grid, separator, text.encoding)


def _join_multiline_rows(lines: Sequence[str], separator: str) -> list[str]:
    """Return one line per row, so that part of a quoted field is not taken for a subheader."""
    quoted_field = f'(?m)(?:^|(?<=[{separator}]))(?:"[^"]*")+(?=[{separator}]|$)'
    text = re.sub(quoted_field, lambda match: match[0].replace("\n", " "), "".join(lines))
    return list(io.StringIO(text))


def _read_line(text: io.TextIOWrapper, source: Source) -> str:
    line = text.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise HazecutError(f"{source.name} has a line of over {MAX_LINE_CHARACTERS:,} characters")
    return line


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # One oversized field, so not a header with this separator.
        return []


def _read_text_grid(source: Source, encoding: str, separator: str) -> pl.DataFrame:
    with source.open_stream() as stream:
        rows = [_split_line(line, separator) for line in open_text(stream, source.name, encoding)]
    return pl.DataFrame(
        [pl.Series(str(i), cells, pl.String) for i, cells in enumerate(zip_longest(*rows))]
    )


def _read_text_blocks(
    source: Source,
    encoding: str,
    skip_count: int,
    separator: str,
    header_line: str,
    columns: Sequence[int],
) -> Iterator[pl.DataFrame]:
    # One block at a time, since mapping or decompressing a whole file would double peak memory.
    width = len(_split_line(header_line, separator))
    names = [*map(str, range(width + 1))]
    parse = partial(
        pl.read_csv,
        separator=separator,
        schema=dict.fromkeys(names, pl.String),
        columns=[*map(str, columns), names[-1]],
        truncate_ragged_lines=True,
    )
    # Under a full first row, Polars pads every short row with nulls.
    first_row = (separator.join(names) + "\n").encode()
    with source.open_stream() as stream:
        text = open_text(stream, source.name, encoding)
        for _ in range(skip_count):
            text.readline()
        while chunks := _read_chunks(text, source):
            data = b"".join([first_row, *chunks])
            if f"{separator} " in header_line:  # A quote counts only at the start of a field.
                data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
            try:
                rows = parse(data)
            except pl.exceptions.ComputeError:  # A stray quote should affect only its own row.
                rows = parse(data := data.replace(b'"', b""))
            if b'"' in data and rows.height < data.count(b"\n") - 1:
                rows = parse(data := _remove_stray_quotes(data, separator, width))
            separator_count = np.count_nonzero(np.frombuffer(data, np.uint8) == ord(separator))
            has_surplus = rows.drop_in_place(names[-1]).count()
            if has_surplus or separator_count != width + rows.height * (width - 1):
                field_counts = _count_fields(data, separator, width).head(rows.height)
                rows = rows.with_columns(field_counts.alias(FIELD_COUNT))
            yield rows


def _count_fields(data: bytes, separator: str, width: int) -> pl.Series:
    """Count the fields in each row of `data` after the first."""
    escaped = pl.escape_regex(separator)
    unquoted = pl.Series([data.decode()]).str.replace_all(f'(?m)(^|{escaped})("[^"]*")+', "${1}x")
    lines = unquoted.str.split("\n")[0].slice(1)
    total, filled = (
        each.str.count_matches(separator, literal=True) + 1
        for each in (lines, lines.str.strip_chars_end(f"{separator} \x00\x1a"))
    )
    counts: pl.Series = total.zip_with(filled > width, total.clip(upper_bound=width))
    return counts


def _remove_stray_quotes(data: bytes, separator: str, width: int) -> bytes:
    """Remove pairs of stray quotes, which would make one field of all the rows between them.

    Unlike the quotes of a multi-line field, both are in rows of the full `width`.
    """
    lines = data.split(b"\n")
    unpaired = [index for index, line in enumerate(lines) if line.count(b'"') % 2]
    for pair in zip(unpaired[::2], unpaired[1::2], strict=False):
        if all(lines[index].count(separator.encode()) >= width - 1 for index in pair):
            for index in pair:
                lines[index] = lines[index].replace(b'"', b"")
    return b"\n".join(lines)


def _read_chunks(text: io.TextIOWrapper, source: Source) -> list[bytes]:
    """Read the next block of whole rows as UTF-8. Chunks that fit the CPU cache encode faster."""
    chunks = [text.read(CHUNK_CHARACTERS).encode()]
    while chunks[-1] and len(chunks) < BLOCK_CHUNKS:
        chunks.append(text.read(CHUNK_CHARACTERS).encode())
    quote_count = sum(chunk.count(b'"') for chunk in chunks if b'"' in chunk)
    for _ in range(100):  # A quoted field may hold line ends.
        chunks.append(_read_line(text, source).encode())
        quote_count += chunks[-1].count(b'"')
        if quote_count % 2 == 0:
            break
    return chunks if chunks[0] else []
