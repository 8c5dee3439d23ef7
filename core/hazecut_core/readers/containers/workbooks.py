"""Read Excel and OpenDocument workbooks."""

from functools import partial

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.readers.containers.sheets import Sheet, iter_grid_tables
from hazecut_core.readers.containers.sources import Source
from hazecut_core.readers.limits import MAX_WORKBOOK_BYTES


def open_workbook(source: Source) -> list[Sheet]:
    """Return the non-empty sheets of `source`, with all cells as text."""
    import fastexcel

    with source.open_stream() as stream:
        data = stream.read(MAX_WORKBOOK_BYTES + 1)
    if len(data) > MAX_WORKBOOK_BYTES:
        raise HazecutError(f"{source.name} is over {MAX_WORKBOOK_BYTES:,} bytes; save it as CSV")
    try:
        workbook = fastexcel.read_excel(data)
        grids = {
            name: workbook.load_sheet(name, header_row=None, dtypes="string").to_polars()
            for name in workbook.sheet_names
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise HazecutError(f"{source.name} is not a valid workbook: {cause}") from None
    grids = {name: _round_times(grid) for name, grid in grids.items() if grid.height}
    stem = source.uncompressed_path.stem
    return [
        Sheet(source.name, stem, source.is_explicit, partial(iter_grid_tables, grid))
        if len(grids) == 1
        else Sheet(f"{source.name} (sheet {name})", name, False, partial(iter_grid_tables, grid))
        for name, grid in grids.items()
    ]


def _round_times(grid: pl.DataFrame) -> pl.DataFrame:
    """Round to seconds: auto-filled times drift, so that 05:00 is stored as 04:59:59.995."""
    return grid.with_columns(
        cells.str.to_datetime("%F %T%.f", strict=False)
        .dt.round("1s")
        .dt.strftime("%F %T")
        .fill_null(cells)
        for cells in grid
        if cells.str.contains(r":\d\d\.\d+$").any()
    )
