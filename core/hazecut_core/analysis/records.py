"""Result types of the analysis. Times are Unix seconds."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.calibration.records import Fit

Kind = Literal["rise", "fall", "shift"]


@dataclass(frozen=True)
class Frames:
    """Hours that are not gaps, in order. Maps are hours × rows × columns, north and west first."""

    time: NDArray[np.int64]
    pm25: NDArray[np.float32]  # Rounded to 0.01 µg/m³, so that values round-trip through a store.
    level: NDArray[np.uint8]
    support: NDArray[np.uint8]  # Sensors in use near each cell; 0 marks a cell far from any.
    sensors: NDArray[np.int64]  # Sensors in use, per hour.
    score: NDArray[np.float64]  # The detector's score over its threshold, per hour. Never NaN.


@dataclass(frozen=True)
class Boundary:
    time: int  # The new episode's first hour.
    detected_at: int  # The end of the last hour that the detector had processed.
    kind: Kind
    score: float
    before: float  # The mean PM2.5 of the preceding episode, in µg/m³.
    after: float  # The mean PM2.5 from `time` to `detected_at`.


@dataclass(frozen=True)
class Episode:
    start: int
    end: int
    mean_pm25: float
    peak_pm25: float  # The highest cell of any hour.


@dataclass(frozen=True)
class Analysis:
    """The result of one `Pipeline.process_hours` call.

    `sensor_hours` holds the input hourly means plus `value` (calibrated PM2.5), `calibration` (a
    `CalibrationKind` label) and `flag` (the reason for exclusion from the frame, or empty).
    """

    sensor_hours: pl.DataFrame
    frames: Frames
    boundaries: list[Boundary]
    fits: list[Fit] = field(default_factory=list)  # Those that these hours produced.
