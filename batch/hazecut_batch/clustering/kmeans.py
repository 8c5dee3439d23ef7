"""Weighted k-means, vectorized over its restarts.

Importing scikit-learn takes longer than classifying a year of episodes with this module. Tests
compare the SSE of the two.
"""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]
Labels = NDArray[np.intp]

# Abandon a restart that would not be the best after this many iterations at its last gain.
_LOOKAHEAD_ITERATIONS = 10


def fit_kmeans(
    rows: Rows, k: int, seed: int, *, restarts: int, weights: Rows | None = None
) -> Labels:
    """Label `rows` with the lowest-SSE result of `restarts` k-means++ runs, seeded by `seed`.

    `rows` must have at least `k` distinct values. `weights` has one value per row.
    """
    weights = np.ones(len(rows)) if weights is None else weights
    rows = rows - rows.mean(axis=0)  # Centering limits cancellation in dot-product distances.
    return run_lloyd(
        rows, _sample_initial_centers(rows, weights, k, restarts, seed, plus_plus=True), weights
    )


def run_lloyd(rows: Rows, initial_centers: Rows, weights: Rows) -> Labels:
    """Run Lloyd's algorithm on `rows` with `weights`, and return the lowest-SSE labels.

    `initial_centers` is restarts × k × features.
    """
    centers, k = initial_centers.copy(), initial_centers.shape[1]
    weighted = np.column_stack([rows, np.ones(len(rows))]) * weights[:, None]
    labels = np.zeros((len(centers), len(rows)), np.uint16)
    explained = np.full(len(centers), -np.inf)  # Total SSE minus within-cluster SSE.
    active = np.arange(len(centers))
    while len(active):
        labels[active] = nearest = _find_nearest_centers(rows, centers[active])
        members = nearest[:, None] == np.arange(k, dtype=np.uint16)[:, None]
        totals = (members.reshape(-1, len(rows)) @ weighted).reshape(len(active), k, -1)
        sums, sizes = totals[..., :-1], totals[..., -1:]
        centers[active] = np.divide(sums, sizes, out=centers[active], where=sizes > 0)
        gains = -explained[active]
        explained[active] = (sums * centers[active]).sum(axis=(1, 2))
        gains += explained[active]
        active = active[
            explained[active] + gains * _LOOKAHEAD_ITERATIONS > explained.max() * (1 + 1e-12)
        ]
    return np.unique(labels[explained.argmax()], return_inverse=True)[1]


def fit_hartigan_kmeans(rows: Rows, k: int, seed: int, *, plus_plus: bool = True) -> Labels:
    """Label `rows` with `k` clusters by Hartigan's method, seeded by `seed`.

    Initialization is k-means++ if `plus_plus`, else uniform. With few rows of many features, each
    row shifts its own center so far that Lloyd's algorithm converges early and the result depends
    on the seed. Hartigan's single-row moves account for that shift.
    """
    # A restart is quadratic in the row count, and with many rows the restarts converge alike.
    restarts = int(np.clip(20_000 // len(rows), 4, 100))
    rows = rows - rows.mean(axis=0)
    initial_centers = _sample_initial_centers(
        rows, np.ones(len(rows)), k, restarts, seed, plus_plus=plus_plus
    )
    members = (
        _find_nearest_centers(rows, initial_centers)[:, None] == np.arange(k)[:, None]
    ).astype(float)
    explained = _run_hartigan(rows @ rows.T, members)
    return np.asarray(members[explained.argmax()].argmax(axis=0))


def _run_hartigan(gram: Rows, members: Rows) -> Rows:
    """Update `members` (restarts × clusters × rows) in place; return each explained SSE."""
    dot_sums, norms = members @ gram, gram.diagonal()
    active = np.arange(len(members))
    while len(active):
        active_members, active_dot_sums = members[active], dot_sums[active]
        sizes = active_members.sum(axis=2, keepdims=True)
        squared_distances = (
            norms
            - (
                2 * active_dot_sums
                - (active_dot_sums * active_members).sum(axis=2, keepdims=True) / sizes
            )
            / sizes
        )
        removal_gains = (
            active_members * squared_distances * ((sizes > 1) * sizes / (sizes - 1).clip(1))
        ).sum(1, keepdims=True)
        gains = (
            (removal_gains - squared_distances * (sizes / (sizes + 1))) * (1 - active_members)
        ).reshape(len(active), -1)
        is_improving = gains.max(axis=1) > 1e-9 * norms.max()
        active, (target, row) = (
            active[is_improving],
            np.divmod(gains[is_improving].argmax(1), len(norms)),
        )
        for group, sign in ((members[active, :, row].argmax(axis=1), -1), (target, 1)):
            members[active, group, row] += sign
            dot_sums[active, group] += sign * gram[row]
    return np.asarray(((dot_sums * members).sum(axis=2) / members.sum(axis=2)).sum(axis=1))


def compute_centers(rows: Rows, labels: Labels, weights: Rows | None = None) -> Rows:
    """Return the mean of `rows`, weighted by `weights`, per distinct label in `labels`, sorted."""
    members = (np.unique(labels)[:, None] == labels) * (1.0 if weights is None else weights)
    centers: Rows = members @ rows / members.sum(axis=1, keepdims=True)
    return centers


def compute_sse(rows: Rows, labels: Labels, weights: Rows | None = None) -> float:
    """Sum the squared distances of `rows` to their centers under `labels`, times `weights`."""
    index = np.unique(labels, return_inverse=True)[1]
    errors = np.square(rows - compute_centers(rows, labels, weights)[index]).sum(axis=1)
    return float(errors.sum() if weights is None else errors @ weights)


def rank_labels(labels: Labels, values: Rows, weights: Rows | None = None) -> Labels:
    """Renumber `labels` from 1 by each cluster's mean of `values`, weighted by `weights`."""
    means = compute_centers(values[:, None], labels, weights)[:, 0]
    ranks = means.argsort(kind="stable").argsort() + 1
    return ranks[np.unique(labels, return_inverse=True)[1]]


def count_distinct(rows: Rows) -> int:
    """Count the distinct `rows`, compared at six decimals."""
    return len({row.tobytes() for row in rows.round(6) + 0.0})  # Adding zero turns -0 into 0.


def _find_nearest_centers(rows: Rows, centers: Rows) -> NDArray[np.uint16]:
    """Return restarts × rows. NumPy's `argmax` is several times slower along a short axis."""
    flat_centers = centers.swapaxes(0, 1).reshape(-1, rows.shape[1])
    closeness = flat_centers @ rows.T
    closeness -= np.square(flat_centers).sum(axis=1, keepdims=True) / 2
    by_center = closeness.reshape(-1, len(centers), len(rows))
    center_labels = np.arange(len(by_center), dtype=np.uint16)[:, None, None]
    return np.asarray(((by_center == by_center.max(axis=0)) * center_labels).max(axis=0))


def _sample_initial_centers(
    rows: Rows, weights: Rows, k: int, restarts: int, seed: int, *, plus_plus: bool
) -> Rows:
    rng = np.random.default_rng(seed)
    norms = np.square(rows).sum(axis=1)
    squared_distances = np.full((restarts, len(rows)), np.inf)
    probabilities = np.broadcast_to(weights, squared_distances.shape)
    center_indices = []
    for _ in range(k):
        cumulative = probabilities.cumsum(axis=1)
        row_indices = (cumulative < rng.random((restarts, 1)) * cumulative[:, -1:]).sum(axis=1)
        center_indices.append(row_indices)
        squared_distances = np.minimum(
            squared_distances,
            (norms - 2 * rows[row_indices] @ rows.T + norms[row_indices, None]).clip(0),
        )
        probabilities = weights * (
            squared_distances if plus_plus else squared_distances > 1e-9 * norms.max()
        )
    return np.take(rows, np.transpose(center_indices), axis=0)
