"""The base class of all detectors. A subclass selects cuts; this class keeps the invariants.

- A boundary is reported at most `MAX_LAG_HOURS` after its time, and is never retracted.
- A gap ends an episode and is not a boundary.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hazecut_core.analysis.episodes.segmentation import compute_map_means
from hazecut_core.analysis.geometry import compute_cell_coordinates
from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.records import Boundary, Kind
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.state import (
    DETECTOR_VERSION,
    Floats,
    Indices,
    Mask,
    StateArrays,
    decode_state,
    encode_state,
)
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import HOUR, format_iso

MAX_LAG_HOURS = 4
_MAX_TIME = 10**11  # A larger time is in a unit finer than seconds.
_MIN_LOG_CHANGE = 0.15  # A boundary with a smaller change of the mean is a `shift`.


@dataclass(frozen=True)
class Clip:
    """Frames in time order, excluding gaps, with the sensor values that they were gridded from."""

    time: NDArray[np.int64]
    maps: NDArray[np.float32]
    coordinates: Floats
    values: Floats  # Hours × sensors, NaN where a sensor is not in use.
    previous_columns: Indices | None = None  # Per sensor, -1 if new. None if unchanged.


class DetectorState(msgspec.Struct):
    """Saved by `Detector.save`: the encoded field names are fixed."""

    name: str
    shape: tuple[int, ...] | None = None
    next_time: int = -_MAX_TIME
    episode_hours: int = msgspec.field(default=0, name="hours")
    episode_sum: float = msgspec.field(default=0.0, name="total")  # Of the episode's map means.
    recent_means: list[float] = msgspec.field(default_factory=list, name="recent")
    arrays: StateArrays = msgspec.field(default_factory=dict, name="memory")  # For the subclass.


class Detector(ABC):
    def __init__(self, settings: AnalysisSettings, state: bytes | None = None) -> None:
        self._settings = settings
        name = settings.detector
        self._state = (
            DetectorState(name)
            if state is None
            else decode_state(state, DetectorState, DETECTOR_VERSION)
        )
        if self._state.name != name:
            raise HazecutError(f"state was saved by the detector {self._state.name}, not {name}")
        self.score = 0.0  # Of the last frame, relative to the threshold.

    def push(self, time: int | datetime, frame: ArrayLike) -> Boundary | None:
        """Process one hour's `frame` of PM2.5 in µg/m³, and return any boundary detected.

        `time` is the hour's start, as Unix seconds or a timezone-aware datetime. A frame with NaN
        is a gap, as is a skipped hour. Each cell is treated as a sensor.
        """
        if isinstance(time, datetime) and time.tzinfo is not None:
            time = int(time.timestamp())
        if (
            not isinstance(time, int | float | np.number)
            or not 0 <= time < _MAX_TIME
            or time % HOUR
        ):
            raise HazecutError(
                f"time {time} is not the start of an hour, in Unix seconds or with a zone"
            )
        pm25 = np.asarray(frame, np.float32)
        if pm25.ndim != 2 or not pm25.size or (pm25 < 0).any() or np.isinf(pm25).any():
            raise HazecutError(
                "frame must be rows × columns of finite concentrations from 0 up; "
                f"got {np.array2string(pm25, threshold=10, edgeitems=2)} with shape {pm25.shape}"
            )
        if np.isnan(pm25).any():
            return None
        values = pm25.reshape(1, -1).astype(np.float64)
        clip = Clip(
            np.array([time], np.int64), pm25[None], compute_cell_coordinates(*pm25.shape), values
        )
        return next(iter(self.process_clip(clip)[1]), None)

    def process_clip(self, clip: Clip) -> tuple[Floats, list[Boundary]]:
        """Return each frame's score, and the boundaries detected in `clip`."""
        state = self._state
        skipped = clip.time - np.append(state.next_time, clip.time + HOUR)[:-1]
        if (skipped < 0).any():
            raise HazecutError(
                f"frames must come in order: {format_iso(clip.time[skipped < 0][0])}"
            )
        if state.shape not in (None, clip.maps.shape[1:]):
            raise HazecutError(
                "every frame must have the same rows and columns: "
                f"expected {state.shape}, got {clip.maps.shape[1:]}"
            )
        state.shape = clip.maps.shape[1:]
        means = compute_map_means(clip.maps)
        scores, ages = self._scan_clip(clip, means, skipped > 0)
        boundaries = []
        columns = (column.tolist() for column in (clip.time, means, scores, ages))
        for time, mean, score, age in zip(*columns, strict=True):
            self._record_frame(time, mean, score)
            if age:
                boundaries.append(self._start_episode(age))
        return scores, boundaries

    def save(self) -> bytes:
        return encode_state(self._state, DETECTOR_VERSION)

    @abstractmethod
    def _scan_clip(self, clip: Clip, means: Floats, after_gap: Mask) -> tuple[Floats, Indices]:
        """Return each frame's score, and the age in hours of a new episode: 0 for no boundary.

        Unless `after_gap[0]`, the first frame continues an episode of `episode_hours` frames.
        """

    def _record_frame(self, time: int, mean: float, score: float) -> None:
        state = self._state
        if time != state.next_time:
            state.episode_hours, state.episode_sum = 0, 0.0
        state.next_time, self.score = time + HOUR, score
        state.episode_hours += 1
        state.episode_sum += mean
        state.recent_means = [*state.recent_means[1 - MAX_LAG_HOURS :], mean]

    def _start_episode(self, age: int) -> Boundary:
        state = self._state
        total = sum(state.recent_means[-age:])
        before, after = (state.episode_sum - total) / (state.episode_hours - age), total / age
        state.episode_hours, state.episode_sum = age, total
        return Boundary(
            time=state.next_time - age * HOUR,
            detected_at=state.next_time,
            kind=_classify_change(before, after),
            score=round(self.score, 3),
            before=round(before, 2),
            after=round(after, 2),
        )


def _classify_change(before: float, after: float) -> Kind:
    change = to_log(after) - to_log(before)
    if abs(change) < _MIN_LOG_CHANGE:
        return "shift"
    return "rise" if change > 0 else "fall"
