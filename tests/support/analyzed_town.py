"""A simulated town's frames, episodes and true kinds of air."""

from functools import cache

import numpy as np

from bench.datasets import Network
from bench.types import compute_frames_and_episodes
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.simulation import Town

TOWN = Town(seed=1, hours=70 * 24, sensors=24)


@cache
def analyze_town():
    means = compute_hourly_means(TOWN.generate_readings().lazy())
    return compute_frames_and_episodes(Network("town", TOWN.area, TOWN.locations, means))


def get_true_kinds(hours):
    starts, kinds = zip(*((episode.start, episode.kind) for episode in TOWN.episodes), strict=True)
    return np.array(kinds)[np.searchsorted(starts, hours, "right") - 1]
