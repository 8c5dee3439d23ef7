"""Split frames into episodes, and compute their means."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazecut_core.analysis.records import Episode, Frames
from hazecut_core.model.time import HOUR


def compute_map_means(maps: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
    """Return the mean of each of `maps` (hours × rows × columns), rounded to 0.01 µg/m³."""
    # A sum of integer hundredths is exact, so it does not depend on how hours are batched.
    hundredths = np.rint(maps * 100).sum(axis=(1, 2), dtype=np.float64)
    means: NDArray[np.float64] = np.rint(hundredths / (maps.shape[1] * maps.shape[2])) / 100
    return means


def compute_mean_and_peak(frames: Frames) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the mean and the maximum cell of each of `frames`, rounded to 0.01 µg/m³."""
    peak = frames.pm25.max(axis=(1, 2), initial=0).astype(np.float64).round(2)
    return compute_map_means(frames.pm25), peak


def split_episodes(
    time: NDArray[np.int64],
    mean: NDArray[np.float64],
    peak: NDArray[np.float64],
    boundary_times: Iterable[int],
) -> list[Episode]:
    """Split the frames at `time` (Unix seconds) at each of `boundary_times` and at each gap.

    `mean` and `peak` are per frame, from `compute_mean_and_peak`.
    """
    starts = np.isin(time, list(boundary_times))
    starts[:1] = True
    starts[1:] |= np.diff(time) != HOUR
    return [
        Episode(
            start=int(time[first]),
            end=int(time[stop - 1]) + HOUR,
            mean_pm25=round(float(mean[first:stop].mean()), 2),
            peak_pm25=float(peak[first:stop].max()),
        )
        for first, stop in pairwise([*np.flatnonzero(starts).tolist(), len(time)])
    ]


def compute_episode_means(
    time: NDArray[np.int64], maps: NDArray[Any], episodes: Sequence[Episode]
) -> NDArray[np.float64]:
    """Average the `maps` at `time` over each of `episodes`. For level maps, the result is the
    gait energy image (GEI)."""
    means = np.empty((len(episodes), *maps.shape[1:]))
    for mean, episode in zip(means, episodes, strict=True):
        first, stop = time.searchsorted((episode.start, episode.end))
        maps[first:stop].mean(axis=0, dtype=np.float64, out=mean)
    return means
