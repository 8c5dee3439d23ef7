"""Calibrate readings or hourly means, by the first that applies: a manual correction, the sensor's
own fit, the site's formula, or the network fit. A reference gets only a correction that names it.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.calibration.collocation import compute_installation_times
from hazecut_core.analysis.calibration.corrections import correct_rows
from hazecut_core.analysis.calibration.model import compute_growth, predict_pm25
from hazecut_core.analysis.calibration.records import NETWORK, Calibrated, CalibrationKind, Fit
from hazecut_core.analysis.location_index import NO_LOCATION, LocationIndex
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.state import Floats, Indices
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY

_NO_MODEL = -1
_ROWS_PER_CHUNK = 4096  # Keeps the temporary arrays of a prediction in the CPU cache.


class Calibrator:
    """`fits` must hold all fits of each of its dates. A row uses the last date up to its time."""

    def __init__(
        self, settings: AnalysisSettings, locations: Sequence[Location], fits: Sequence[Fit] = ()
    ) -> None:
        self._settings, self._index = settings, LocationIndex(locations)
        self._is_reference = self._index.find_role("reference")
        self._fit_table = FitTable(self._index, fits)
        self.is_identity = not (settings.has_corrections or fits or self._is_reference.any())

    def apply(self, rows: pl.DataFrame, site_humidity: Floats | float | None = None) -> Calibrated:
        """`rows` has `time`, `sensor`, `pm25`, `pm25_cf1` and `humidity`, whose nulls are replaced
        by `site_humidity` (%)."""
        time = rows.select(to_epoch_seconds()).to_series().to_numpy()
        location_indices = self._index.locate_rows(time, rows["sensor"])
        humidity = fill_humidity(rows, site_humidity)
        is_reference = self._is_reference[location_indices]
        corrected = correct_rows(rows, time, humidity, is_reference, self._settings)
        raw = rows["pm25"].to_numpy()
        return self._fit_table.apply_fits(corrected, raw, humidity, time, location_indices)


def fill_humidity(rows: pl.DataFrame, site_humidity: Floats | float | None) -> Floats:
    humidity: Floats = rows["humidity"].to_numpy()
    if site_humidity is None:
        return humidity
    return np.where(np.isnan(humidity), site_humidity, humidity)


class FitTable:
    """The model in force for each date of `fits` and each location of `index`."""

    def __init__(self, index: LocationIndex, fits: Sequence[Fit]) -> None:
        self._dates = np.array(sorted({fit.time for fit in fits}), np.int64)
        used = [fit for fit in fits if fit.status == "used"]
        self._models = np.array([fit.model for fit in used]).T.copy()
        self._is_network = np.array([*(fit.sensor == NETWORK for fit in used), False])
        if not used:
            return
        model_indices = {(fit.time, fit.sensor): number for number, fit in enumerate(used)}
        columns: dict[str, list[int]] = {}
        for column, location in enumerate(index.locations):
            columns.setdefault(location.sensor, []).append(column)
        # Row 0 is for times before the first date.
        table = np.full((len(self._dates) + 1, len(index.locations) + 1), _NO_MODEL)
        rows = {date: row for row, date in enumerate(self._dates.tolist(), 1)}
        for date, row in rows.items():
            table[row] = model_indices.get((date, NETWORK), _NO_MODEL)
        for fit in fits:
            # A sensor whose raw value beat its own fit does not get the network's.
            if fit.status in ("used", "no gain"):
                for column in columns.get(fit.sensor, ()):
                    table[rows[fit.time], column] = model_indices.get(
                        (fit.time, fit.sensor), _NO_MODEL
                    )
        table[1:][compute_installation_times(index) > self._dates[:, None] - DAY] = _NO_MODEL
        table[:, NO_LOCATION] = _NO_MODEL
        self._table = table

    def apply_fits(
        self,
        corrected: Calibrated,
        raw: Floats,
        humidity: Floats,
        time: NDArray[np.int64],
        location_indices: Indices,
    ) -> Calibrated:
        """Replace the values of `corrected` that a fit takes precedence over."""
        if not self._models.size:
            return corrected.unmark_missing()
        model_indices = self._table[self._dates.searchsorted(time, "right"), location_indices]
        is_network = self._is_network[model_indices]
        is_replaced = corrected.kind == CalibrationKind.NONE.value
        is_replaced |= (corrected.kind == CalibrationKind.FORMULA.value) & ~is_network
        rows = np.flatnonzero(is_replaced & (model_indices != _NO_MODEL))
        value, kind = corrected.value.copy(), corrected.kind.copy()
        for start in range(0, len(rows), _ROWS_PER_CHUNK):
            chunk = rows[start : start + _ROWS_PER_CHUNK]
            models = self._models.take(model_indices[chunk], axis=1)
            growth = compute_growth(humidity[chunk])
            value[chunk] = predict_pm25(models, raw[chunk], growth, time[chunk]).round(3)
        kind[rows] = np.where(is_network[rows], CalibrationKind.NETWORK, CalibrationKind.FIT)
        comparable = np.where(np.isnan(corrected.value), value, corrected.value)
        return Calibrated(value, comparable, kind).unmark_missing()
