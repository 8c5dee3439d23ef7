"""Majority-voting multi-task clustering (Tuysuzoglu, Birant and Pala, 2019), on arrays."""

from dataclasses import dataclass

import numpy as np

from hazecut_batch.clustering.base_clusterers import BASE_CLUSTERERS
from hazecut_batch.clustering.kmeans import Labels, Rows, compute_sse, count_distinct, rank_labels
from hazecut_core.errors import HazecutError


@dataclass(frozen=True)
class MvmtcResult:
    """Labels start at 1, the cleanest. Every SSE is the mean over all tasks."""

    k: int
    levels: Labels  # Stations × tasks.
    mvmtc: Labels
    agreement: Rows
    cluster: Labels
    level_sse: list[float]
    mvmtc_sse: float
    cluster_sse: float


def get_default_k(station_count: int) -> int:
    """Return a tenth of `station_count`, limited to 2…10."""
    return min(max((station_count + 5) // 10, 2), 10)


def fit_mvmtc(
    tasks: Rows, k: int | None = None, base: str = "kmeans++", seed: int = 0
) -> MvmtcResult:
    """Cluster each task into `k` levels with the clusterer `base` and `seed`, then vote.

    `tasks` is stations × tasks × days, with NaN for a gap.
    """
    if base not in BASE_CLUSTERERS:
        raise HazecutError(
            f"the base clusterer must be one of {', '.join(BASE_CLUSTERERS)}, not {base!r}"
        )
    k = get_default_k(len(tasks)) if k is None else k
    if not 1 <= k <= len(tasks):
        raise HazecutError(
            f"{len(tasks)} stations cannot make {k} clusters: k must be 1 to {len(tasks)}"
        )
    # Seeded sampling depends on row order, so sort stations and tasks into a canonical order.
    task_order = np.argsort([np.sort(task, axis=0).tobytes() for task in tasks.swapaxes(0, 1)])
    station_order = np.argsort([station[task_order].tobytes() for station in tasks])
    scaled = scale_tasks(tasks[station_order][:, task_order])
    joint = scaled.reshape(len(scaled), -1)

    levels = np.column_stack(
        [_compute_levels(task, k, base, seed) for task in scaled.swapaxes(0, 1)]
    )
    voted = vote_levels(levels)
    cluster = _compute_levels(joint, k, "kmeans++", seed)

    def compute_mean_sse(labels: Labels) -> float:
        return compute_sse(joint, labels) / len(task_order)

    station_inverse, task_inverse = station_order.argsort(), task_order.argsort()
    return MvmtcResult(
        k=k,
        levels=levels[station_inverse][:, task_inverse],
        mvmtc=voted[station_inverse],
        agreement=(levels == voted[:, None]).mean(axis=1)[station_inverse],
        cluster=cluster[station_inverse],
        level_sse=[compute_mean_sse(levels[:, task]) for task in task_inverse],
        mvmtc_sse=compute_mean_sse(voted),
        cluster_sse=compute_mean_sse(cluster),
    )


def scale_tasks(tasks: Rows) -> Rows:
    """Min-max scale each day of `tasks` over the stations, and fill gaps with the day's mean."""
    days = np.ma.masked_invalid(tasks)
    scaled = (days - days.min(axis=0)) / np.ma.ptp(days, axis=0)
    means = scaled.mean(axis=0).filled(0)  # A day with zero range becomes 0.
    return np.asarray(np.where(np.ma.getmaskarray(scaled), means, scaled.data))


def vote_levels(levels: Labels) -> Labels:
    """Return the mode of each row of `levels`. A tie takes the higher level, as an AQI does."""
    choices = np.arange(levels.max(), 0, -1)
    return np.asarray(choices[(levels[:, :, None] == choices).sum(axis=1).argmax(axis=1)])


def _compute_levels(rows: Rows, k: int, base: str, seed: int) -> Labels:
    k = min(k, count_distinct(rows))
    labels = BASE_CLUSTERERS[base](rows, k, seed) if k > 1 else np.zeros(len(rows), np.intp)
    return rank_labels(labels, rows.mean(axis=1))
