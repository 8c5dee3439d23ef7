"""Test each type and phase for association with weather and calendar conditions.

Hours are autocorrelated, so variances come from blocks of days and from whole episodes. The tests
are many and dependent, so Benjamini and Yekutieli's procedure bounds the false discovery rate.
Weather and air share the daily and yearly cycles, so a weather condition must also hold against
its frequency in the same month and time of day.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_batch.explanation.conditions import Condition
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.explanation import ASSOCIATION_SCHEMA
from hazecut_core.model.time import DAY

Floats = NDArray[np.float64]

_FALSE_DISCOVERY_RATE = 0.05
_INTERVAL_Z = NormalDist().inv_cdf(0.975)
_BLOCK_DAYS = (2, 7)  # The shortest and longest block; a weather system lasts up to a week.
_TARGET_BLOCK_COUNT = 16
_MIN_BLOCKS = 5  # That hold the group, the condition, and the condition's absence.


@dataclass(frozen=True)
class _Contrast:
    """Arrays of groups × conditions: a lift, its standard error, and the blocks behind them."""

    lift: Floats
    error: Floats
    block_count: Floats

    def compute_p_values(self) -> Floats:
        """Two-sided, by Wallace's (1959) normal approximation to Student's t."""
        degrees = (self.block_count - 1).clip(1)
        t_squared = ((self.lift - 1) / self.error) ** 2
        z = np.sqrt(degrees * np.log1p(t_squared / degrees)) * _get_wallace_factor(degrees)
        p_values = 2 * np.vectorize(NormalDist().cdf, otypes=[float])(-np.nan_to_num(z))
        return np.where(self.block_count >= _MIN_BLOCKS, p_values, 1.0)

    def compute_margin(self) -> Floats:
        """Half the width of the 95% interval."""
        degrees = (self.block_count - 1).clip(1)
        z = _INTERVAL_Z / _get_wallace_factor(degrees)
        margin: Floats = self.error * np.sqrt(degrees * np.expm1(z**2 / degrees))
        return margin


def compute_associations(
    hours: pl.DataFrame,
    groups: Mapping[str, NDArray[np.bool_]],
    conditions: Sequence[Condition],
) -> pl.DataFrame:
    """Return a row of `ASSOCIATION_SCHEMA` for each group and each condition that varies.

    `hours` is sorted, and has `time`, `local_time`, the index `episode` and the columns of
    `conditions`. `groups` maps a group's name to its membership, one value per episode.
    """
    table = hours.select(each.expression.alias(each.name) for each in conditions)
    conditions = [each for each in conditions if table[each.name].drop_nulls().n_unique() == 2]
    if not conditions or not groups:
        return ASSOCIATION_SCHEMA.to_frame()
    values = table.select(each.name for each in conditions).cast(pl.Float64).to_numpy()
    is_known, holds = ~np.isnan(values), np.nan_to_num(values)
    episodes = _EpisodeSums(hours, np.stack(list(groups.values()), axis=1), is_known, holds)
    local = pl.col("local_time").dt
    strata = hours.select(local.month().cast(pl.Int64) * 8 + local.hour() // 3).to_series()
    is_weather = np.array([each.is_weather for each in conditions])
    overall = holds.sum(axis=0) / is_known.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        stratified = _compute_stratum_frequencies(strata.to_numpy(), is_known, holds)
        crude = episodes.compute_contrast(is_known * overall)
        adjusted = episodes.compute_contrast(is_known * np.where(is_weather, stratified, overall))
        p_values = np.maximum(crude.compute_p_values(), adjusted.compute_p_values())
        p_values[(crude.lift > 1) != (adjusted.lift > 1)] = 1
        margin = crude.compute_margin()
    columns = {
        "lift": crude.lift,
        "lift_low": (crude.lift - margin).clip(0),
        "lift_high": crude.lift + margin,
        "significant": _select_discoveries(p_values),
        "adjusted_lift": adjusted.lift,
        "hours": episodes.observed,
    }
    rows = pl.DataFrame(
        {
            "group": [name for name in groups for _ in conditions],
            "condition": [each.name for each in conditions] * len(groups),
            "phrase": [each.phrase for each in conditions] * len(groups),
        }
        | {name: array.ravel() for name, array in columns.items()}
    )
    comparison = pl.when(pl.col("lift") > 1).then(pl.lit("more")).otherwise(pl.lit("less"))
    return (
        rows.fill_nan(None)
        .drop_nulls("lift")
        .with_columns(
            pl.col("^.*lift.*$").round(3),
            description=pl.when("significant").then(
                pl.format("{} common {}", comparison, "phrase")
            ),
        )
        .select(*ASSOCIATION_SCHEMA)
        .cast(ASSOCIATION_SCHEMA)
    )


class _EpisodeSums:
    """Sums over episodes, and over blocks of the episodes that start in the same few days."""

    def __init__(
        self,
        hours: pl.DataFrame,
        membership: NDArray[np.bool_],
        is_known: NDArray[np.bool_],
        holds: Floats,
    ) -> None:
        indices, self._first_rows = np.unique(hours["episode"].to_numpy(), return_index=True)
        time = hours.select(to_epoch_seconds()).to_series().to_numpy()
        block_days = np.clip(len(time) // 24 // _TARGET_BLOCK_COUNT, *_BLOCK_DAYS)
        blocks = (time[self._first_rows] - time[0]) // (block_days * DAY)
        block_starts = np.unique(blocks, return_index=True)[1]
        self._block_rows = list(map(slice, block_starts, [*block_starts[1:], None]))
        self._membership = membership[indices].astype(float)
        self._known, self._holds = self._sum_hours(is_known), self._sum_hours(holds)
        self._block_known = self._sum_blocks(self._known)
        self.observed = self._membership.T @ self._holds
        present, absent = (
            (np.add.reduceat(counts, block_starts) > 0).sum(axis=0)
            for counts in (self._holds, self._known - self._holds)
        )
        group_blocks = (self._block_known > 0).sum(axis=0)
        self._block_count = np.minimum(group_blocks, np.minimum(present, absent)).astype(float)

    def compute_contrast(self, probabilities: Floats) -> _Contrast:
        """Compare each group's counts with the `probabilities` (hours × conditions)."""
        episode_expected = self._sum_hours(probabilities)
        residuals = self._holds - episode_expected
        expected = self._membership.T @ episode_expected
        lift = self.observed / expected
        share = self._block_known.sum(axis=0) / self._known.sum(axis=0)
        block_residuals = self._sum_blocks(residuals)
        # The cluster-robust variance of the sum of (membership - share) × residual.
        all_residuals = np.stack([residuals[rows].sum(axis=0) for rows in self._block_rows])
        scores = block_residuals - share * all_residuals[:, None]
        weights = (
            self._block_known * (1 - 2 * share)
            + share**2
            * np.stack([self._known[rows].sum(axis=0) for rows in self._block_rows])[:, None]
        )
        scores -= weights / weights.sum(axis=0) * scores.sum(axis=0)
        block_variance = (
            (scores**2).sum(axis=0) * self._block_count / (self._block_count - 1).clip(1)
        )
        # That is too small for rare coincidences, so it is bounded by the variance of episodes
        # assigned to the group at random.
        null_variance = share * (1 - share) * (residuals**2).sum(axis=0)
        error = np.sqrt(np.maximum(block_variance, null_variance)) / expected
        # An excess must recur: one smog in one rainstorm is no association.
        coincidences = (self._sum_blocks(self._holds) > 0).sum(axis=0)
        block_count = np.where(
            lift > 1, np.minimum(self._block_count, coincidences), self._block_count
        )
        return _Contrast(lift, error, block_count)

    def _sum_hours(self, values: Floats | NDArray[np.bool_]) -> Floats:
        return np.add.reduceat(values, self._first_rows, dtype=np.float64)

    def _sum_blocks(self, values: Floats) -> Floats:
        """Sum `values` (episodes × conditions) to blocks × groups × conditions."""
        return np.stack([self._membership[rows].T @ values[rows] for rows in self._block_rows])


def _compute_stratum_frequencies(
    strata: NDArray[np.int64], is_known: NDArray[np.bool_], holds: Floats
) -> Floats:
    """Return, for each hour and condition, the condition's frequency in the hour's stratum."""
    frequencies = [
        np.bincount(strata, held) / np.bincount(strata, known).clip(1)
        for held, known in zip(holds.T, is_known.T, strict=True)
    ]
    return np.stack(frequencies, axis=1)[strata]


def _get_wallace_factor(degrees: Floats) -> Floats:
    return (8 * degrees + 1) / (8 * degrees + 3)


def _select_discoveries(p_values: Floats) -> NDArray[np.bool_]:
    ranks = np.arange(1, p_values.size + 1)
    thresholds = _FALSE_DISCOVERY_RATE * ranks / (p_values.size * (1 / ranks).sum())
    ordered = np.sort(p_values, axis=None)
    is_discovery: NDArray[np.bool_] = p_values <= ordered[ordered <= thresholds].max(initial=-1)
    return is_discovery
