"""Classify a table's columns by the cells of its first rows."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from hazecut_core.readers.containers.sheets import Table
from hazecut_core.readers.headers import (
    COUNT_SIZES,
    QUANTITY_PATTERNS,
    find_name,
    is_particle_mass,
)
from hazecut_core.readers.layout.measures import (
    Row,
    split_series_name,
)

_NUMBER_OR_TIME = re.compile(r"-?\d[\d.,]*|.*\d:\d\d.*|\W*\d+[-/.]\d+[-/.]\d.*")
_MAX_SUBHEADERS = 6


class ColumnContent(NamedTuple):
    """The classification of a table's columns, by index."""

    subheaders: tuple[Row, ...]
    text_columns: tuple[int, ...]
    parameter_columns: tuple[int, ...]  # With cells such as `PM2.5`.
    series_columns: tuple[int, ...]  # With cells such as `porch_pm25`.
    has_nanoseconds: bool


def classify_columns(table: Table) -> ColumnContent:
    """Classify the columns of `table` by its sample rows."""

    def is_subheader(row: Row) -> bool:
        return not any(map(_NUMBER_OR_TIME.fullmatch, row))

    subheaders = tuple(takewhile(is_subheader, table.sample[:_MAX_SUBHEADERS]))
    texts = {
        column: words
        for column, cells in enumerate(zip(*table.sample[len(subheaders) :], strict=True))
        if not _NUMBER_OR_TIME.fullmatch(cells[0])
        and (words := set(cells) - {""})
        and not any(map(_NUMBER_OR_TIME.fullmatch, words))
    }
    parameters, series = (
        tuple(column for column, words in texts.items() if _has_quantity_names(words, is_series))
        for is_series in (False, True)
    )
    has_nanoseconds = any(
        re.fullmatch(r"1\d{18}", cell) for row in table.sample[:1] for cell in row
    )
    return ColumnContent(subheaders, tuple(texts), parameters, series, has_nanoseconds)


def _has_quantity_names(cells: set[str], is_series: bool) -> bool:
    """One gas or count name is insufficient, since `CO`, `Co-op` or `n1` may be a sensor."""
    quantities = {_find_cell_quantity(cell, is_series) for cell in cells} - {"", *COUNT_SIZES}
    return len(quantities) > 1 or any(map(is_particle_mass, quantities))


@lru_cache(maxsize=4096)
def _find_cell_quantity(cell: str, is_series: bool) -> str:
    parameter = (split_series_name(cell, QUANTITY_PATTERNS) or ("", ""))[1] if is_series else cell
    return (find_name(parameter, QUANTITY_PATTERNS) or ("", ""))[0]
