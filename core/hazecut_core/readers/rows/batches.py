"""Group sheets by layout, and read each group as batches of readings."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.formatting import format_list
from hazecut_core.readers.containers.sheets import Sheet, Table
from hazecut_core.readers.headers import QUANTITY_PATTERNS, normalize_key, strip_channel
from hazecut_core.readers.layout import validation as refusals
from hazecut_core.readers.layout.inference import Layout, infer_layout
from hazecut_core.readers.layout.measures import VALUE
from hazecut_core.readers.layout.sections import split_sections
from hazecut_core.readers.limits import MAX_COLUMNS
from hazecut_core.readers.options import DateOrder, ReadOptions
from hazecut_core.readers.publishers import UNKNOWN_PUBLISHER
from hazecut_core.readers.rows.reader import Batch, RowReader
from hazecut_core.readers.rows.reshaping import join_time_cells
from hazecut_core.readers.summary import UNREAD_COLUMNS, ReadSummary
from hazecut_core.readers.timestamps.parsing import infer_date_order

BLOCK_CELLS = 400_000
THREAD_COUNT = min(pl.thread_pool_size(), 8)


class SheetTable(NamedTuple):
    sheet: Sheet
    table: Table


def group_by_layout(
    sheets: Iterable[Sheet], options: ReadOptions, summary: ReadSummary
) -> list[tuple[Layout, list[SheetTable]]]:
    """Find the tables in `sheets`, and group those that have the same layout."""
    groups: dict[tuple[Layout, str], list[SheetTable]] = {}
    for sheet in sheets:
        sections = list(_find_tables(sheet, options, summary))
        for layout, (section, table) in sections:
            # The date order is inferred for each file of an unknown publisher separately.
            first_time = table.sample[0][layout.time_columns[0]] if table.sample else ""
            is_separate = layout.publisher is UNKNOWN_PUBLISHER and not re.match(
                r"\d{4}", first_time
            )
            key = layout, sheet.name if is_separate else table.separator
            groups.setdefault(key, []).append(SheetTable(section, table))
        for layout, (_, table) in sections[:1]:
            if not re.match("$|ascii|utf", table.encoding):
                summary.add_note(f"Decoded as {table.encoding}", sheet.name)
            summary.file_counts[layout.publisher.name] += 1
    header_keys = {normalize_key(name) for layout, _ in groups for name in layout.header}
    has_parameters = any("parameter" in layout.roles for layout, _ in groups)
    for name, header in options.columns.items():
        is_elsewhere = (options.has_sensors_file and name in ("sensor", "lat", "lon")) or (
            has_parameters and name in QUANTITY_PATTERNS
        )
        if groups and normalize_key(header) not in {"", *header_keys} and not is_elsewhere:
            raise HazecutError(f"no file has the column {header!r} of --column {name}={header}")
    return [(layout, members) for (layout, _), members in groups.items()]


def read_batches(
    layout: Layout, members: Sequence[SheetTable], options: ReadOptions
) -> Iterator[Batch]:
    """Yield the readings of `members`, which all have `layout`, block by block."""

    @cache
    def get_date_order() -> DateOrder:
        blocks = _read_blocks(layout, members)
        cells = (block.select(join_time_cells(layout)).to_series() for block in blocks)
        default = layout.publisher.date_order
        return options.date_order or infer_date_order(cells, default, members[0].sheet.name)

    def find_key_columns(file: str) -> dict[str, bool]:
        table = next(table for sheet, table in members if sheet.name == file)
        return refusals.find_key_columns(layout, table)

    requested = (VALUE, *(options.quantities or ()))
    measures = tuple(each for each in layout.measures if strip_channel(each.quantity) in requested)
    if not (measures and options.quantities):  # An error can then say what the file does hold.
        measures, options = layout.measures, replace(options, quantities=None)
    selected = replace(layout, measures=measures)
    yield Batch(summary=_summarize_layout(selected))
    separator = members[0].table.separator
    reader = RowReader(selected, layout, options, separator, get_date_order, find_key_columns)
    ambiguous_rows = []
    for batch in _read_concurrently(reader, _merge_blocks(_read_blocks(selected, members))):
        ambiguous_rows += [rows for rows in batch.ambiguous_rows if rows.height]
        yield batch
    if ambiguous_rows:
        yield reader.read_repeated_hours(ambiguous_rows)


def _summarize_layout(layout: Layout) -> ReadSummary:
    summary = ReadSummary()
    prefixes = {each.sensor for each in layout.measures}
    for name in layout.unread_columns.values():
        prefix, underscore, suffix = name.partition("_")
        is_wide = underscore and (prefix in prefixes or len(prefixes) > 1)
        summary.add_note(UNREAD_COLUMNS, f"*_{suffix}" if is_wide else name)
    headers = {each.quantity: layout.header[each.column] for each in layout.measures}
    if "pm25" not in map(strip_channel, headers):
        options = [
            refusals.format_column_option(quantity.replace("_cf1", ""), header)
            for quantity, header in headers.items()
            if strip_channel(quantity) == "pm25_cf1"
        ]
        message = (
            "PM2.5 is given only as CF=1, which reads high in smoke; to use it for frames, give"
        )
        summary.add_note(message, *filter(None, [" ".join(options)]))
    return summary


def _find_tables(
    sheet: Sheet, options: ReadOptions, summary: ReadSummary
) -> Iterator[tuple[Layout, SheetTable]]:
    """Yield the sheet's table, or each of several that are stacked in it."""
    if not (match := _find_header(sheet, options, summary)):
        return
    layout, table = match
    sections = split_sections(sheet, table, layout)
    if not sections:
        yield layout, SheetTable(sheet, table)
    for section in sections:
        if match := _find_header(section, options, summary):
            yield match[0], SheetTable(section, match[1])


def _find_header(
    sheet: Sheet, options: ReadOptions, summary: ReadSummary
) -> tuple[Layout, Table] | None:
    widest: tuple[Layout, Table] | None = None  # Of the candidates that have only a time.
    for table in sheet.iter_tables():
        if (width := len(table.header)) > MAX_COLUMNS:
            raise HazecutError(f"{sheet.name} has {width:,} columns; the limit is {MAX_COLUMNS:,}")
        layout = infer_layout(table, options.columns)
        if layout.has_time and layout.measures:
            refusals.check_not_index(layout, sheet)
            refusals.check_pm25_read(layout, table, sheet.name)
            refusals.check_unambiguous(layout, sheet.name)
            refusals.check_not_interleaved(layout, table, sheet.name)
            return layout, table
        if layout.has_time and width > len(widest[0].header if widest else ()):
            widest = layout, table
    if widest:
        refusals.check_pm25_read(*widest, sheet.name)
    if not sheet.is_explicit or not (header := sheet.find_widest_row()):
        summary.add_note("Passed over, as empty or not a table of readings", sheet.name)
        return None
    if widest is None:
        raise HazecutError(
            f"{sheet.name} has no time column among {format_list(header, 8)}; "
            "give --column time=HEADER"
        )
    refusals.check_not_index(widest[0], sheet)
    raise HazecutError(refusals.describe_missing_values(*widest, sheet))


def _read_blocks(layout: Layout, members: Sequence[SheetTable]) -> Iterator[pl.DataFrame]:
    """Yield blocks with `file`, and with the fields of the file name if no column has a sensor."""
    columns = layout.columns
    is_unnamed = not layout.sensor_columns and layout.measures[0].sensor is None
    for sheet, table in members:
        labels: dict[str, str | None] = {"file": sheet.name}
        if is_unnamed:
            matches = (re.match(each, sheet.stem) for each in layout.publisher.file_name_patterns)
            fields = next((match.groupdict() for match in matches if match), {})
            labels |= {"sensor": sheet.stem} | fields
        for index, block in enumerate(table.read_blocks(columns)):
            rows = block.slice(len(layout.subheaders)) if index == 0 else block
            yield rows.with_columns(pl.lit(text).alias(name) for name, text in labels.items())


def _merge_blocks(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Concatenate small blocks, since each block has a fixed cost of some milliseconds."""
    pending: list[pl.DataFrame] = []
    cell_count = 0
    for block in blocks:
        if pending and (cell_count > BLOCK_CELLS or block.dtypes != pending[0].dtypes):
            yield pl.concat(pending)
            pending, cell_count = [], 0
        pending.append(block)
        cell_count += block.height * block.width
    if pending:
        yield pl.concat(pending)


def _read_concurrently(reader: RowReader, blocks: Iterable[pl.DataFrame]) -> Iterator[Batch]:
    """Yield batches in order, with at most `WORKER_COUNT` + 1 blocks in memory."""
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        futures: deque[Future[Batch]] = deque()
        for block in blocks:
            futures.append(pool.submit(reader.read_block, block))
            if len(futures) > THREAD_COUNT:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
