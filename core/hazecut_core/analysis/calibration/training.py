"""Turn paired hours into dated fits, identically however the hours are split over calls.

The first hour of a UTC day trains on the days before it, and dates the result to the next day. So
no value depends on a reference value of the preceding 24 hours: a reference that is up to a day
late revises no calibrated value.
"""

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.calibration.collocation import compute_installation_times
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.calibration.statistics import CollocationStatistics
from hazecut_core.analysis.location_index import LocationIndex
from hazecut_core.model.time import DAY, HOUR

_VALUE_COLUMNS = ("raw", "formula", "growth", "reference_pm25", "peers")
PAIR_SCHEMA = {"time": int, "sensor": str, "reference": str} | dict.fromkeys(_VALUE_COLUMNS, float)


class TrainingState(msgspec.Struct):
    """Saved in checkpoints: the field names are fixed."""

    day: int = 0  # The start of the last day that had a sensor-hour.
    pending: list[tuple[int, str, str, float, float, float, float, float]] = []  # That day's pairs.
    references: dict[str, str] = {}  # By sensor.
    statistics: CollocationStatistics = msgspec.field(default_factory=CollocationStatistics)
    fits: tuple[Fit, ...] = ()  # Those of the last two dates.


class Trainer:
    def __init__(self, index: LocationIndex, state: TrainingState) -> None:
        self._state = state
        times = compute_installation_times(index)[:-1].tolist()
        self._replacements = sorted(
            {(time, each.sensor) for time, each in zip(times, index.locations, strict=True) if time}
        )

    def process_pairs(self, time: NDArray[np.int64], pairs: pl.DataFrame) -> list[Fit]:
        """Return the new fits. `time` has every sensor-hour's start in order, in Unix seconds, and
        `pairs` the collocated ones, with `PAIR_SCHEMA`."""
        state, fits = self._state, []
        pairs = pl.concat([pl.DataFrame(state.pending, PAIR_SCHEMA, orient="row"), pairs])
        pair_times, values = pairs["time"].to_numpy(), pairs.select(_VALUE_COLUMNS).to_numpy()
        sensors, references = pairs["sensor"].to_numpy(), pairs["reference"].to_numpy()
        start = 0
        for day in (pl.Series(time // DAY).rle().struct.field("value") * DAY).to_list():
            if day == state.day:
                continue
            rows = np.arange(start, start := int(pair_times.searchsorted(day)))
            replaced = set()
            for replacement_time, sensor in self._replacements:
                if state.day < replacement_time <= day:
                    replaced.add(sensor)
                    rows = rows[(sensors[rows] != sensor) | (pair_times[rows] >= replacement_time)]
            state.day = day
            if not len(rows) and not state.fits:
                continue
            names = sensors[rows].tolist()
            self._update_sensors(dict(zip(names, references[rows], strict=True)), replaced)
            if len(rows):
                indices = {sensor: index for index, sensor in enumerate(state.statistics.sensors)}
                table = np.full((len(_VALUE_COLUMNS), len(indices), 24), np.nan)
                hours = pair_times[rows] // HOUR % 24
                table[:, [indices[name] for name in names], hours] = values[rows].T
                state.statistics.add_day(*table)
            if len(rows) or replaced:
                state.statistics.refit_models()
            new_fits = state.statistics.list_fits(day + DAY, state.references)
            previous = (fit for fit in state.fits if fit.time == state.fits[-1].time)
            state.fits = (*previous, *new_fits)
            fits += new_fits
        state.pending = pairs[start:].rows()
        return fits

    def _update_sensors(self, references: dict[str, str], replaced: set[str]) -> None:
        """Add the sensors of `references`, after forgetting those in `replaced`."""
        state = self._state
        for sensor in replaced:
            state.references.pop(sensor, None)
        state.references |= references
        if replaced or len(state.references) != len(state.statistics.sensors):
            state.statistics.set_sensors(sorted(state.references), replaced)
