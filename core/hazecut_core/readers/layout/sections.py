"""Split a sheet that stacks several tables, each with its own title and header."""

import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

import polars as pl

from hazecut_core.readers.containers.sheets import Sheet, Table, iter_grid_tables
from hazecut_core.readers.layout.inference import Layout

_NOT_A_TITLE = re.compile(r"(?i)remarks?|end|#.*")


def split_sections(sheet: Sheet, table: Table, layout: Layout) -> list[Sheet]:
    """Return one sheet for each occurrence of the time column's header, or none if it has one.

    Only a table with a preamble is searched, which spares plain tables a second pass. A section's
    title names its sensor, and an untitled section continues the previous sensor.
    """
    if not (any(map(any, table.preamble)) and table.read_grid):
        return []
    time_column = layout.time_columns[0]
    time_header = table.header[time_column]
    blocks = (block.to_series().str.strip_chars() for block in table.read_blocks([time_column]))
    if not any((cells == time_header).any() for cells in blocks):
        return []
    grid = table.read_grid().select(pl.all().str.strip_chars())
    time_cells = grid.to_series(time_column)
    header_rows = (time_cells == time_header).arg_true().to_list()
    data_rows = time_cells.str.contains(r"^\d").arg_true()
    starts = [0]
    for previous, row in pairwise(header_rows):
        starts.append(max([previous, *data_rows.filter(data_rows < row).tail(1)]) + 1)

    sections, sensor = [], layout.measures[0].sensor
    for index, (start, end) in enumerate(pairwise([*starts, grid.height])):
        rows = ([cell for cell in row if cell] for row in grid[start : header_rows[index]].rows())
        titles = [row[0] for row in rows if len(row) == 1 and not _NOT_A_TITLE.fullmatch(row[0])]
        if titles and (index or not sensor):
            sensor = titles[-1]
        tables = partial(iter_grid_tables, grid[start:end], table.separator, table.encoding)
        name = f"{sheet.name} (table {index + 1})"
        sections.append(
            replace(
                sheet, name=name, stem=sensor or sheet.stem, is_explicit=False, iter_tables=tables
            )
        )
    return sections
