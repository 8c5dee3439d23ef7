"""Classify the short-term trend of a site's PM2.5 as rising, falling or steady."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from hazecut_core.analysis.air_quality.records import Trend
from hazecut_core.analysis.air_quality.samples import WINDOW_SECONDS, Sample, get_sample_time

_MIN_LAG_SECONDS = 10 * 60
_BASELINE_SAMPLE_COUNT = 3
_MIN_CHANGE = 3.0
_MIN_RELATIVE_CHANGE = 0.15


def get_baseline(samples: Sequence[Sample], interval: float) -> float | None:
    """Return the sensor's value 10 to 30 minutes, or up to two intervals, before its newest."""
    newest_time = samples[-1].time
    end = bisect_right(samples, newest_time - _MIN_LAG_SECONDS, key=get_sample_time)
    oldest_time = newest_time - max(WINDOW_SECONDS, 2 * interval)
    count = _BASELINE_SAMPLE_COUNT if interval < _MIN_LAG_SECONDS else 1
    values = [
        value
        for time, value, *_ in samples[max(end - count, 0) : end]
        if time >= oldest_time and value >= 0  # NaN fails the comparison.
    ]
    return sorted(values)[(len(values) - 1) // 2] if values else None


def compute_trend(pairs: Iterable[tuple[float | None, float]]) -> Trend | None:
    """`pairs` holds each sensor's baseline and current value. Only complete pairs are compared, so
    that a sensor that joins or leaves makes no trend."""
    complete = [(before, after) for before, after in pairs if before is not None]
    if not complete:
        return None
    before, after = (sum(values) / len(complete) for values in zip(*complete, strict=True))
    if abs(after - before) < max(_MIN_CHANGE, _MIN_RELATIVE_CHANGE * before):
        return "steady"
    return "rising" if after > before else "falling"
