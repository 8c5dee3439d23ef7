"""The Puli paper's four detectors, which compare maps of levels.

A frame's distance is the L1 distance from its features to their mean over the episode's last
`window_hours` frames. A distance over the threshold starts an episode.
"""

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.detectors.base import Clip, Detector
from hazecut_core.analysis.detectors.sobel import compute_edge_responses
from hazecut_core.analysis.levels import LEVEL_COUNT, to_levels
from hazecut_core.analysis.state import Floats, Indices, Mask
from hazecut_core.errors import HazecutError

Levels = NDArray[np.uint8]  # Hours × rows × columns.

_TIME_CONSTANT_HOURS = 168
_THRESHOLD_FACTOR = 2.0
_MAX_SAMPLE_FACTOR = 4.0  # Caps a sample, so that one large change does not mask the next.
_EMPTY_TOTALS = np.zeros(2)
_MIN_MOMENT_SCALE = 0.05
# Per feature, or for HD per cell. Keeps constant air at a level's edge from causing boundaries.
_MIN_THRESHOLDS = {"rs": 0.3, "hd": 0.5, "ed": 2.0, "sb": 0.3}


def flatten_maps(levels: Levels) -> Floats:
    return levels.reshape(len(levels), levels.shape[1] * levels.shape[2]).astype(np.float64)


def compute_histograms(levels: Levels) -> Floats:
    counts = [(levels == level + 1).sum(axis=(1, 2)) for level in range(LEVEL_COUNT)]
    return np.stack(counts, axis=1, dtype=np.float64)


def compute_edge_features(levels: Levels) -> Floats:
    if min(levels.shape[1:]) < 3:
        raise HazecutError(f"the detector ed needs at least 3 × 3 cells, not {levels.shape[1:]}")
    return flatten_maps(compute_edge_responses(levels).sum(axis=-1))


def compute_moments(levels: Levels, a: float, b: float) -> Floats:
    """Return three moments of `levels`, then the same weighted by `a·x + b^y`. The mean replaces
    the first central moment, which is always zero."""
    y, x = np.ogrid[1 : levels.shape[1] + 1, 1 : levels.shape[2] + 1]
    cells = flatten_maps(levels)
    mean = cells.mean(axis=1, keepdims=True)
    centered = cells - mean
    powers = np.stack([centered, centered**2, centered**2 * centered], axis=1)
    weighted = powers * (a * x + float(b) ** y).ravel()
    return np.concatenate([mean, powers[:, 1:].mean(axis=2), weighted.mean(axis=2)], axis=1)


class PaperDetector(Detector):
    def _scan_clip(self, clip: Clip, means: Floats, after_gap: Mask) -> tuple[Floats, Indices]:
        settings, arrays, hours = self._settings, self._state.arrays, self._state.episode_hours
        scores, ages = np.zeros(len(means)), np.zeros(len(means), np.intp)
        for row, features in enumerate(
            self._compute_features(to_levels(clip.maps, settings.levels))
        ):
            if not after_gap[row]:
                scores[row] = self._score_frame(features, arrays["window"])
                ages[row] = scores[row] > 1 and hours >= settings.min_episode_hours
            if after_gap[row] or ages[row]:
                hours, arrays["window"] = 1, features[None]
            else:
                window = np.concatenate([arrays["window"], features[None]])
                hours, arrays["window"] = hours + 1, window[-settings.window_hours :]
        return scores, ages

    def _compute_features(self, levels: Levels) -> Floats:
        match self._settings.detector:
            case "hd":
                return compute_histograms(levels)
            case "ed":
                return compute_edge_features(levels)
            case "sb":
                return compute_moments(levels, self._settings.sb_a, self._settings.sb_b)
            case _:
                return flatten_maps(levels)

    def _score_frame(self, features: Floats, window: Floats) -> float:
        settings = self._settings
        difference = np.abs(features - window.sum(axis=0) / len(window))
        if settings.detector == "sb":
            scale = self._get_running_mean("scale") + _MIN_MOMENT_SCALE
            self._update_running_mean("scale", difference)
            difference = difference / scale
        distance = float(difference.sum())
        size = float(features.sum()) if settings.detector == "hd" else len(features)
        minimum = _MIN_THRESHOLDS[settings.detector] * size
        adaptive_threshold = max(
            minimum, _THRESHOLD_FACTOR * self._get_running_mean("distance").item()
        )
        self._update_running_mean(
            "distance", np.array([min(distance, _MAX_SAMPLE_FACTOR * adaptive_threshold)])
        )
        return distance / (settings.threshold or adaptive_threshold) * settings.sensitivity

    def _get_running_mean(self, name: str) -> Floats:
        """Return the exponentially weighted mean of the samples stored under `name`."""
        totals = self._state.arrays.get(name, _EMPTY_TOTALS)
        mean: Floats = totals[:-1] / max(totals[-1], 1)
        return mean

    def _update_running_mean(self, name: str, values: Floats) -> None:
        arrays = self._state.arrays
        arrays[name] = arrays.get(name, 0) * (1 - 1 / _TIME_CONSTANT_HOURS) + np.append(values, 1)
