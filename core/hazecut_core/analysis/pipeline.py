"""Turn hourly means into frames and boundaries, for both the hub and `analyze`.

Results are bit-identical however the hours are split over calls or saved and restored.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.calibration.continuity import remove_calibration_steps
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.calibration.stage import CalibrationStage
from hazecut_core.analysis.calibration.training import TrainingState
from hazecut_core.analysis.detectors import open_detector
from hazecut_core.analysis.detectors.base import Clip
from hazecut_core.analysis.gridding.grid import Grid
from hazecut_core.analysis.levels import to_levels
from hazecut_core.analysis.location_index import NO_LOCATION, LocationIndex
from hazecut_core.analysis.quality.checks import QualityChecks
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.analysis.records import Analysis, Frames
from hazecut_core.analysis.sensor_index import (
    Block,
    SensorIndex,
    SensorIndexState,
)
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.state import (
    VERSION,
    Floats,
    Mask,
    StateArrays,
    decode_state,
    encode_state,
)
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Area, Location
from hazecut_core.model.time import format_iso

__all__ = ["VERSION", "Pipeline"]

_FLAG_LABELS = np.array([flag.label for flag in Flag], object)


class _State(msgspec.Struct):
    """Saved in checkpoints: the encoded field names are fixed."""

    last_time: int | None = None
    baseline_sensor_count: float = msgspec.field(default=0.0, name="usual_sensors")
    sensor_index: SensorIndexState = msgspec.field(default_factory=SensorIndexState, name="roster")
    checks: StateArrays = {}
    detector: bytes | None = None
    calibration: TrainingState = msgspec.field(default_factory=TrainingState)
    calibration_steps: StateArrays = {}


class Pipeline:
    """Analyzes sensors at `locations` in `area`. `state` is the output of an earlier `save`."""

    _grid: Grid

    def __init__(
        self,
        area: Area,
        locations: Sequence[Location],
        settings: AnalysisSettings,
        state: bytes | None = None,
    ) -> None:
        self._area, self._settings = area, settings
        self._state = _State() if state is None else decode_state(state, _State)
        self._locations = index = LocationIndex(locations)
        self._is_weather = index.find_role("weather")
        self._sensor_index = SensorIndex(area, index, self._state.sensor_index)
        self._calibration = CalibrationStage(index, settings, self._state.calibration)
        self._checks = QualityChecks(self._state.checks)
        self._detector = open_detector(settings, self._state.detector)

    @property
    def fits(self) -> tuple[Fit, ...]:
        """The fits for the last processed day and the next."""
        return self._state.calibration.fits

    @property
    def needs_weather(self) -> bool:
        return self._calibration.needs_weather

    def process_hours(
        self,
        means: pl.DataFrame,
        on_clip: Callable[[Clip], None] | None = None,
        weather: pl.DataFrame | None = None,
    ) -> Analysis:
        """Analyze complete hours from `compute_hourly_means`, all later than the last call's.

        `on_clip` receives each detector input, for replay through other detectors. `weather`, from
        `compute_hourly_weather`, has the humidity for sensors that measure none.
        """
        time = means["time"].to_numpy().astype("datetime64[s]").astype(np.int64)
        self._check_order(time)
        location_indices = self._locations.locate_rows(time, means["sensor"])
        if self._is_weather.any():
            is_kept = ~self._is_weather[location_indices]
            means, time = means.filter(is_kept), time[is_kept]
            location_indices = location_indices[is_kept]
        calibrated, paired, fits = self._calibration.process_hours(
            means, weather, time, location_indices
        )
        raw, value = means["pm25"].to_numpy(), calibrated.value
        flags = np.zeros(len(means), np.uint8)
        flags[np.isnan(value)] = Flag.CANNOT_CORRECT
        flags[self._sensor_index.is_outside[location_indices]] = Flag.OUTSIDE_AREA
        flags[location_indices == NO_LOCATION] = Flag.NO_POSITION

        rows = np.flatnonzero(flags == Flag.NONE)
        columns = [raw[rows], value[rows], means["count"].to_numpy()[rows]]
        if paired is not None:
            columns += [calibrated.comparable[rows], calibrated.kind[rows], paired[rows]]
        kinds = calibrated.kind[rows]
        parts, boundaries, is_calibrated = [], [], kinds.any()
        for block in self._sensor_index.iter_blocks(time[rows], location_indices[rows]):
            block_flags, clip = self._process_block(block, *map(block.pivot_values, columns))
            flags[rows[block.rows]] = block_flags[block.hour_indices, block.column_indices]
            if self._state.calibration_steps or is_calibrated:
                clip = self._remove_calibration_steps(block, clip, columns[0], kinds)
            scores, clip_boundaries = self._detector.process_clip(clip)
            parts.append(self._build_frames(clip, scores))
            boundaries += clip_boundaries
            if on_clip:
                on_clip(clip)
        new_columns = [
            pl.Series("value", np.where(np.isnan(value), raw, value)),
            pl.Series("flag", _FLAG_LABELS[flags].tolist(), pl.String),
            calibrated.labels,
        ]
        return Analysis(
            means.hstack(new_columns), self._concatenate_frames(parts), boundaries, fits
        )

    def save(self) -> bytes:
        self._state.sensor_index, self._state.detector = (
            self._sensor_index.get_state(),
            self._detector.save(),
        )
        return encode_state(self._state)

    def _check_order(self, time: NDArray[np.int64]) -> None:
        if not len(time):
            return
        last_time = self._state.last_time
        if (last_time is not None and time[0] <= last_time) or (time[1:] < time[:-1]).any():
            raise HazecutError(
                f"hours must come once and in order, but `means` from {format_iso(time[0])} "
                "repeats an hour or is unsorted"
            )
        self._state.last_time = int(time[-1])

    def _process_block(
        self, block: Block, raw: Floats, value: Floats, count: Floats, *calibration: Floats
    ) -> tuple[NDArray[np.uint8], Clip]:
        if block.previous_columns is not None:
            self._checks.set_sensors(block.coordinates * self._area.size_km, block.previous_columns)
            self._grid = Grid(self._area, block.coordinates, self._settings.gridding)
        if self._settings.checks:
            if calibration:
                flags, scatter = self._checks.compute_calibrated_flags(
                    raw, value, count, *calibration
                )
            else:
                flags, scatter = self._checks.compute_flags(raw, value, count)
            value[flags != Flag.NONE] = np.nan
        else:
            flags, scatter = np.zeros(value.shape, np.uint8), np.ones(value.shape)
        has_coverage = self._has_min_coverage((~np.isnan(value)).sum(axis=1))
        flags[~has_coverage[:, None] & (flags == Flag.NONE)] = Flag.TOO_FEW_SENSORS
        maps = self._grid.compute_maps(value[has_coverage], scatter[has_coverage])
        return flags, Clip(
            block.time[has_coverage],
            maps,
            block.coordinates,
            value[has_coverage],
            block.previous_columns,
        )

    def _remove_calibration_steps(
        self, block: Block, clip: Clip, raw: Floats, kind: NDArray[np.uint8]
    ) -> Clip:
        hours = block.time.searchsorted(clip.time)
        values = remove_calibration_steps(
            self._state.calibration_steps,
            block.pivot_values(raw)[hours],
            clip.values,
            block.pivot_values(kind)[hours],
            clip.previous_columns,
        )
        return replace(clip, values=values)

    def _build_frames(self, clip: Clip, scores: Floats) -> Frames:
        levels, is_used = to_levels(clip.maps, self._settings.levels), ~np.isnan(clip.values)
        support = self._grid.compute_support(is_used)
        return Frames(clip.time, clip.maps, levels, support, is_used.sum(axis=1), scores)

    def _has_min_coverage(self, sensor_counts: NDArray[np.int64]) -> Mask:
        """Test each hour for the sensor count that a frame needs: a tenth of the baseline, and
        three unless the site is small. The baseline is the peak count, decaying by 1% per hour."""
        state, has_coverage = self._state, []
        for count in sensor_counts.tolist():
            baseline = state.baseline_sensor_count = max(count, state.baseline_sensor_count * 0.99)
            has_coverage.append(count > 0 and count >= max(baseline / 10, min(baseline / 3, 3)))
        return np.array(has_coverage)

    def _concatenate_frames(self, parts: list[Frames]) -> Frames:
        if len(parts) == 1:
            return parts[0]
        maps = np.empty((0, self._area.cells, self._area.cells), np.float32)
        hours, counts = np.empty(0, np.int64), maps.astype(np.uint8)
        parts = [Frames(hours, maps, counts, counts, hours, np.empty(0)), *parts]
        return Frames(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
