"""Compute an official index from hourly means."""

import math
from collections.abc import Mapping
from fractions import Fraction

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from hazecut_core.analysis.air_quality.averaging import MAX_AVERAGING_HOURS
from hazecut_core.analysis.air_quality.indices import INDICES
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import HOUR, truncate_to_hour

_MAX_CLOSING_SECONDS = 35 * 60  # The longest `grace_seconds`, and the time to store the frame.


class Aqi(msgspec.Struct, frozen=True):
    """A PM2.5 sub-index. With too few valid hours, `value` is None and `category` is "unknown"."""

    index: str
    label: str
    value: int | None = None
    category: str = "unknown"
    display: str | None = None  # `value` as the publisher prints it, such as "10+".
    pm25: float | None = None  # The index's own average, after its rounding.
    color: str | None = None
    advice: str | None = None


def compute_aqi(hourly_pm25: ArrayLike, index: str = "us") -> Aqi:
    """Compute the current PM2.5 sub-index of an official air quality index.

    `hourly_pm25` holds hourly means in µg/m³, oldest first, with NaN for a gap. A negative mean
    counts as 0. `index` is "us", "eu", "tw", "cn", "in", "uk", "kr" or "ca". For "eu", "uk" and
    "ca", the result's `value` is the band's number, from 1.
    """
    if index not in INDICES:
        raise HazecutError(f"index must be one of {', '.join(INDICES)}, got {index!r}")
    try:
        values = np.asarray(hourly_pm25, dtype=float)
    except (TypeError, ValueError) as error:
        raise HazecutError(f"hourly_pm25 must be a sequence of numbers: {error}") from None
    if values.ndim != 1 or np.isinf(values).any():
        raise HazecutError("hourly_pm25 must be one-dimensional, with finite numbers or NaN")
    # Five decimals remove binary noise, also from a float32 such as 35.5 - 0.1.
    hours = [
        None if math.isnan(value) else Fraction(f"{max(value, 0):.5f}")
        for value in values[::-1][:MAX_AVERAGING_HOURS].tolist()
    ]
    definition = INDICES[index]
    if (mean := definition.average(hours)) is None:
        return Aqi(index, definition.name)
    pm25, band, bands = definition.round_pm25(mean), definition.find_band(mean), definition.bands
    value = definition.interpolate(pm25) if definition.interpolate else bands.index(band) + 1
    display = (band is bands[-1] and definition.top_display) or str(value)
    return Aqi(
        index, definition.name, value, band.label, display, float(pm25), band.color, band.advice
    )


def compute_current_aqi(means_by_hour: Mapping[int, float], index: str, now: float) -> Aqi:
    """`means_by_hour` is keyed by each closed hour's start. An hour still closing is not a gap."""
    last_hour = truncate_to_hour(now) - HOUR
    if last_hour not in means_by_hour and now % HOUR <= _MAX_CLOSING_SECONDS:
        last_hour -= HOUR
    hours = range(last_hour - (MAX_AVERAGING_HOURS - 1) * HOUR, last_hour + 1, HOUR)
    return compute_aqi([means_by_hour.get(hour, math.nan) for hour in hours], index)
