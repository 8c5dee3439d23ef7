"""Apply manual corrections and published formulas, each to the channel that it was fitted on."""

from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.calibration.records import Calibrated, CalibrationKind
from hazecut_core.analysis.settings import AnalysisSettings, LinearCorrection
from hazecut_core.analysis.state import Floats, Mask
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Location

FOG_HUMIDITY = 90.0  # In %. From here on, droplets can inflate an uncalibrated reading.


def apply_barkjohn_2021(pm25_cf1: Floats, humidity: Floats) -> Floats:
    """The US EPA's correction of PurpleAir sensors: doi:10.5194/amt-14-4617-2021."""
    return 0.524 * pm25_cf1 + _compute_humidity_offset(humidity)


def apply_epa_five_piece(pm25: Floats, humidity: Floats) -> Floats:
    """The correction of the EPA's Fire and Smoke Map. `pm25` is the atmospheric channel."""
    linear = np.interp(pm25, [30, 50], [0.524, 0.786]) * pm25 + _compute_humidity_offset(humidity)
    smoke = 2.966 + 0.69 * pm25 + 0.000884 * pm25**2
    smoke_share = np.interp(pm25, [210, 260], [0, 1])
    return np.where(smoke_share == 1, smoke, linear + smoke_share * (smoke - linear))


def check_corrections(settings: AnalysisSettings, locations: Sequence[Location]) -> None:
    """Reject a correction that matches no sensor in `locations`: a mistyped name would silently
    leave its sensor uncorrected."""
    sensors = {location.sensor for location in locations}
    patterns = {pattern for correction in settings.correction for pattern in correction.sensors}
    unmatched = {
        pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in sensors)
    }
    for name in sorted((settings.corrections.keys() | unmatched) - sensors):
        hint = "".join(
            f"; did you mean {match!r}?" for match in get_close_matches(name, sensors, 1)
        )
        raise HazecutError(f"there is a correction for {name!r}, which has no position{hint}")


def correct_rows(
    rows: pl.DataFrame,
    time: NDArray[np.int64],
    humidity: Floats,
    is_reference: Mask,
    settings: AnalysisSettings,
) -> Calibrated:
    """Apply the corrections of `settings` to `rows`, clipping at 0.

    A row that lacks an input of its correction gives NaN. A manual one overrides the formula.
    """
    values = raw = rows["pm25"].to_numpy()
    kind = np.zeros(len(rows), np.uint8)
    if settings.humidity_correction != "none":
        if settings.humidity_correction == "epa":
            values = apply_epa_five_piece(raw, humidity)
        else:
            values = apply_barkjohn_2021(rows["pm25_cf1"].to_numpy(), humidity)
        values, kind[:] = np.where(is_reference, raw, values), CalibrationKind.FORMULA
    if settings.corrections or settings.correction:
        corrections: list[LinearCorrection] = [*settings.corrections.values(), *settings.correction]
        row_indices = _select_corrections(rows["sensor"], time, is_reference, settings)
        coefficients = np.array(
            [(each.slope, each.offset, each.channel == "pm25_cf1") for each in corrections]
        )
        slope, offset, uses_cf1 = coefficients[row_indices].T
        channel = np.where(uses_cf1, rows["pm25_cf1"].to_numpy(), raw)
        values = np.where(row_indices < 0, values, slope * channel + offset)
        kind[row_indices >= 0] = CalibrationKind.MANUAL
    kind[is_reference] = CalibrationKind.REFERENCE
    values = np.maximum(values, 0).round(6)
    return Calibrated(values, values, kind)


def _select_corrections(
    sensors: pl.Series, time: NDArray[np.int64], is_reference: Mask, settings: AnalysisSettings
) -> NDArray[np.int64]:
    """Return each row's index in `corrections` followed by `correction`, or -1."""
    indices = {sensor: index for index, sensor in enumerate(settings.corrections)}
    selected = sensors.replace_strict(indices, default=-1, return_dtype=pl.Int64).to_numpy()
    names = sensors.unique().to_list() if settings.correction else []
    for index, correction in enumerate(settings.correction, len(indices)):
        matches = [
            name for name in names if any(fnmatchcase(name, each) for each in correction.sensors)
        ]
        applies = sensors.is_in(matches).to_numpy() & ~is_reference
        applies |= sensors.is_in(correction.sensors).to_numpy()
        start, end = correction.period
        selected = np.where(applies & (time >= start) & (time < end), index, selected)
    return selected


def _compute_humidity_offset(humidity: Floats) -> Floats:
    return 5.75 - 0.0862 * np.where((humidity >= 0) & (humidity <= 100), humidity, np.nan)
