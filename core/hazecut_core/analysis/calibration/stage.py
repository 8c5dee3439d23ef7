"""The pipeline's calibration stage: pair, train and calibrate a batch of hourly means."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.calibration.calibrator import FitTable, fill_humidity
from hazecut_core.analysis.calibration.collocation import CollocationIndex
from hazecut_core.analysis.calibration.corrections import correct_rows
from hazecut_core.analysis.calibration.model import compute_growth
from hazecut_core.analysis.calibration.records import Calibrated, CalibrationKind, Fit
from hazecut_core.analysis.calibration.training import PAIR_SCHEMA, Trainer, TrainingState
from hazecut_core.analysis.location_index import LocationIndex
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.state import Floats, Indices
from hazecut_core.model.columns import to_epoch_seconds


class CalibrationStage:
    def __init__(
        self, index: LocationIndex, settings: AnalysisSettings, state: TrainingState
    ) -> None:
        self._index, self._settings, self._state = index, settings, state
        self._is_reference = index.find_role("reference")
        self._is_sensor = index.find_role("")
        self._is_training = bool(self._is_reference.any() or state.fits)
        self.needs_weather = self._is_training or settings.humidity_correction != "none"
        if self._is_training:
            self._collocations, self._trainer = CollocationIndex(index), Trainer(index, state)

    def process_hours(
        self,
        means: pl.DataFrame,
        weather: pl.DataFrame | None,
        time: NDArray[np.int64],
        location_indices: Indices,
    ) -> tuple[Calibrated, Floats | None, list[Fit]]:
        """Return the calibrated `means`, each row's paired reference value or NaN, and the new
        fits. The reference values are None at a site without a reference."""
        site_humidity = None
        if self.needs_weather and weather is not None:
            site_humidity = _look_up_hours(weather.select(to_epoch_seconds(), "humidity"), time)
        humidity = fill_humidity(means, site_humidity)
        is_reference = self._is_reference[location_indices]
        corrected = correct_rows(means, time, humidity, is_reference, self._settings)
        if not self._is_training:
            return corrected.unmark_missing(), None, []

        raw, value = means["pm25"].to_numpy(), corrected.value
        rows, reference_rows = self._collocations.pair_rows(time, location_indices)
        has_formula = (corrected.kind[rows] == CalibrationKind.FORMULA) & ~np.isnan(value[rows])
        is_peer = self._is_sensor[location_indices]
        is_peer[rows] = False
        peers = pl.DataFrame({"time": time[is_peer], "raw": raw[is_peer]}).set_sorted("time")
        columns = [
            time[rows],
            means["sensor"].gather(rows),
            means["sensor"].gather(reference_rows),
            raw[rows],
            np.where(has_formula, value[rows], raw[rows]),
            compute_growth(humidity[rows]),
            value[reference_rows],
            _look_up_hours(peers.group_by("time").median().sort("time"), time[rows]),
        ]
        pairs = pl.DataFrame(dict(zip(PAIR_SCHEMA, columns, strict=True)), PAIR_SCHEMA)
        earlier_fits = self._state.fits
        fits = self._trainer.process_pairs(time, pairs)
        table = FitTable(self._index, [*earlier_fits, *fits])
        paired = np.full(len(means), np.nan)
        paired[rows] = value[reference_rows]
        return table.apply_fits(corrected, raw, humidity, time, location_indices), paired, fits


def _look_up_hours(table: pl.DataFrame, time: NDArray[np.int64]) -> Floats:
    """Return the value at each `time`, or NaN. `table` has sorted Unix seconds, then values."""
    hours, values = (column.to_numpy() for column in table)
    rows = hours.searchsorted(time)
    return np.where(np.append(hours, -1)[rows] == time, np.append(values, np.nan)[rows], np.nan)
