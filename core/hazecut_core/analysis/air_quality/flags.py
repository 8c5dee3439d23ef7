"""Checks of each sensor's newest reading, against its own past and against its neighbors."""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
import polars as pl

from hazecut_core.analysis.air_quality.samples import Sample
from hazecut_core.analysis.quality.checks import MAX_VALID_PM25
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.analysis.quality.neighbors import NeighborIndex
from hazecut_core.analysis.state import Floats
from hazecut_core.model.time import HOUR

FLAG_LIFETIME_SECONDS = 4 * HOUR  # From the start of the flagged hour.

_CONSTANT_VALUE_LABELS = (Flag.ZERO.label, Flag.STUCK.label)
_DISAGREES_LABEL = Flag.DISAGREES.label
_JUMP_FACTOR, _MIN_JUMP = 3.0, 20.0
# Awaiting a slower sensor's next reading delays real smoke, so that is done only for an extreme
# jump that cannot be compared with two neighbors, as in the hourly checks.
_MAX_CONFIRMATION_SECONDS = 330
_SLOW_JUMP_FACTOR, _MIN_SLOW_JUMP = 4.0, 200.0


class LastHour(NamedTuple):
    """A sensor's newest closed hour."""

    time: int
    flag: str
    raw_pm25: float


def index_last_hours(sensor_hours: pl.DataFrame) -> dict[str, LastHour]:
    """`sensor_hours` has `time`, `sensor`, `flag` and `pm25`, and is ordered by time."""
    if sensor_hours.is_empty():
        return {}
    times = (sensor_hours.get_column("time").to_numpy().view("int64") // 1000).tolist()
    columns = (sensor_hours.get_column(name).to_list() for name in ("sensor", "flag", "pm25"))
    return {
        sensor: LastHour(time, flag or "", raw_pm25)
        for time, sensor, flag, raw_pm25 in zip(times, *columns, strict=True)
    }


def get_fault_flag(sample: Sample, last_hour: LastHour | None) -> str | None:
    """Return the last closed hour's fault flag, unless `sample` shows that the fault has ended."""
    if math.isnan(sample.pm25):
        return Flag.CANNOT_CORRECT.label
    if sample.raw_pm25 >= MAX_VALID_PM25:
        return Flag.OUT_OF_RANGE.label
    if last_hour is None or sample.time - last_hour.time > FLAG_LIFETIME_SECONDS:
        return None
    if last_hour.flag in _CONSTANT_VALUE_LABELS:
        return last_hour.flag if abs(sample.raw_pm25 - last_hour.raw_pm25) < 0.001 else None
    return last_hour.flag if last_hour.flag == _DISAGREES_LABEL else None


def get_sample_before_jump(samples: Sequence[Sample], neighbor_count: int) -> Sample | None:
    """If the newest sample is far above those just before it, return the previous one."""
    if len(samples) < 2:
        return None
    previous, newest = samples[-2:]
    gap_seconds = newest.time - previous.time
    if gap_seconds <= _MAX_CONFIRMATION_SECONDS:
        factor, difference = _JUMP_FACTOR, _MIN_JUMP
    elif neighbor_count < 2 and gap_seconds <= 2 * HOUR:
        factor, difference = _SLOW_JUMP_FACTOR, _MIN_SLOW_JUMP
    else:
        return None
    if not newest.pm25 > max(factor * previous.pm25, previous.pm25 + difference):
        return None
    # The return from one low outlier is no jump.
    baseline = median(sample.pm25 for sample in samples[-4:-1])
    return previous if newest.pm25 > max(factor * baseline, baseline + difference) else None


def find_unsupported(neighbors: NeighborIndex, values: Floats) -> Iterator[tuple[int, int]]:
    """Yield the index and neighbor count of each sensor whose value no neighbor comes near.

    `values` is NaN for a faulty sensor.
    """
    statistics = neighbors.compute_statistics(values[np.newaxis])
    is_supported = statistics.maximum[0] * _JUMP_FACTOR >= values
    indices = np.flatnonzero(~is_supported & ~np.isnan(values))
    return zip(indices.tolist(), statistics.count[0, indices].tolist(), strict=True)
