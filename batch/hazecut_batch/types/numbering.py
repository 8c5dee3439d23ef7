"""Keep type numbers stable from one nightly run to the next."""

import numpy as np
import polars as pl

from hazecut_batch.clustering.kmeans import Labels

# Minimum Jaccard index of their hours for a previous type and a new cluster to be one type.
_MIN_OVERLAP = 0.34


def assign_type_numbers(
    ranks: Labels, episodes: pl.DataFrame, previous: pl.DataFrame, last_type_number: int
) -> Labels:
    """Map `ranks`, the cluster of each row of `episodes`, to type numbers.

    A cluster takes the number of the type in `previous` whose hours it shares, or else the next
    number after `last_type_number`. Numbers are never reused, so a name in `types.names` cannot
    pass to a different type.
    """
    midpoints = episodes.select("hours", rank=ranks, at=(pl.col("start") + pl.col("end")) // 2)
    shared_hours = (
        midpoints.join_asof(previous.select("start", "end", "type"), left_on="at", right_on="start")
        .filter(pl.col("at") < pl.col("end"), pl.col("type").is_not_null())
        .group_by("rank", "type")
        .agg(pl.sum("hours"))
    )
    hours = pl.col("hours")
    overlap = hours / (hours.sum().over("rank") + hours.sum().over("type") - hours)
    matches = shared_hours.filter(overlap >= _MIN_OVERLAP).sort(-hours, "rank", "type")
    numbers: dict[int, int] = {}
    for rank, number, _ in matches.rows():
        if rank not in numbers and number not in numbers.values():
            numbers[rank] = number
    unmatched_ranks = sorted(set(ranks.tolist()) - numbers.keys())
    numbers |= {
        rank: number for number, rank in enumerate(unmatched_ranks, start=last_type_number + 1)
    }
    return np.array([numbers[rank] for rank in ranks])
