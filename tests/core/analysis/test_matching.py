import numpy as np

from hazecut_core.analysis.episodes.matching import MAX_MATCH_HOURS, match_live_episode
from hazecut_core.model.results import EpisodeType


def make_type(number, name, pm25):
    field = np.full((10, 10), float(pm25))
    return EpisodeType(number, name, "", 9, 90, pm25, field, field, 0.1, (), ())


TYPES = [make_type(1, "clean", 10), make_type(2, "haze", 60)]


def make_maps(*values):
    return np.array([np.full((10, 10), value) for value in values], np.float32)


def test_live_match_uses_only_the_newest_hours():
    assert match_live_episode(TYPES, make_maps(9000, *[10] * MAX_MATCH_HOURS)).name == "clean"
    assert match_live_episode(TYPES, make_maps(9000, *[10] * (MAX_MATCH_HOURS - 1))).name != "clean"


def test_live_match_needs_maps_and_types():
    assert match_live_episode(TYPES, list(make_maps(50, 70))).name == "haze"
    assert match_live_episode(TYPES, []) is None
    assert match_live_episode([], make_maps(60)) is None
