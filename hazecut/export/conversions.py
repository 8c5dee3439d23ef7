"""Convert analysis results to the tables and arrays of output files."""

from collections.abc import Sequence
from typing import TypeVar, get_type_hints

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.records import Boundary
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import HOUR

Cell = TypeVar("Cell", bound=np.generic)


def build_boundary_table(boundaries: Sequence[Boundary]) -> pl.DataFrame:
    """Return one row for each of `boundaries`, with UTC datetimes."""
    schema = get_type_hints(Boundary) | {"kind": str}
    table = pl.DataFrame([vars(boundary) for boundary in boundaries], schema)
    return table.with_columns(to_datetime(), to_datetime("detected_at"))


def fill_missing_hours(
    time: NDArray[np.int64], maps: NDArray[Cell], period: tuple[int, int], fill_value: float
) -> NDArray[Cell]:
    """Reindex `maps` from `time` to every hour of `period` (Unix seconds), with `fill_value`."""
    start, end = period
    filled = np.full(((end - start) // HOUR, *maps.shape[1:]), fill_value, maps.dtype)
    filled[(time - start) // HOUR] = maps
    return filled
