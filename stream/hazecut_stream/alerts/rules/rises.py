"""Detection of a sharp rise, and of a lasting high value, in one sensor's corrected readings."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from hazecut_core.analysis.air_quality.conditions import MAX_CLOCK_SKEW_SECONDS
from hazecut_core.analysis.air_quality.samples import (
    WINDOW_SECONDS,
    Sample,
    estimate_interval,
    get_sample_time,
)
from hazecut_stream.alerts.recent_readings import RecentReadings

MAX_RISE_AGE_SECONDS = 20 * 60  # An older rise is left to the hourly rule.
_MIN_DURATION_MINUTES = 4  # A shorter rise is a passing vehicle or a cigarette.
MIN_RISE_FACTOR = 2.0
MIN_LASTING_SECONDS = 14 * 60  # Two readings that are 15 minutes apart qualify, with jitter.
_MIN_HIGH_FRACTION = 0.75  # Smoke fluctuates, so some readings may be below the threshold.


class Rise(NamedTuple):
    since: int
    before: float
    after: float
    is_sustained: bool


def detect_rise(readings: RecentReadings, sensor: str, threshold: float, now: int) -> Rise | None:
    """Return the rise if the sensor recently reached `threshold` and at least doubled."""
    samples = readings.samples.get(sensor, [])
    end = bisect_right(samples, now + MAX_CLOCK_SKEW_SECONDS, key=get_sample_time)
    start = end
    while start and samples[start - 1].pm25 >= threshold:
        start -= 1
        if now - samples[start].time > MAX_RISE_AGE_SECONDS:
            return None
    if start == end:
        return None
    since, newest_time = samples[start].time, samples[end - 1].time
    window_start = bisect_left(samples, newest_time - WINDOW_SECONDS, key=get_sample_time)
    # The comparison also excludes NaN, the value of a reading that cannot be corrected.
    if earlier := [sample for sample in samples[window_start:start] if sample.pm25 >= 0]:
        last_low_minute, before = earlier[-1].time // 60, median(s.pm25 for s in earlier)
    elif (hourly_mean := readings.get_last_hour_value(sensor)) is not None:
        last_low_minute, before = since // 60 - 1, hourly_mean
    else:
        return None
    averaging_start = newest_time - _MIN_DURATION_MINUTES * 60
    after = fmean(sample.pm25 for sample in samples[start:end] if sample.time > averaging_start)
    if before >= threshold or after < MIN_RISE_FACTOR * before:
        return None
    is_sustained = newest_time // 60 - last_low_minute >= _MIN_DURATION_MINUTES
    return Rise(since // 60 * 60, before, after, is_sustained)


def detect_lasting_rise(
    readings: RecentReadings, sensor: str, threshold: float, now: int
) -> Rise | None:
    """Return the rise if sub-hourly readings have stayed at `threshold`, and at twice the last
    closed hour's value, for `MIN_LASTING_SECONDS`. Without that hour, twice `threshold` applies."""
    samples = readings.samples[sensor]
    if max(abs(now - samples[-1].time), estimate_interval(samples)) > MAX_RISE_AGE_SECONDS:
        return None
    before = readings.get_last_hour_value(sensor)
    required = max(threshold, MIN_RISE_FACTOR * (threshold if before is None else before))
    if (run := find_lasting_run(samples, required)) is None:
        return None
    since, after = run
    if before is None:
        earlier = [sample.pm25 for sample in samples if sample.time < since and sample.pm25 >= 0]
        before = min(earlier, default=after)
        if after < MIN_RISE_FACTOR * before:
            return None
    return Rise(since // 60 * 60, before, after, is_sustained=True)


def find_lasting_run(samples: Sequence[Sample], threshold: float) -> tuple[int, float] | None:
    """If the fewest newest samples that span `MIN_LASTING_SECONDS` stay at `threshold`, return
    their start and median. An outage must not account for most of that span."""
    newest = samples[-1]
    start = bisect_right(samples, newest.time - MIN_LASTING_SECONDS, key=get_sample_time) - 1
    if start < 0 or not (samples[start].pm25 >= threshold and newest.pm25 >= threshold):
        return None
    max_span = MIN_LASTING_SECONDS + max(5 * 60, 2 * estimate_interval(samples))
    values = [sample.pm25 for sample in samples[start:] if sample.pm25 >= threshold]
    is_sustained = len(values) >= _MIN_HIGH_FRACTION * (len(samples) - start)
    if is_sustained and newest.time - samples[start].time <= max_span:
        return samples[start].time, median(values)
    return None
