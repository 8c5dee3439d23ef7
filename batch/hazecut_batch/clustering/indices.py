"""Cluster validity indices (SC, CHI, DBI), by scikit-learn's definitions."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hazecut_batch.clustering.kmeans import Labels, Rows, compute_centers, compute_sse

_MAX_DISTANCES_PER_BLOCK = 250_000


def compute_validity_indices(rows: Rows, groupings: Sequence[Labels]) -> pl.DataFrame:
    """Return `k`, `sc`, `chi` and `dbi` for each of `groupings`, which are labels of `rows`."""
    return pl.DataFrame(
        {
            "k": [int(labels.max()) + 1 for labels in groupings],
            "sc": [scores.mean() for scores in compute_silhouettes(rows, groupings)],
            "chi": [_compute_calinski_harabasz(rows, labels) for labels in groupings],
            "dbi": [_compute_davies_bouldin(rows, labels) for labels in groupings],
        }
    )


def compute_silhouettes(rows: Rows, groupings: Sequence[Labels]) -> list[Rows]:
    """Return the silhouettes of `rows` in each of `groupings`, in one pass over the distances."""
    members = [np.eye(labels.max() + 1)[labels] for labels in groupings]
    all_members, rows = np.hstack(members), rows - rows.mean(axis=0)
    blocks = np.array_split(rows, len(rows) ** 2 // _MAX_DISTANCES_PER_BLOCK + 1)
    totals = np.vstack([_compute_distances(block, rows) @ all_members for block in blocks])
    split_indices = np.cumsum([member.shape[1] for member in members])[:-1]
    scores = []
    for member, total in zip(members, np.split(totals, split_indices, axis=1), strict=True):
        sizes = member.sum(axis=0)
        peer_counts = member @ sizes - 1
        intra_distance = (total * member).sum(axis=1) / peer_counts.clip(1)
        nearest_distance = np.where(member, np.inf, total / sizes).min(axis=1)
        with np.errstate(invalid="ignore"):  # With one cluster, `nearest_distance` is infinite.
            margins = (nearest_distance - intra_distance) / np.maximum(
                intra_distance, nearest_distance
            )
        scores.append((peer_counts > 0) * np.nan_to_num(margins))
    return scores


def _compute_calinski_harabasz(rows: Rows, labels: Labels) -> float:
    k, within = int(labels.max()) + 1, compute_sse(rows, labels)
    between = compute_sse(rows, np.zeros_like(labels)) - within
    return between * (len(rows) - k) / (within * (k - 1)) if within else 1.0


def _compute_davies_bouldin(rows: Rows, labels: Labels) -> float:
    centers = compute_centers(rows, labels)
    radii = compute_centers(np.linalg.norm(rows - centers[labels], axis=1, keepdims=True), labels)
    center_distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    return float(
        ((radii + radii.T) / np.where(center_distances, center_distances, np.inf))
        .max(axis=1)
        .mean()
    )


def _compute_distances(block: Rows, rows: Rows) -> Rows:
    squares = -2 * block @ rows.T
    squares += np.square(block).sum(axis=1, keepdims=True)
    squares += np.square(rows).sum(axis=1)
    return np.sqrt(squares.clip(0, out=squares), out=squares)
