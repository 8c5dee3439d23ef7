"""The default detector, which contrasts the last one to four hours with the preceding episode.

Each sensor is compared with its own history, so adding or removing one causes no change. The score
sums the squared level change and the pattern change, each divided by its error and threshold.
"""

from dataclasses import dataclass

import numpy as np

from hazecut_core.analysis.detectors.base import MAX_LAG_HOURS, Clip, Detector
from hazecut_core.analysis.detectors.noise import MAX_MOMENTUM, NoiseStatistics, estimate_noise
from hazecut_core.analysis.detectors.zones import Zones
from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.state import Floats, Indices, Mask, remap_columns

_AGES = np.arange(1, MAX_LAG_HOURS + 1)
_CHUNK_HOURS = 16  # Rows scored per batch. Rows after a cut are rescored.

_LEVEL_ERROR_FLOOR, _PATTERN_ERROR_FLOOR = 0.15, 0.28  # Error that averaging does not remove.
_LEVEL_TRANSIENT, _PATTERN_TRANSIENT = 7.0, 7.0  # Extra error in an episode's first hours.
_FORECAST_HOURS = 0.6  # The forecast horizon that is added to a new episode's age.
_MIN_SCORE_FRACTION = 0.8  # Of the best score, for an earlier cut to be preferred.
# The threshold multiplier for a cut that is based on one hour.
_ONE_HOUR_PENALTY, _PENALTY_PER_MOMENTUM = 1.6, 2.0

# Below the quorum a spike and a change are indistinguishable, so an hour with a jump is excluded.
_QUORUM, _MAX_LOG_STEP = 3, 0.4


@dataclass(frozen=True)
class _Evidence:
    """The terms that are independent of cut positions. Each has one row per frame."""

    sums: Floats  # Each sensor's running sum and count, from `MAX_LAG_HOURS` rows earlier.
    noise: NoiseStatistics
    forecast: Floats  # By age: the forecast's contribution to the level change.
    penalty: Floats  # By age: the divisor of the score.


class ContrastDetector(Detector):
    _zones: Zones | None = None

    def _scan_clip(self, clip: Clip, means: Floats, after_gap: Mask) -> tuple[Floats, Indices]:
        arrays = self._state.arrays
        zones = self._update_sensors(clip)
        evidence = self._compute_evidence(clip, zones, means, after_gap)
        scores, ages = np.zeros(len(means)), np.zeros(len(means), np.intp)

        def set_origin(row: int) -> int:
            """Start the reference episode at `row`."""
            arrays["origin"] = evidence.sums[row + MAX_LAG_HOURS - 1].copy()
            return row

        start, row = int(arrays["start"].item()), 0
        for stop in [*np.flatnonzero(after_gap).tolist(), len(means)]:
            while row < stop:
                rows = np.arange(row, min(row + _CHUNK_HOURS, stop))
                candidates = self._score_candidates(evidence, zones, rows, start)
                best = candidates.argmax(axis=1)
                scores[rows] = candidates.max(axis=1) / evidence.penalty[rows, best]
                cuts = np.flatnonzero(scores[rows] > 1)
                row += int(cuts[0]) + 1 if len(cuts) else len(rows)
                if len(cuts):
                    momentum = evidence.noise.momentum[row - 1, 0]
                    ages[row - 1] = _choose_age(candidates[cuts[0]], momentum)
                    start = set_origin(row - int(_AGES[best[cuts[0]]]))
            if stop < len(means):
                start = set_origin(stop)
        arrays["start"] = np.array([start - len(means)], np.float64)
        return scores, ages

    def _update_sensors(self, clip: Clip) -> Zones:
        """Initialize or remap the per-sensor state for the sensors of `clip`."""
        arrays, sensor_count = self._state.arrays, len(clip.coordinates)
        if not arrays:
            arrays["start"] = np.zeros(1)
            arrays["sums"] = np.zeros((MAX_LAG_HOURS, 2, sensor_count))
            arrays["origin"], arrays["last"] = np.zeros((2, sensor_count)), np.zeros(sensor_count)
        elif clip.previous_columns is not None:
            for name in ("sums", "origin", "last"):
                arrays[name] = remap_columns(arrays[name], clip.previous_columns)
            arrays["last"][clip.previous_columns < 0] = np.nan
        if self._zones is None or clip.previous_columns is not None:
            self._zones = Zones(clip.coordinates)
        return self._zones

    def _compute_evidence(
        self, clip: Clip, zones: Zones, means: Floats, after_gap: Mask
    ) -> _Evidence:
        arrays = self._state.arrays
        series = np.concatenate([arrays["last"][None], to_log(clip.values)])
        arrays["last"], logs = series[-1].copy(), series[1:]
        steps = np.where(after_gap[:, None], np.nan, logs - series[:-1])
        level_steps, pattern_steps = zones.compute_level_and_pattern(steps)
        is_counted = ~np.isnan(logs)
        sensor_counts = is_counted.sum(axis=1)
        noise = estimate_noise(arrays, level_steps, pattern_steps, sensor_counts, means)

        below_quorum = sensor_counts < _QUORUM
        is_counted[below_quorum] &= ~(np.abs(steps[below_quorum]) > _MAX_LOG_STEP)
        sums = np.concatenate(
            [arrays["sums"], np.stack([np.where(is_counted, logs, 0), is_counted], 1)]
        )
        sums[MAX_LAG_HOURS - 1 :] = sums[MAX_LAG_HOURS - 1 :].cumsum(axis=0)
        arrays["sums"] = sums[-MAX_LAG_HOURS:].copy()

        penalty = np.ones((len(means), MAX_LAG_HOURS))
        penalty[:, :1] = _ONE_HOUR_PENALTY * (1 + _PENALTY_PER_MOMENTUM * noise.momentum)
        penalty[below_quorum, 0] = np.inf
        trend = noise.momentum * np.where(np.isnan(level_steps), 0, level_steps)[:, None]
        return _Evidence(sums, noise, trend / (_AGES + _FORECAST_HOURS), penalty)

    def _score_candidates(
        self, evidence: _Evidence, zones: Zones, rows: Indices, start: int
    ) -> Floats:
        """Return rows × ages: the score of a new episode after one that began at row `start`."""
        at_cut = evidence.sums[rows[:, None] + MAX_LAG_HOURS - _AGES]
        before = at_cut - self._state.arrays["origin"]
        after = evidence.sums[rows + MAX_LAG_HOURS, None] - at_cut
        with np.errstate(invalid="ignore"):
            changes = after[:, :, 0] / after[:, :, 1] - before[:, :, 0] / before[:, :, 1]
        level, pattern = zones.compute_level_and_pattern(changes)
        level += evidence.forecast[rows]

        noise = evidence.noise
        hours = rows[:, None] + 1 - start - _AGES
        inverse_length = 1 / np.maximum(hours, 1)
        extra_error = _LEVEL_ERROR_FLOOR + _LEVEL_TRANSIENT * inverse_length**2
        extra_error *= 1 - noise.momentum[rows] / MAX_MOMENTUM
        level_error = 1 / (_AGES + _FORECAST_HOURS) + inverse_length + extra_error
        pattern_error = (
            1 / _AGES
            + _PATTERN_ERROR_FLOOR
            + inverse_length
            + _PATTERN_TRANSIENT * inverse_length**2
        )
        scores = level**2 / (level_error * noise.level_threshold[rows])
        scores += pattern / (pattern_error * noise.pattern_threshold[rows])
        is_allowed = (hours >= self._settings.min_episode_hours) & ~np.isnan(scores)
        return np.where(is_allowed, scores * self._settings.sensitivity, 0)


def _choose_age(scores: Floats, momentum: float) -> int:
    """Return the greatest age with a near-maximal score. The maximum lies midway through a
    transition, not at its onset. With high `momentum` there is no distinct onset."""
    return int(_AGES[scores >= scores.max() * min(_MIN_SCORE_FRACTION + momentum, 1)][-1])
