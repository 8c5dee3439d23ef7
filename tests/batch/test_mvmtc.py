"""MV-MTC on arrays, against the paper's tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_batch.clustering.base_clusterers import BASE_CLUSTERERS
from hazecut_batch.stations.mvmtc import fit_mvmtc, get_default_k, scale_tasks, vote_levels

# Each instance's level in three tasks, then the vote.
TABLE_5 = np.array(
    [
        [1, 2, 3, 2, 3, 2, 1, 1, 3, 3, 2, 1],
        [2, 1, 3, 3, 1, 2, 2, 3, 3, 2, 1, 1],
        [2, 1, 2, 3, 3, 1, 1, 1, 3, 2, 2, 3],
        [2, 1, 3, 3, 3, 2, 1, 1, 3, 2, 2, 1],
    ]
).T
# Each pollutant's five cluster weights, and their labels.
TABLE_8 = {
    "pm10": ([0.2002, 0.3142, 0.1309, 0.3982, 0.5977], [2, 3, 1, 4, 5]),
    "so2": ([0.0713, 0.2328, 0.1497, 0.5799, 0.4996], [1, 3, 2, 5, 4]),
    "no2": ([0.0902, 0.2177, 0.3322, 0.4396, 0.6593], [1, 2, 3, 4, 5]),
    "no": ([0.0726, 0.1382, 0.5186, 0.1781, 0.1783], [1, 2, 5, 3, 4]),
    "o3": ([0.4208, 0.3237, 0.7482, 0.4873, 0.2082], [3, 2, 5, 4, 1]),
}


@pytest.mark.parametrize("base", BASE_CLUSTERERS)
def test_levels_and_vote_match_paper_table_5(base):
    noise = np.random.default_rng(0).normal(0, 0.02, (12, 3))
    result = fit_mvmtc(((TABLE_5[:, :3] + noise) * [10, 3, 200])[..., None], 3, base)
    assert result.levels.tolist() == TABLE_5[:, :3].tolist()
    assert result.mvmtc.tolist() == TABLE_5[:, 3].tolist()
    assert result.agreement[[0, 8]].tolist() == [2 / 3, 1]


def test_ranks_match_paper_table_8():
    weights, labels = np.array(list(TABLE_8.values())).transpose(1, 2, 0)
    result = fit_mvmtc(weights.repeat(2, axis=0)[..., None], 5)
    assert result.levels[::2].tolist() == labels.tolist()


def test_tie_takes_higher_level():
    assert vote_levels(np.array([[1, 1, 2, 3, 3], [3, 3, 1, 1, 2], [1, 1, 2, 2, 3]])).tolist() == [
        3,
        3,
        2,
    ]


def test_days_are_scaled_independently_and_gaps_take_daily_mean():
    days = np.array([[10, 5, np.nan], [20, 5, np.nan], [50, 5, np.nan], [np.nan, 5, np.nan]])
    assert scale_tasks(days).T.tolist() == [[0, 0.25, 1, 1.25 / 3], [0] * 4, [0] * 4]


def test_default_k_is_tenth_of_station_count():
    assert [get_default_k(stations) for stations in (4, 24, 25, 49, 1000)] == [2, 2, 3, 5, 10]


@given(st.integers(0, 999), st.sampled_from(list(BASE_CLUSTERERS)))
def test_labels_are_invariant_to_station_and_task_order(seed, base):
    rng = np.random.default_rng(seed)
    tasks = rng.integers(0, 4, (9, 4, 3)).astype(float)  # Few values, so that ties are frequent.
    tasks[rng.random(tasks.shape) < 0.1] = np.nan
    stations, pollutants = rng.permutation(9), rng.permutation(4)
    original, shuffled = (
        fit_mvmtc(tasks, 3, base),
        fit_mvmtc(tasks[stations][:, pollutants], 3, base),
    )
    assert shuffled.levels.tolist() == original.levels[stations][:, pollutants].tolist()
    assert shuffled.mvmtc.tolist() == original.mvmtc[stations].tolist()
    assert shuffled.cluster.tolist() == original.cluster[stations].tolist()


@pytest.mark.parametrize("base", BASE_CLUSTERERS)
def test_identical_stations_share_a_level(base):
    tasks = np.ones((6, 2, 8))
    tasks[:2, 0] = 9
    assert fit_mvmtc(tasks, 4, base).levels.T.tolist() == [[2, 2, 1, 1, 1, 1], [1] * 6]
