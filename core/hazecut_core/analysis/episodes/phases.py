"""Assign an episode a phase of the pollution cycle, from concentrations alone."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.records import Episode
from hazecut_core.model.explanation import PM25_SCALE, Phase, PollutantScale
from hazecut_core.model.time import HOUR

MAX_GAP_SECONDS = 3 * HOUR  # After a longer gap, an episode has no predecessor.

_MIN_CHANGE = math.log(1.2)
_DISPERSION_CHANGE = math.log(2)  # Twice this if the air remains unhealthy.
_DISPERSION_RATE = 0.15  # Log change per hour. A fast fall is cut into several short episodes.
_MAX_CLEARING_HOURS = 48  # Clean air that lasts longer is no longer the clearing itself.


def get_previous_mean(previous: Episode | None, episode: Episode) -> float | None:
    """Return the mean of `previous`, or None if a long gap separates it from `episode`."""
    if previous is None or episode.start - previous.end > MAX_GAP_SECONDS:
        return None
    return previous.mean_pm25


def classify_phase(
    hourly_means: Sequence[float] | NDArray[np.float64],
    previous_mean: float | None,
    has_direction: bool,
    scale: PollutantScale = PM25_SCALE,
) -> Phase:
    """Return the phase of an episode. It is provisional while the episode is in progress.

    `hourly_means` has the site's mean for each hour so far, and is not empty. `previous_mean` is
    that of the preceding episode; without one, the first hour is the reference. `has_direction`
    is whether the change that began the episode traveled across the network.
    """
    mean = float(np.mean(hourly_means))
    reference = float(hourly_means[0]) if previous_mean is None else previous_mean
    change = float(to_log(mean) - to_log(reference))
    min_fall = _DISPERSION_CHANGE * (1 if mean < scale.unhealthy else 2)
    min_fall = max(_MIN_CHANGE, min(min_fall, _DISPERSION_RATE * len(hourly_means)))
    is_dispersion = reference >= scale.unhealthy and change <= -min_fall
    if mean < scale.clean and not (is_dispersion and len(hourly_means) <= _MAX_CLEARING_HOURS):
        return "clean"
    if is_dispersion:
        return "dispersion"
    if change <= -_MIN_CHANGE:
        return "diminishing"
    if change >= _MIN_CHANGE:
        return "transport" if has_direction else "accumulation"
    return "stagnation"
