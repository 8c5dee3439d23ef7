"""The default clustering of episodes, by the level and the pattern of their mean PM2.5.

Level varies far more than pattern and would dominate the distances. It therefore gets the lowest
weight at which the types are well separated and each spans one band of concentrations. An
episode is weighted by its hours.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hazecut_batch.clustering.indices import compute_silhouettes
from hazecut_batch.clustering.kmeans import (
    Labels,
    Rows,
    compute_centers,
    count_distinct,
    fit_kmeans,
    run_lloyd,
)
from hazecut_core.analysis.episodes.matching import compute_signatures
from hazecut_core.model.explanation import PM25_SCALE, PollutantScale
from hazecut_core.model.results import CellMap, EpisodeType

RESTARTS = 16

_LEVEL_WEIGHTS = (0.125, 0.25, 0.5)
_MAX_LEVEL_STD = 0.38  # Of log PM2.5 within a type: a factor of about 1.5.
_MIN_SILHOUETTE = 0.2  # Below this, the clusters are not separated.
_PATTERN_COMPONENTS = 15
# Tolerances within which the previous run's types are retained instead of new ones.
_PREVIOUS_STD_FACTOR = 1.15
_PREVIOUS_SILHOUETTE_MARGIN = 0.04


@dataclass(frozen=True)
class Grouping:
    labels: Labels
    level_weight: float
    rows: Rows  # The clustered feature vectors.
    labels_per_k: list[Labels]


def list_candidate_counts(rows: Rows, count: int | None) -> list[int]:
    """List the k to try: the paper's 2 to 9, while `rows` has three per cluster, and `count`."""
    max_k = min(count_distinct(rows), len(rows) - 1)
    k_values = {*range(2, min(9, max(2, len(rows) // 3)) + 1), min(count or 2, max_k)}
    return sorted(k for k in k_values if k <= max_k)


def group_episodes(
    fields: CellMap,
    hours: Rows,
    count: int | None,
    seed: int,
    previous: Sequence[EpisodeType] = (),
    scale: PollutantScale = PM25_SCALE,
) -> Grouping:
    """Cluster episodes by `fields` (mean PM2.5 maps, µg/m³), weighted by `hours`.

    `count` fixes k; otherwise the best silhouette selects it. `seed` seeds k-means. The
    `previous` run's types are retained unless the new clustering is clearly better. No type
    mixes the lowest and the highest grade of `scale`.
    """
    unweighted = compute_signatures(fields, 1.0)
    level, axes = unweighted[:, 0], _compute_principal_axes(unweighted[:, 1:])

    def project_maps(maps: CellMap, level_weight: float) -> Rows:
        signatures = compute_signatures(maps, level_weight)
        return np.column_stack([signatures[:, 0], signatures[:, 1:] @ axes])

    k_values = list_candidate_counts(unweighted, count)
    for weight in _LEVEL_WEIGHTS:
        rows = project_maps(fields, weight)
        labels_per_k = [
            fit_kmeans(rows, k, seed, restarts=RESTARTS, weights=hours) for k in k_values
        ]
        candidates = (
            labels_per_k
            if count is None
            else [labels_per_k[k_values.index(min(count, k_values[-1]))]]
        )
        narrow_candidates = [
            labels
            for labels in candidates
            if _compute_max_level_std(level, labels, hours) <= _MAX_LEVEL_STD
        ]
        choices = narrow_candidates or candidates[-1:]
        scores = [
            np.average(silhouettes, weights=hours)
            for silhouettes in compute_silhouettes(rows, choices)
        ]
        if narrow_candidates and max(scores) >= _MIN_SILHOUETTE:
            break
    labels = choices[int(np.argmax(scores))]

    if previous and previous[0].field.shape == fields.shape[1:] and count in (None, len(previous)):
        previous_weight = previous[0].level_weight
        previous_fields = np.stack([episode_type.field for episode_type in previous])
        previous_rows = project_maps(fields, previous_weight)
        previous_labels = run_lloyd(
            previous_rows, project_maps(previous_fields, previous_weight)[None], hours
        )
        max_level_std = (
            max(_MAX_LEVEL_STD, _compute_max_level_std(level, labels, hours)) * _PREVIOUS_STD_FACTOR
        )
        score = np.average(compute_silhouettes(previous_rows, [previous_labels])[0], weights=hours)
        keeps_all_types = previous_labels.max() + 1 == len(previous)
        if (
            keeps_all_types
            and _compute_max_level_std(level, previous_labels, hours) <= max_level_std
            and score >= max(scores) - _PREVIOUS_SILHOUETTE_MARGIN
        ):
            labels, weight, rows = previous_labels, previous_weight, previous_rows

    labels = _split_clean_from_heavy(
        rows, labels, hours, fields.reshape(len(rows), -1).mean(axis=1), scale
    )
    return Grouping(labels, weight, rows, labels_per_k)


def _compute_principal_axes(patterns: Rows) -> Rows:
    """Smooth maps have few principal components, and k-means is faster on those than on cells."""
    centered = patterns - patterns.mean(axis=0)
    if len(centered) < centered.shape[1]:
        return np.linalg.svd(centered, full_matrices=False).Vh[:_PATTERN_COMPONENTS].T
    return np.linalg.eigh(centered.T @ centered).eigenvectors[:, -_PATTERN_COMPONENTS:]


def _compute_max_level_std(level: Rows, labels: Labels, hours: Rows) -> float:
    mean, square = compute_centers(np.column_stack([level, level**2]), labels, hours).T
    return float(np.sqrt((square - mean**2).clip(0).max()))


def _split_clean_from_heavy(
    rows: Rows, labels: Labels, hours: Rows, pm25: Rows, scale: PollutantScale
) -> Labels:
    """Reassign outliers so that no type holds both clean air (side -1) and heavy smog (side 1)."""
    episode_side = (pm25 >= scale.grades[-1][0]).astype(int) - (pm25 < scale.grades[1][0])
    centers = compute_centers(rows, labels, hours)
    type_side = np.where(np.bincount(labels, episode_side * hours) > 0, 1, -1)
    type_side[centers[:, 0].argmin()], type_side[centers[:, 0].argmax()] = -1, 1
    distances = np.linalg.norm(rows[:, None] - centers, axis=2)
    nearest_same_side = np.where(episode_side[:, None] == type_side, distances, np.inf).argmin(
        axis=1
    )
    mixed_labels = np.intersect1d(labels[episode_side < 0], labels[episode_side > 0])
    reassigned = np.where(
        np.isin(labels, mixed_labels) & (episode_side == -type_side[labels]),
        nearest_same_side,
        labels,
    )
    return np.unique(reassigned, return_inverse=True)[1]
