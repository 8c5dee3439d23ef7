"""Estimate a site's hour-to-hour noise, which sets the default detector's thresholds.

Steps are in log units; noise and thresholds are in squared log units. The constants here and in
`contrast` were tuned jointly, on simulated and real towns.
"""

import math
from dataclasses import dataclass

import numpy as np

from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.state import Floats, Indices, StateArrays

MAX_MOMENTUM = 0.35

_TIME_CONSTANT_HOURS = 336
_INITIAL_LEVEL_NOISE, _INITIAL_PATTERN_NOISE = 0.005, 0.003
_MIN_LEVEL_THRESHOLD, _LEVEL_NOISE_FACTOR, _LEVEL_RESOLUTION_FACTOR = 0.1, 27.0, 1.5
_MIN_PATTERN_THRESHOLD, _PATTERN_NOISE_FACTOR, _PATTERN_RESOLUTION_FACTOR = 0.005, 3.3, 0.3
_PATTERN_MOMENTUM_FACTOR = 50.0
_EPSILON = 1e-4


@dataclass(frozen=True)
class NoiseStatistics:
    """Estimates from the hours before each frame. Each is a frames × 1 array."""

    level_threshold: Floats
    pattern_threshold: Floats
    # The lag-1 correlation of level steps. High momentum means gradual change: the trend then
    # counts towards a level change, and the pattern threshold is raised.
    momentum: Floats


def estimate_noise(
    arrays: StateArrays,
    level_steps: Floats,
    pattern_steps: Floats,
    sensor_counts: Indices,
    means: Floats,
) -> NoiseStatistics:
    """Update the estimates in `arrays` with each frame's steps. `means` is in µg/m³."""
    level_noise, pattern_noise, momentum = _update_running_estimates(
        arrays, level_steps, pattern_steps
    ).T
    momentum = momentum.clip(0, MAX_MOMENTUM)
    # In clean air the resolution of 1 µg/m³ is a large step on the log scale.
    resolution = np.exp(-2 * to_log(means))
    level = (
        _MIN_LEVEL_THRESHOLD
        + _LEVEL_NOISE_FACTOR * level_noise
        + _LEVEL_RESOLUTION_FACTOR * resolution
    )
    pattern = (
        _MIN_PATTERN_THRESHOLD
        + _PATTERN_NOISE_FACTOR * pattern_noise
        + _PATTERN_RESOLUTION_FACTOR * resolution
    )
    pattern *= 1 + _PATTERN_MOMENTUM_FACTOR * momentum**2
    pattern *= 1 + 20 / (sensor_counts**2 + 6)  # With fewer sensors the noise has heavier tails.
    return NoiseStatistics(level[:, None], pattern[:, None], momentum[:, None])


def _update_running_estimates(
    arrays: StateArrays, level_steps: Floats, pattern_steps: Floats
) -> Floats:
    initial = [0, _INITIAL_LEVEL_NOISE, _INITIAL_PATTERN_NOISE, 0, 0]
    hours, level, pattern, momentum, previous_step = arrays.get(
        "habits", np.array(initial)
    ).tolist()
    rows = []
    for step, pattern_step in zip(level_steps.tolist(), pattern_steps.tolist(), strict=True):
        rows.append((level, pattern, momentum))
        if math.isnan(step):
            continue
        hours += 1
        rate = 1 / min(hours + 3, _TIME_CONSTANT_HOURS)
        # The second difference ignores a linear trend; the cap limits the effect of a real change.
        level += rate * (min((step - previous_step) ** 2, 3 * level + _EPSILON) - level)
        pattern += rate * (pattern_step - pattern)
        correlation = (
            2 * step * previous_step / (step * step + previous_step * previous_step + _EPSILON)
        )
        momentum += (correlation - momentum) / min(hours + 48, _TIME_CONSTANT_HOURS)
        previous_step = step
    arrays["habits"] = np.array([hours, level, pattern, momentum, previous_step])
    return np.array(rows).reshape(-1, 3)
