"""The MV-MTC paper's ten base clusterers. Each maps (rows, k, seed) to at most k labels."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hazecut_batch.clustering.kmeans import Labels, Rows, fit_hartigan_kmeans

Clusterer = Callable[[Rows, int, int], Labels]


def _fit_gaussian_mixture(rows: Rows, k: int, seed: int) -> Labels:
    from sklearn.mixture import GaussianMixture

    # As in Weka: diagonal covariance, initialized from the best of many k-means runs.
    initial_labels = fit_hartigan_kmeans(rows, k, seed)
    groups = [rows[initial_labels == label] for label in np.unique(initial_labels)]
    min_variance = 1e-6
    mixture = GaussianMixture(
        len(groups),
        covariance_type="diag",
        reg_covar=min_variance,
        weights_init=[len(group) / len(rows) for group in groups],
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=[1 / (group.var(axis=0) + min_variance) for group in groups],
        random_state=seed,
    )
    return np.asarray(mixture.fit_predict(rows))


def _fit_canopy(rows: Rows, k: int, seed: int) -> Labels:
    """Select the `k` largest canopies, at the widest tight radius that yields `k`.

    The loose radius only makes canopies overlap. It is unused, as each row takes the nearest.
    """
    order = np.random.default_rng(seed).permutation(len(rows))
    distances = _compute_distance_matrix(rows)
    radius = distances.max()
    canopies: list[Labels] = []
    while len(canopies) < k:
        radius *= 0.9
        canopies, unassigned = [], order
        while len(unassigned):
            is_inside = distances[unassigned[0], unassigned] <= radius
            canopies.append(unassigned[is_inside])
            unassigned = unassigned[~is_inside]
    largest = sorted(canopies, key=len, reverse=True)[:k]
    center_distances = [
        np.linalg.norm(rows - rows[canopy].mean(axis=0), axis=1) for canopy in largest
    ]
    return np.asarray(np.argmin(center_distances, axis=0))


def _fit_farthest_first(rows: Rows, k: int, seed: int) -> Labels:
    center_index = np.random.default_rng(seed).integers(len(rows))
    center_distances = []
    for _ in range(k):
        center_distances.append(np.linalg.norm(rows - rows[center_index], axis=1))
        center_index = np.min(center_distances, axis=0).argmax()
    return np.asarray(np.argmin(center_distances, axis=0))


def _fit_linkage(method: str, rows: Rows, k: int, _seed: int) -> Labels:
    from scipy.cluster.hierarchy import linkage

    # Replay the merges: centroid linkage is not monotonic, so no height cuts the tree at `k`.
    labels = np.arange(len(rows))
    for merged_label, pair in enumerate(
        linkage(rows, method)[: len(rows) - k, :2], start=len(rows)
    ):
        labels[np.isin(labels, pair)] = merged_label
    return labels


def _fit_mean_linkage(rows: Rows, k: int, _seed: int) -> Labels:
    """Merge the two clusters whose union has the lowest mean distance. SciPy lacks this linkage."""
    between_sums, within_sums = _compute_distance_matrix(rows), np.zeros(len(rows))
    labels, sizes = np.arange(len(rows)), np.ones(len(rows))
    costs = between_sums + np.diag(np.full(len(rows), np.inf))
    for _ in range(len(rows) - k):
        target, source = np.unravel_index(costs.argmin(), costs.shape)
        labels[labels == source] = target
        sizes[target] += sizes[source]
        within_sums[target] += within_sums[source] + between_sums[target, source]
        within_sums[source] = np.inf
        between_sums[target] = between_sums[:, target] = between_sums[target] + between_sums[source]
        pair_counts = (sizes + sizes[target]) * (sizes + sizes[target] - 1) / 2
        costs[target] = costs[:, target] = (
            within_sums + within_sums[target] + between_sums[target]
        ) / pair_counts
        costs[source] = costs[:, source] = costs[target, target] = np.inf
    return labels


def _compute_distance_matrix(rows: Rows) -> Rows:
    from scipy.spatial.distance import pdist, squareform

    return np.asarray(squareform(pdist(rows)))


BASE_CLUSTERERS: dict[str, Clusterer] = {
    "kmeans": partial(fit_hartigan_kmeans, plus_plus=False),
    "kmeans++": fit_hartigan_kmeans,
    "em": _fit_gaussian_mixture,
    "canopy": _fit_canopy,
    "farthest-first": _fit_farthest_first,
    "single": partial(_fit_linkage, "single"),
    "complete": partial(_fit_linkage, "complete"),
    "average": partial(_fit_linkage, "average"),
    "mean": _fit_mean_linkage,
    "centroid": partial(_fit_linkage, "centroid"),
}
