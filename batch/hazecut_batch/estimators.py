"""MV-MTC and episode typing as scikit-learn estimators. Label 0 is the cleanest cluster."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from hazecut_batch.clustering.kmeans import (
    Labels,
    Rows,
    compute_centers,
    count_distinct,
    rank_labels,
)
from hazecut_batch.stations.mvmtc import fit_mvmtc
from hazecut_batch.types.grouping import group_episodes
from hazecut_core.analysis.episodes.matching import compute_signatures
from hazecut_core.analysis.levels import to_concentration, to_log
from hazecut_core.errors import HazecutError

Seed = int | np.random.RandomState | None


class MVMTC(ClusterMixin, BaseEstimator):  # type: ignore[misc]  # scikit-learn is untyped.
    """Majority-voting multi-task clustering.

    `X` is stations × tasks × days, or has the days of `n_tasks` tasks side by side. NaN is a gap.
    `n_clusters` defaults to a tenth of the stations, from 2 to 10.

    After `fit`: `labels_` (the vote), `task_labels_` (stations × tasks), `agreement_`, `sse_`,
    and the lower-SSE clustering in `joint_labels_` with its `joint_sse_`.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_tasks: int = 1,
        base: str = "kmeans++",
        random_state: Seed = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_tasks = n_tasks
        self.base = base
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        tasks = validate_data(self, X, allow_nd=True, dtype=float, ensure_all_finite="allow-nan")
        if tasks.ndim == 2:
            if self.n_tasks < 1 or tasks.shape[1] % self.n_tasks:
                raise ValueError(
                    f"{tasks.shape[1]} columns do not split into {self.n_tasks} tasks (n_tasks)"
                )
            tasks = tasks.reshape(len(tasks), self.n_tasks, -1)
        try:
            result = fit_mvmtc(tasks, self.n_clusters, self.base, _resolve_seed(self.random_state))
        except HazecutError as error:
            raise ValueError(f"{error} (n_samples={len(tasks)})") from None
        self.n_clusters_ = result.k
        self.labels_, self.task_labels_ = result.mvmtc - 1, result.levels - 1
        self.agreement_, self.sse_ = result.agreement, result.mvmtc_sse
        self.joint_labels_, self.joint_sse_ = result.cluster - 1, result.cluster_sse
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


class EpisodeTypes(ClusterMixin, BaseEstimator):  # type: ignore[misc]  # As above.
    """The default typing, by level and pattern.

    `X` holds each episode's mean PM2.5, as maps or as flat rows of cells. Pass the episodes' hours
    as `sample_weight` to reproduce `analyze`. `n_clusters` is chosen unless set.

    After `fit`: `labels_`, `n_clusters_`, `level_weight_`, and in `cluster_centers_` each type's
    typical PM2.5 as a flat row.
    """

    def __init__(self, n_clusters: int | None = None, *, random_state: Seed = 0) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        fields = self._validate_fields(X, reset=True)
        hours = _check_sample_weight(sample_weight, fields, ensure_non_negative=True)
        has_weight = hours > 0
        count, distinct_count = self.n_clusters, count_distinct(fields[has_weight])
        if not 1 <= (2 if count is None else count) < distinct_count:
            raise ValueError(
                f"n_clusters={2 if count is None else count} must be at least 1 and less than "
                f"the number of distinct rows, n_samples={distinct_count}"
            )
        grouping = group_episodes(
            fields[has_weight], hours[has_weight], count, _resolve_seed(self.random_state)
        )
        labels = (
            rank_labels(grouping.labels, fields[has_weight].mean(axis=1), hours[has_weight]) - 1
        )
        self.n_clusters_, self.level_weight_ = int(labels.max()) + 1, grouping.level_weight
        self.cluster_centers_ = to_concentration(
            compute_centers(to_log(fields[has_weight]), labels, hours[has_weight])
        )
        self.labels_ = self._find_nearest_types(fields)
        self.labels_[has_weight] = labels
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """Return the nearest type of each map in `X`.

        `fit` also separates clean air from heavy smog, so a few of its labels may differ.
        """
        check_is_fitted(self)
        return self._find_nearest_types(self._validate_fields(X, reset=False))

    def _find_nearest_types(self, fields: Rows) -> Labels:
        centers = compute_signatures(self.cluster_centers_, self.level_weight_)
        offsets = compute_signatures(fields, self.level_weight_)[:, None] - centers
        return np.asarray(np.linalg.norm(offsets, axis=2).argmin(axis=1))

    def _validate_fields(self, X: Any, reset: bool) -> Rows:
        rows = X.reshape(len(X), -1) if getattr(X, "ndim", 2) == 3 else X
        # Noise puts some monitors' readings slightly below zero.
        return np.asarray(validate_data(self, rows, reset=reset, dtype=float).clip(0))


def _resolve_seed(random_state: Seed) -> int:
    if isinstance(random_state, int):
        return random_state
    return int(check_random_state(random_state).randint(2**31))
