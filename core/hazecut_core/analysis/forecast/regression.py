"""Ridge regression for all horizons at once, updated from sums that slowly forget."""

import numpy as np

from hazecut_core.analysis.forecast.history import Floats
from hazecut_core.analysis.forecast.records import HORIZON_COUNT

_PENALTY = 15.0
_HALF_LIFE_SAMPLES = 240 * 24  # In samples, not in time, so that a gap erases nothing.


class RidgeRegression:
    def __init__(self, predictor_count: int) -> None:
        self._gram = np.zeros((HORIZON_COUNT, predictor_count, predictor_count))
        self._moments = np.zeros((HORIZON_COUNT, predictor_count, 1))

    def add_samples(self, design: Floats, targets: Floats, weights: Floats) -> None:
        """`design` is horizons × samples × predictors; the others are horizons × samples."""
        decay = 0.5 ** ((weights > 0).sum(axis=1)[:, None, None] / _HALF_LIFE_SAMPLES)
        weighted = (design * weights[:, :, None]).transpose(0, 2, 1)
        self._gram *= decay
        self._gram += weighted @ design
        self._moments = self._moments * decay + weighted @ targets[:, :, None]

    def solve_coefficients(self) -> Floats:
        """Return horizons × predictors. A predictor that was always 0 is skipped, for speed."""
        used = np.flatnonzero(self._gram[0].diagonal())
        gram = self._gram[:, used][:, :, used] + _PENALTY * np.eye(len(used))
        coefficients = np.zeros(self._gram.shape[:2])
        coefficients[:, used] = np.linalg.solve(gram, self._moments[:, used])[:, :, 0]
        return coefficients
