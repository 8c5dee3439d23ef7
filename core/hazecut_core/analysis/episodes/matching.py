"""Match an episode to the nearest known episode type."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.levels import to_log
from hazecut_core.model.results import CellMap, EpisodeType

MAX_MATCH_HOURS = 72  # Of a live episode, only this many of the newest hours are matched.


@dataclass(frozen=True)
class TypeMatch:
    nearest: EpisodeType
    is_unusual: bool

    @property
    def name(self) -> str:
        return "unusual" if self.is_unusual else self.nearest.name


def compute_signatures(fields: CellMap, level_weight: float) -> CellMap:
    """Return one row per PM2.5 map in `fields`: the mean log times `level_weight`, then each
    cell's deviation from that mean."""
    logs = to_log(fields.reshape(len(fields), -1))
    level = logs.mean(axis=1, keepdims=True)
    return np.hstack([level_weight * level, (logs - level) / np.sqrt(logs.shape[1])])


def match_type(types: Sequence[EpisodeType], field: CellMap) -> TypeMatch | None:
    """Return the nearest of `types` to the mean map `field` in µg/m³, or None if there are no
    types for its grid size."""
    if not types or types[0].field.shape != field.shape:
        return None
    rows = compute_signatures(
        np.stack([field, *(episode_type.field for episode_type in types)]), types[0].level_weight
    )
    distances = np.linalg.norm(rows[1:] - rows[0], axis=1)
    nearest = int(distances.argmin())
    return TypeMatch(types[nearest], bool(distances[nearest] > types[nearest].reach))


def match_live_episode(
    types: Sequence[EpisodeType], maps: NDArray[np.float32] | Sequence[NDArray[np.float32]]
) -> TypeMatch | None:
    """Match an ongoing episode by its hourly `maps` in µg/m³, oldest first; None without maps."""
    if not len(maps):
        return None
    return match_type(types, np.mean(maps[-MAX_MATCH_HOURS:], axis=0, dtype=np.float64))
