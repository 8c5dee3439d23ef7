"""Result types of calibration. Times are Unix seconds."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.state import Floats

NETWORK = "*"  # The `sensor` of the network fit.

# `learning`: too few hours. `unrelated`: the sensor and its reference do not vary together.
# `no gain`: the fit did not beat the uncalibrated value on held-out days.
Status = Literal["used", "learning", "unrelated", "no gain"]


class Fit(msgspec.Struct, frozen=True):
    """A sensor's or the network's calibration, in force from `time` until the next date.

    Saved in checkpoints and the store: the field names are fixed.
    """

    time: int  # The start of a UTC day.
    sensor: str
    reference: str  # The last one that the sensor was paired with.
    status: Status
    hours: int  # Paired hours that were trained on.
    discarded_hours: int  # Paired hours that were screened out.
    model: tuple[float, ...]  # The parameters of `predict_pm25`; empty unless `status` is `used`.


class CalibrationKind(IntEnum):
    NONE = 0
    REFERENCE = 1
    MANUAL = 2
    FORMULA = 3
    FIT = 4
    NETWORK = 5

    @property
    def label(self) -> str:
        """The text in the `calibration` column: empty for `NONE`."""
        return self.name.lower() if self else ""


_LABELS = pl.Series("calibration", [kind.label for kind in CalibrationKind])


@dataclass(frozen=True)
class Calibrated:
    """PM2.5 in µg/m³ for each input row; NaN where a correction lacks an input."""

    value: Floats
    comparable: Floats  # Before any automatic fit, so on one scale with uncalibrated sensors.
    kind: NDArray[np.uint8]  # A `CalibrationKind`.

    def unmark_missing(self) -> Self:
        """Set `kind` to `NONE` where `value` is NaN."""
        self.kind[np.isnan(self.value)] = CalibrationKind.NONE
        return self

    @property
    def labels(self) -> pl.Series:
        return _LABELS.gather(self.kind)
