"""The result of `analyze`, as the Python API exposes it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut.analysis.options import AnalysisOptions
from hazecut.analysis.pollutant import map_column_names
from hazecut.export.conversions import build_boundary_table, fill_missing_hours
from hazecut.export.dataset import build_dataset
from hazecut_core.analysis.calibration.notes import describe_calibration
from hazecut_core.analysis.records import Analysis, Episode
from hazecut_core.formatting import format_count, format_list
from hazecut_core.model.explanation import Explanation, PollutantScale, convert_times, join_episodes
from hazecut_core.model.locations import Area, Location
from hazecut_core.model.results import CellMap, TypingResult
from hazecut_core.model.time import HOUR

if TYPE_CHECKING:
    import pandas
    import xarray

TABLE_NAMES = (
    *("boundaries", "episodes", "sensor_hours"),
    *("events", "associations", "hot_spots", "weather"),
)


@dataclass(frozen=True, repr=False)
class Result:
    """Maps are rows × columns, north and west first. `period` is [start, end) in Unix seconds."""

    options: AnalysisOptions
    area: Area
    locations: list[Location]
    timezone: str
    period: tuple[int, int]
    analysis: Analysis
    spans: list[Episode]
    typing: TypingResult
    explanation: Explanation
    weather: pl.DataFrame  # One row for each hour that has any.
    scale: PollutantScale
    model: Path | None
    reading_notes: list[str]
    saved_summary: list[str] | None = None  # Of a loaded result.

    @property
    def pollutant(self) -> str:
        """The analyzed quantity, such as `pm25` or `no2`."""
        return self.options.quantity

    @property
    def time(self) -> NDArray[np.int64]:
        """Each hour's start, in Unix seconds."""
        return np.arange(*self.period, HOUR)

    @property
    def pm25(self) -> NDArray[np.float32]:
        """`concentration`, of a result for PM2.5."""
        if self.options.pollutant:
            raise AttributeError(f"this result is of {self.scale.label}: use `concentration`")
        return self.concentration

    @cached_property
    def concentration(self) -> NDArray[np.float32]:
        """The pollutant in µg/m³ as hours × rows × columns, with NaN in a gap."""
        return fill_missing_hours(
            self.analysis.frames.time, self.analysis.frames.pm25, self.period, np.nan
        )

    @cached_property
    def level(self) -> NDArray[np.uint8]:
        """Levels from 1 to 10 as hours × rows × columns, with 0 in a gap."""
        return fill_missing_hours(
            self.analysis.frames.time, self.analysis.frames.level, self.period, 0
        )

    @property
    def boundaries(self) -> pl.DataFrame:
        return build_boundary_table(self.analysis.boundaries)

    @property
    def episodes(self) -> pl.DataFrame:
        return self._rename_columns(
            convert_times(join_episodes(self.typing.episodes, self.explanation))
        )

    @property
    def events(self) -> pl.DataFrame:
        """Sorted by `excess`, worst first."""
        return self._rename_columns(convert_times(self.explanation.events))

    @property
    def associations(self) -> pl.DataFrame:
        return self.explanation.associations

    @property
    def hot_spots(self) -> pl.DataFrame:
        return self.explanation.hot_spots

    @property
    def geis(self) -> CellMap:
        """A map for each row of `episodes`."""
        return self.typing.geis

    @property
    def sensor_hours(self) -> pl.DataFrame:
        columns = ("time", "sensor", "pm25", "flag", "value", "count", "calibration")
        return self._rename_columns(self.analysis.sensor_hours.select(columns))

    def to_pandas(self) -> "dict[str, pandas.DataFrame]":
        """Return each of `TABLE_NAMES` as a pandas table, with times in UTC."""
        return {name: getattr(self, name).to_pandas() for name in TABLE_NAMES}

    def to_xarray(self) -> "xarray.Dataset":
        """Return the frames, the GEIs, the episodes' columns and the weather as one dataset."""
        return build_dataset(
            self.pollutant,
            self.scale.label,
            self.area,
            self.time,
            self.concentration,
            self.level,
            self.geis,
            self.episodes,
            self.weather,
        )

    def _rename_columns(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.rename(map_column_names(self.pollutant), strict=False)

    def summary(self) -> list[str]:
        """Return lines that state what was read, detected and dropped."""
        if self.saved_summary is not None:
            return list(self.saved_summary)
        flags = self.analysis.sensor_hours["flag"].value_counts().sort("count", "flag")
        unused = [f"{count:,} {flag}" for flag, count in flags.reverse().iter_rows() if flag]
        gap_count = len(self.time) - len(self.analysis.frames.time)
        boundary_count, cells = len(self.analysis.boundaries), self.area.cells
        hot_spots = self.hot_spots["sensor"].to_list()
        return [
            *self.reading_notes,
            *([self._describe_scale()] if self.options.pollutant else []),
            *([f"Sensor-hours not used: {', '.join(unused)}"] if unused else []),
            *describe_calibration(self.analysis.sensor_hours, self.analysis.fits, self.locations),
            f"{format_count(len(self.time), 'frame')} of {cells} × {cells} over "
            f"{self.area.size_km:g} km ({format_count(gap_count, 'gap')}), "
            f"{boundary_count:,} {'boundary' if boundary_count == 1 else 'boundaries'}, "
            f"{format_count(len(self.spans), 'episode')}, "
            f"{format_count(len(self.typing.types), 'type')}, "
            f"{format_count(len(self.explanation.events), 'event')}",
            *(f"The worst event: {text}" for text in self.explanation.events["description"][:1]),
            *([f"Persistent hot spots: {format_list(hot_spots)}"] if hot_spots else []),
            *self.typing.notes,
        ]

    def _describe_scale(self) -> str:
        scale = self.scale
        return (
            f"Analysed {scale.label}: clean below {scale.clean:,g} {scale.unit}, "
            f"unhealthy from {scale.unhealthy:,g}"
        )

    def __repr__(self) -> str:
        return "\n".join(self.summary())
