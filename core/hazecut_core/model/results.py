"""Results of the nightly batch: episode types and station clusters."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

CellMap = NDArray[np.float64]

TYPE_COLUMNS = ("type", "type_hv", "type_bow", "type_cnn")
INDEX_SCHEMA = pl.Schema(
    {"features": pl.String, "k": pl.Int64, "chosen": pl.Boolean}
    | dict.fromkeys(("sc", "chi", "dbi"), pl.Float64)
)


@dataclass(frozen=True)
class EpisodeType:
    """A cluster of similar episodes. The field names are stored names, in `episode_type.record`."""

    number: int
    name: str  # From `[site.types.names]`, else generated from the data.
    description: str
    episodes: int
    hours: int
    mean_pm25: float
    gei: CellMap  # The mean of its episodes' GEIs.
    field: CellMap  # Its typical PM2.5 in each cell.
    reach: float  # The maximum distance from `field` of an episode that matches this type.
    by_hour: tuple[int, ...]  # Hour counts by local hour of the day.
    by_month: tuple[int, ...]  # Hour counts by month, January first.
    level_weight: float = (
        0.125  # Weight of level against pattern in distances; shared by all types.
    )


@dataclass(frozen=True)
class TypingResult:
    """With too little data there are no `types`, the type columns are null and `notes` say why.

    `episodes` has `start` and `end` (Unix seconds), `hours`, `mean_pm25`, `peak_pm25` and
    `TYPE_COLUMNS`. `geis` and `fields` (mean PM2.5) hold one map for each of its rows.
    `indices` has SC, CHI and DBI for each k and for the `features` default, hv, bow and cnn.
    """

    types: list[EpisodeType]
    episodes: pl.DataFrame
    geis: CellMap
    fields: CellMap
    indices: pl.DataFrame
    notes: list[str]


@dataclass(frozen=True)
class StationClusters:
    """`stations` has `station`, `mvmtc`, `cluster`, `agreement` and a level for each pollutant.

    It also has `lat` and `lon`, null where unknown. In every label, 1 is the cleanest.
    `agreement` is the share of pollutants whose level is the station's `mvmtc`.
    """

    stations: pl.DataFrame
    pollutants: list[str]
    k: int
    sse: dict[str, float]  # Of `mvmtc`, `cluster` and each pollutant's levels, over all tasks.
    left_out: dict[str, str]  # The reason for each excluded station.
