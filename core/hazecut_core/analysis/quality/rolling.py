"""Per-sensor statistics that are carried from hour to hour. Arrays are hours × sensors.

Each result is bit-identical however the hours are split over calls.
"""

import numpy as np

from hazecut_core.analysis.state import Floats, Indices, Mask, StateArrays, remap_columns


class RollingStatistics:
    """`state[name]` holds the statistic `name` after the last hour; it starts at 0."""

    def __init__(self, state: StateArrays) -> None:
        self._state = state

    def remap_sensors(self, previous_columns: Indices) -> None:
        """`previous_columns` has each sensor's former column, or -1 for a new sensor."""
        for name, statistic in self._state.items():
            self._state[name] = remap_columns(statistic, previous_columns)

    def accumulate_sum(self, name: str, increments: Floats | Mask, decay: Floats | Mask) -> Floats:
        """Compute `sum × decay + increment` hour by hour."""
        return self.run_recurrence(name, increments, decay)[1:]

    def count_hours(self, name: str, counted: Mask, reset: Mask) -> Floats:
        """Count the `counted` hours since the last `reset` hour, which itself gives 0."""
        # Sums of integers are exact, so this needs no loop over hours.
        totals = self._concatenate_state(name, counted).cumsum(axis=0)[1:]
        counts: Floats = totals - np.maximum.accumulate(totals * reset)
        self._state[name] = counts[-1].copy()
        return counts

    def shift_values(self, name: str, values: Floats | Mask) -> Floats:
        """Return the `values` of the preceding row."""
        series = self._concatenate_state(name, values)
        self._state[name] = series[-1].copy()
        return series[:-1]

    def get_previous(self, name: str, values: Floats) -> Floats:
        """Return the last earlier value that is not NaN, or 0."""
        series = self._concatenate_state(name, values)
        rows = np.maximum.accumulate(np.arange(len(series))[:, None] * ~np.isnan(series))
        filled: Floats = series[rows, np.arange(series.shape[1])]
        self._state[name] = filled[-1].copy()
        return filled[:-1]

    def compute_mean(
        self, name: str, values: Floats, decay: float, prior: float = 0, prior_hours: float = 0
    ) -> Floats:
        """Compute the exponentially weighted mean of earlier `values` that are not NaN."""
        counted = ~np.isnan(values)
        increments = np.stack([np.where(counted, values, 0), counted], axis=1)
        decays = np.where(np.stack([counted] * 2, axis=1), decay, 1)
        sums = self.run_recurrence(name, increments, decays)[:-1]
        with np.errstate(invalid="ignore"):
            return (sums[:, 0] + prior * prior_hours) / (sums[:, 1] + prior_hours)

    def run_recurrence(self, name: str, increments: Floats | Mask, decay: Floats | Mask) -> Floats:
        """Like `accumulate_sum`, with the sum before the first hour as an extra first row."""
        sums = self._concatenate_state(name, increments)
        if sums.any():
            rows = list(sums)
            for previous, row, factor in zip(
                rows, rows[1:], decay.astype(np.float64), strict=False
            ):
                np.add(row, previous * factor, row)
        self._state[name] = sums[-1].copy()
        return sums

    def _concatenate_state(self, name: str, values: Floats | Mask) -> Floats:
        series = np.empty((len(values) + 1, *values.shape[1:]))
        series[0], series[1:] = self._state.get(name, 0), values
        return series
