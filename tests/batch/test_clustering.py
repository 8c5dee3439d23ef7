"""k-means, validity indices and base clusterers, against scikit-learn and their definitions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn import metrics
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs

from hazecut_batch.clustering.base_clusterers import BASE_CLUSTERERS
from hazecut_batch.clustering.indices import compute_validity_indices
from hazecut_batch.clustering.kmeans import compute_sse, fit_hartigan_kmeans, fit_kmeans


def is_same_partition(group, other_group):
    return metrics.adjusted_rand_score(group, other_group) == 1


@pytest.mark.parametrize("k", [2, 5, 9])
def test_kmeans_sse_matches_scikit_learn(k):
    rows, _ = make_blobs(400, 8, centers=6, cluster_std=3, random_state=k)
    weights = np.random.default_rng(k).integers(1, 30, len(rows)).astype(float)
    reference = KMeans(k, n_init=10, random_state=0).fit(rows, sample_weight=weights)
    labels = fit_kmeans(rows, k, 0, restarts=16, weights=weights)
    assert compute_sse(rows, reference.labels_, weights) == pytest.approx(
        reference.inertia_, rel=1e-3
    )
    assert compute_sse(rows, labels, weights) <= reference.inertia_ * 1.005


def test_hartigan_is_seed_independent_and_has_lower_sse_on_wide_data():
    rows, _ = make_blobs(30, 365, centers=4, cluster_std=25, random_state=0)
    first, second = (fit_hartigan_kmeans(rows, 4, seed) for seed in (0, 1))
    assert is_same_partition(first, second)
    assert compute_sse(rows, first) < KMeans(4, n_init=100, random_state=0).fit(rows).inertia_


@given(st.integers(0, 999), st.integers(2, 9), st.sampled_from([12, 60, 700]))
def test_validity_indices_match_scikit_learn(seed, k, size):
    rows = np.random.default_rng(seed).integers(0, 6, (size, 4)).astype(float)  # With repeats.
    labels = fit_kmeans(rows, k, seed, restarts=1)
    scores = (
        metrics.silhouette_score,
        metrics.calinski_harabasz_score,
        metrics.davies_bouldin_score,
    )
    expected = (k, *(score(rows, labels) for score in scores))
    assert compute_validity_indices(rows, [labels]).row(0) == pytest.approx(
        expected, rel=1e-5, abs=1e-6
    )


@pytest.mark.parametrize("base", BASE_CLUSTERERS)
def test_base_clusterer_recovers_separated_blobs(base):
    rows, truth = make_blobs([14, 9, 5, 3], 20, random_state=1)
    assert is_same_partition(BASE_CLUSTERERS[base](rows, 4, 0), truth)


@pytest.mark.parametrize("link", ["single", "complete", "average"])
def test_linkage_matches_scikit_learn(link):
    rows = np.random.default_rng(2).random((40, 3))
    reference = AgglomerativeClustering(5, linkage=link).fit_predict(rows)
    assert is_same_partition(BASE_CLUSTERERS[link](rows, 5, 0), reference)


@pytest.mark.parametrize(
    ("link", "cost"),
    [
        ("mean", lambda group, other_group: pdist(np.vstack([group, other_group])).mean()),
        (
            "centroid",
            lambda group, other_group: np.linalg.norm(
                group.mean(axis=0) - other_group.mean(axis=0)
            ),
        ),
    ],
)
def test_linkage_matches_paper_definition(link, cost):
    rows = np.random.default_rng(3).random((18, 3))
    labels = np.arange(len(rows))
    while len(set(labels)) > 4:
        pairs = combinations(set(labels), 2)
        target, source = min(
            pairs, key=lambda pair: cost(*(rows[labels == group] for group in pair))
        )
        labels[labels == source] = target
    assert is_same_partition(BASE_CLUSTERERS[link](rows, 4, 0), labels)
