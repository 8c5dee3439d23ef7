"""Replay past readings through the rule engine, as if each had arrived on time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.air_quality.samples import (
    MIN_SAMPLE_COUNT,
    WINDOW_SECONDS,
)
from hazecut_core.analysis.calibration.calibrator import Calibrator
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.analysis.records import Analysis, Boundary, Frames
from hazecut_core.analysis.weather import compute_hourly_weather
from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.locations import Location
from hazecut_core.model.results import EpisodeType
from hazecut_core.model.time import HOUR
from hazecut_core.model.wire import MAX_INTERVAL_SECONDS
from hazecut_stream.alerts.alert import RuleResult
from hazecut_stream.alerts.engine import RuleEngine
from hazecut_stream.alerts.recent_hours import SensorHour, get_row_times, group_sensor_hours
from hazecut_stream.alerts.rules.local_smoke import MIN_MEDIAN_RATIO
from hazecut_stream.alerts.rules.rises import MIN_RISE_FACTOR

_NODE_CHECK_SECONDS = 600  # Live, nodes are checked every minute.
_LOCAL_BATCH_SECONDS = 300  # The replay step where only lasting smoke is possible.
_MEDIAN_TOLERANCE = 0.8  # The rule's median is of the newest readings; this one is of 10 minutes.
_CORRECTION_INPUTS = ("pm25", "pm25_cf1", "humidity")


class Preview:
    def __init__(
        self,
        site: Site,
        recipients: Sequence[Recipient],
        locations: Sequence[Location],
        types: Sequence[EpisodeType] = (),
        public_url: str | None = None,
    ) -> None:
        self.hour_count = 0
        self.is_hourly = True  # No sensor has two readings in one hour, so none can warn early.
        self._site, self._locations, self._types = site, locations, types
        self._pipeline = Pipeline(site.area, locations, site.analysis)
        self._engine = RuleEngine(site, recipients, now=0, public_url=public_url)
        thresholds = [recipient.unhealthy or site.alerts.unhealthy for recipient in recipients]
        self._min_unhealthy = min([site.alerts.unhealthy, *thresholds])
        self._last_reading_times: dict[str, float] = {}
        self._intervals: dict[str, float] = {}
        self._next_hour: int | None = None
        self._replayed_until = 0
        self._previous_rows: Sequence[SensorHour] = ()

    def run(self, chunks: Iterable[pl.DataFrame]) -> Iterator[RuleResult]:
        """`chunks` hold `time`, `sensor` and quantities, in order of time, with no hour split."""
        overlap: list[pl.DataFrame] = []
        for chunk in chunks:
            means = compute_hourly_means(chunk.lazy())
            if means.is_empty():
                continue
            self.is_hourly &= bool((means["count"] == 1).all())
            rows = pl.concat([*overlap, _select_readings(chunk)])
            earlier_fits, weather = self._pipeline.fits, compute_hourly_weather(chunk.lazy())
            chunk_analysis = self._pipeline.process_hours(means, weather=weather)
            fits = (*earlier_fits, *chunk_analysis.fits)
            self._engine.set_fits(fits)
            calibrator = Calibrator(self._site.analysis, self._locations, fits)
            readings = _ReadingIndex(rows, calibrator, 2 * self._min_unhealthy)
            for hour, analysis in self._split_by_hour(chunk_analysis):
                yield from self._replay_hour(hour, analysis, readings)
                yield self._engine.process_hours(
                    self._locations, analysis, self._types, hour + HOUR
                )
                self.hour_count += 1
            is_recent = to_epoch_seconds() >= hour + HOUR - WINDOW_SECONDS
            is_last = pl.int_range(pl.len(), 0, -1).over("node") <= MIN_SAMPLE_COUNT
            overlap = [rows.filter(is_recent | is_last)]

    def _split_by_hour(self, analysis: Analysis) -> Iterator[tuple[int, Analysis]]:
        times = get_row_times(analysis.sensor_hours)
        edges = np.arange(self._next_hour or times[0], times[-1] + 2 * HOUR, HOUR)
        self._next_hour = int(edges[-1])
        boundaries: dict[int, list[Boundary]] = {}
        for boundary in analysis.boundaries:
            boundaries.setdefault(boundary.detected_at - HOUR, []).append(boundary)
        row_spans = pairwise(times.searchsorted(edges).tolist())
        frame_spans = pairwise(analysis.frames.time.searchsorted(edges).tolist())
        for hour, rows, span in zip(edges[:-1].tolist(), row_spans, frame_spans, strict=True):
            frames = Frames(*(array[slice(*span)] for array in vars(analysis.frames).values()))
            sensor_hours = analysis.sensor_hours.slice(rows[0], rows[1] - rows[0])
            yield hour, Analysis(sensor_hours, frames, boundaries.get(hour, []))

    def _replay_hour(
        self, hour: int, analysis: Analysis, readings: "_ReadingIndex"
    ) -> Iterator[RuleResult]:
        batch_seconds = (
            None if self.is_hourly else self._choose_batch_size(hour, analysis, readings)
        )
        check_seconds = HOUR if self.is_hourly else _NODE_CHECK_SECONDS
        for start, end in pairwise(range(hour, hour + HOUR + 1, check_seconds)):
            if batch_seconds and end % max(batch_seconds, check_seconds) == 0:
                window_end = end if batch_seconds == HOUR else hour
                first = max(self._replayed_until, window_end - WINDOW_SECONDS)
                edges = [first, *range(start + batch_seconds, end, batch_seconds), end]
                for rows in map(readings.get_rows, edges, edges[1:]):
                    if not rows.is_empty():
                        arrival = int(get_row_times(rows)[-1]) // 60 * 60 + 60
                        yield self._engine.process_readings(
                            self._locations, rows, max(arrival, start)
                        )
                self._replayed_until = end
            readings.update_nodes(self._last_reading_times, self._intervals, start, end)
            yield self._engine.process_node_check(self._last_reading_times, self._intervals, end)

    def _choose_batch_size(
        self, hour: int, analysis: Analysis, readings: "_ReadingIndex"
    ) -> int | None:
        """Return the seconds of readings to replay at a time, or None if no rule needs them."""
        settings, start, end = self._site.alerts, hour - WINDOW_SECONDS, hour + HOUR
        thresholds = self._engine.get_next_thresholds()
        previous_rows = self._previous_rows
        self._previous_rows = rows = group_sensor_hours(analysis.sensor_hours).get(hour, [])
        rising_count = max(readings.count_rising_sensors(each, start, end) for each in thresholds)
        if rising_count >= settings.early_sensors:
            return 60
        faulty = {row.sensor for row in previous_rows if row.flag == Flag.DISAGREES.label}
        previous_values = {row.sensor: row.pm25 for row in previous_rows}
        doubled = readings.find_doubled_sensors(min(thresholds), previous_values, start, end)
        if (readings.find_local_candidates(start, end) | doubled) - faulty:
            return _LOCAL_BATCH_SECONDS
        # An all-clear or a withdrawal checks the newest readings, also after quiet hours.
        return HOUR if self._engine.could_raise_all_clear(rows, end) else None


def _select_readings(chunk: pl.DataFrame) -> pl.DataFrame:
    inputs = (
        (pl.col(name) if name in chunk else pl.lit(None)).cast(pl.Float64).alias(name)
        for name in _CORRECTION_INPUTS
    )
    return chunk.select("time", pl.col("sensor").cast(pl.String).alias("node"), *inputs)


class _ReadingIndex:
    """Readings in order of time, with arrays for fast queries by period."""

    def __init__(self, rows: pl.DataFrame, calibrator: Calibrator, local_threshold: float) -> None:
        self._rows, self._row_times = rows, get_row_times(rows)
        if calibrator.is_identity:
            rows = rows.drop_nulls("pm25")
            values = rows["pm25"].to_numpy()
        else:
            humidity = pl.col("humidity").forward_fill()
            rows = rows.with_columns(humidity.over("node").fill_null(humidity)).drop_nulls("pm25")
            values = calibrator.apply(rows.rename({"node": "sensor"})).value
        gaps = to_epoch_seconds().diff()
        # The estimate of `estimate_interval`, for every reading at once.
        interval = gaps.rolling_quantile(0.5, "lower", MIN_SAMPLE_COUNT - 1, min_samples=1)
        median = pl.col("value").quantile(0.5, "lower").over(to_epoch_seconds() // 600)
        threshold = (_MEDIAN_TOLERANCE * MIN_MEDIAN_RATIO * median).clip(local_threshold)
        rows = rows.with_columns(value=pl.Series(values, nan_to_null=True)).with_columns(
            interval=interval.over("node").fill_null(HOUR).clip(upper_bound=MAX_INTERVAL_SECONDS),
            previous=pl.col("value").shift().over("node").fill_null(0),
            is_candidate=(pl.col("value") >= threshold).fill_null(value=False),
        )
        self._times, self._values, self._nodes = get_row_times(rows), values, rows["node"]
        self._intervals, self._previous = rows["interval"].to_numpy(), rows["previous"].to_numpy()
        candidates = rows.filter("is_candidate")
        self._candidate_times = get_row_times(candidates)
        self._candidate_nodes = candidates["node"].to_list()

    def get_rows(self, start: int, end: int) -> pl.DataFrame:
        first, stop = self._row_times.searchsorted((start, end)).tolist()
        return self._rows.slice(first, stop - first)

    def update_nodes(
        self, times: dict[str, float], intervals: dict[str, float], start: int, end: int
    ) -> None:
        """Update each node's last reading time and interval with the readings of a period."""
        first, stop = self._times.searchsorted((start, end)).tolist()
        nodes = self._nodes.slice(first, stop - first).to_list()
        times.update(zip(nodes, self._times[first:stop].tolist(), strict=True))
        intervals.update(zip(nodes, self._intervals[first:stop].tolist(), strict=True))

    def count_rising_sensors(self, threshold: float, start: int, end: int) -> int:
        """Count the sensors whose corrected value crosses `threshold` upwards in a period."""
        first, stop = self._times.searchsorted((start, end)).tolist()
        crosses = (self._values[first:stop] >= threshold) & (self._previous[first:stop] < threshold)
        return (
            self._nodes.gather(first + np.flatnonzero(crosses)).n_unique() if crosses.any() else 0
        )

    def find_doubled_sensors(
        self, threshold: float, previous_values: Mapping[str, float], start: int, end: int
    ) -> set[str]:
        """Return the sensors with two readings in a period that could start a lasting rise."""
        first, stop = self._times.searchsorted((start, end)).tolist()
        indices = first + np.flatnonzero(self._values[first:stop] >= threshold)
        if not len(indices):
            return set()
        readings = zip(self._nodes.gather(indices), self._values[indices].tolist(), strict=True)
        counts = Counter(
            node
            for node, pm25 in readings
            if not pm25 < MIN_RISE_FACTOR * previous_values.get(node, 0)
        )
        return {sensor for sensor, count in counts.items() if count >= 2}

    def find_local_candidates(self, start: int, end: int) -> set[str]:
        """Return the sensors with at least two readings in a period that could raise `local`."""
        first, stop = self._candidate_times.searchsorted((start, end)).tolist()
        counts = Counter(self._candidate_nodes[first:stop])
        return {sensor for sensor, count in counts.items() if count >= 2}
