"""Classify episodes into types, identically for files and for the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from hazecut_batch.clustering.indices import compute_validity_indices
from hazecut_batch.clustering.kmeans import Labels, Rows, count_distinct, fit_kmeans, rank_labels
from hazecut_batch.cnn.scoring import Softmax, score_geis
from hazecut_batch.types.description import describe_types
from hazecut_batch.types.grouping import RESTARTS, group_episodes, list_candidate_counts
from hazecut_batch.types.numbering import assign_type_numbers
from hazecut_batch.types.paper_features import (
    compute_bags_of_words,
    compute_histogram_vectors,
    select_top_classes,
)
from hazecut_core.analysis.episodes.segmentation import compute_episode_means
from hazecut_core.analysis.records import Episode, Frames
from hazecut_core.config.batch import MAX_TYPES
from hazecut_core.errors import HazecutError
from hazecut_core.model.explanation import PM25_SCALE, PollutantScale
from hazecut_core.model.locations import Area
from hazecut_core.model.results import INDEX_SCHEMA, TYPE_COLUMNS, CellMap, TypingResult
from hazecut_core.model.time import HOUR

MIN_EPISODES = 8
NO_MODEL_NOTE = "There is no CNN, so type_cnn is empty: `hazecut model fetch` gets one."

_EPISODE_SCHEMA = {"start": int, "end": int, "mean_pm25": float, "peak_pm25": float}


@dataclass(frozen=True)
class EpisodeMaps:
    """A site's episodes, each with its GEI and its mean PM2.5 map (`fields`, µg/m³)."""

    episodes: Sequence[Episode]
    geis: CellMap
    fields: CellMap
    area: Area
    timezone: str
    scale: PollutantScale = PM25_SCALE


def classify_episodes(
    frames: Frames,
    episodes: Sequence[Episode],
    area: Area,
    timezone: str,
    *,
    count: int | None = None,
    seed: int = 0,
    model: Path | None = None,
    paper: bool = False,
    scale: PollutantScale = PM25_SCALE,
) -> TypingResult:
    """Classify `episodes` by their maps in `frames`.

    `model` is the `.tflite` file for `type_cnn`. Descriptions use `area`, `timezone` and
    `scale`. For `count`, `seed` and `paper`, see `classify_maps`.
    """
    geis = compute_episode_means(frames.time, frames.level, episodes)
    fields = compute_episode_means(frames.time, frames.pm25, episodes)
    softmax = score_geis(model, geis, {})[0] if model else None
    maps = EpisodeMaps(episodes, geis, fields, area, timezone, scale)
    typing = classify_maps(maps, softmax, count=count, seed=seed, paper=paper)
    if typing.types and model is None:
        typing.notes.append(NO_MODEL_NOTE)
    return typing


def classify_maps(
    maps: EpisodeMaps,
    softmax: Softmax | None,
    *,
    count: int | None,
    seed: int,
    paper: bool = False,
    previous: TypingResult | None = None,
    last_type_number: int = 0,
) -> TypingResult:
    """Classify `maps` into `count` types (None: choose), with k-means seeded by `seed`.

    `softmax` holds the CNN's output for each GEI. With `paper`, `type` is the paper's HV
    clustering. Types are numbered from 1, the cleanest, unless they inherit the numbers of
    `previous`; new numbers then follow `last_type_number`.
    """
    if count is not None and not 2 <= count <= MAX_TYPES:
        raise HazecutError(f"the number of types must be from 2 to {MAX_TYPES}, not {count}")
    table = pl.DataFrame([vars(episode) for episode in maps.episodes], _EPISODE_SCHEMA)
    table = table.insert_column(2, ((pl.col("end") - pl.col("start")) // HOUR).alias("hours"))
    table = table.with_columns(pl.lit(None, pl.Int64).alias(name) for name in TYPE_COLUMNS)
    required_count, distinct_count = (
        max(MIN_EPISODES, (count or 0) + 1),
        count_distinct(maps.fields),
    )
    if distinct_count < required_count:
        note = (
            f"There are no types yet: they need {required_count} different episodes, "
            f"not {distinct_count}."
        )
        return TypingResult(
            [], table, maps.geis, maps.fields, pl.DataFrame(schema=INDEX_SCHEMA), [note]
        )

    hours, means = table["hours"].to_numpy().astype(float), table["mean_pm25"].to_numpy()
    features = {"hv": compute_histogram_vectors(maps.geis), "bow": compute_bags_of_words(maps.geis)}
    if softmax is not None:
        features["cnn"] = select_top_classes(softmax)
    previous_types = previous.types if previous else []
    grouping = group_episodes(maps.fields, hours, count, seed, previous_types, maps.scale)
    labels = rank_labels(grouping.labels, means, hours)
    is_chosen = pl.col("k") == int(labels.max())
    default_indices = compute_validity_indices(grouping.rows, grouping.labels_per_k)
    indices = {"default": default_indices.with_columns(chosen=is_chosen)}
    notes = []
    for name, rows in features.items():
        if fit := _fit_paper_kmeans(rows, count, seed):
            feature_labels, indices[name] = fit
            table = table.with_columns(
                pl.Series(f"type_{name}", rank_labels(feature_labels, means, hours))
            )
        else:
            notes.append(f"The GEIs are too alike for {name.upper()}, so type_{name} is empty.")
    if paper and "hv" in indices:
        labels = table["type_hv"].to_numpy()
    elif previous:
        labels = assign_type_numbers(labels, table, previous.episodes, last_type_number)

    types = describe_types(
        labels,
        table,
        maps.geis,
        maps.fields,
        grouping.level_weight,
        maps.area,
        maps.timezone,
        maps.scale,
    )
    scores = pl.concat(
        index_table.with_columns(features=pl.lit(name)) for name, index_table in indices.items()
    )
    table = table.with_columns(type=labels)
    return TypingResult(types, table, maps.geis, maps.fields, scores.select(*INDEX_SCHEMA), notes)


def _fit_paper_kmeans(
    rows: Rows, count: int | None, seed: int
) -> tuple[Labels, pl.DataFrame] | None:
    """Run unweighted k-means for each k, and select k = `count`, or else the best SC."""
    k_values = list_candidate_counts(rows, count)
    if k_values[-1] < 2:
        return None
    labels_per_k = [fit_kmeans(rows, k, seed, restarts=RESTARTS) for k in k_values]
    table = compute_validity_indices(rows, labels_per_k)
    best_index = (
        k_values.index(min(count, k_values[-1]))
        if count
        else int(np.argmax(table["sc"].to_numpy()))
    )
    return labels_per_k[best_index], table.with_columns(
        chosen=pl.int_range(len(k_values)) == best_index
    )
