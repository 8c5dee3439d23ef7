"""Compute each type's statistics, name and description."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from hazecut_batch.clustering.kmeans import Labels, Rows, compute_centers
from hazecut_core.analysis.episodes.matching import compute_signatures
from hazecut_core.analysis.levels import to_concentration, to_log
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.explanation import PollutantScale
from hazecut_core.model.locations import Area
from hazecut_core.model.regions import describe_cells_region
from hazecut_core.model.results import CellMap, EpisodeType
from hazecut_core.model.time import HOUR

_HOTSPOT_RATIO = 1.25  # Mean of the top decile of cells, divided by the median.
_CLEAN_PERCENTILE = 90  # A type is named clean only if this percentile of its episodes is.


def describe_types(
    numbers: Labels,
    episodes: pl.DataFrame,
    geis: CellMap,
    fields: CellMap,
    level_weight: float,
    area: Area,
    timezone: str,
    scale: PollutantScale,
) -> list[EpisodeType]:
    """Return one `EpisodeType` per distinct value of `numbers`, in ascending order.

    `numbers`, `episodes`, `geis` and `fields` (mean PM2.5, µg/m³) have one entry per episode.
    `level_weight` is the grouping's. Descriptions use `area`'s coordinates and the words of
    `scale`. Hours are counted in `timezone`.
    """
    hours, means = episodes["hours"].to_numpy(), episodes["mean_pm25"].to_numpy()
    type_numbers, groups = np.unique(numbers, return_inverse=True)
    log_fields = to_log(fields).reshape(len(fields), -1)
    centroid_fields = to_concentration(compute_centers(log_fields, groups, hours)).reshape(
        -1, *fields.shape[1:]
    )
    offsets = (
        compute_signatures(fields, level_weight)
        - compute_signatures(centroid_fields, level_weight)[groups]
    )
    distances = np.linalg.norm(offsets, axis=1)
    by_hour, by_month = _count_hours_by_period(episodes, groups, timezone)

    types = []
    for group, (number, field) in enumerate(
        zip(type_numbers.tolist(), centroid_fields, strict=True)
    ):
        is_member = groups == group
        mean, region = (
            float(np.average(means[is_member], weights=hours[is_member])),
            _find_hotspot_region(field),
        )
        grade = _describe_grade(means[is_member], scale)
        description = (
            f"{scale.label} averages {_format_quartiles(means[is_member])} {scale.unit} "
            f"and is {_describe_distribution(region, field, area)}. "
            f"It lasts {_format_quartiles(hours[is_member])} hours."
        )
        # A small type's own spread is unreliable, so the whole site's is a lower bound.
        p95_distance = max(np.percentile(distances[is_member], 95), np.percentile(distances, 95))
        types.append(
            EpisodeType(
                number=number,
                name=f"{grade}, {region}" if region else grade,
                description=description,
                episodes=int(is_member.sum()),
                hours=int(hours[is_member].sum()),
                mean_pm25=round(mean, 2),
                gei=np.average(geis[is_member], axis=0, weights=hours[is_member]),
                field=field,
                reach=1.5 * float(p95_distance),
                by_hour=tuple(by_hour[group].tolist()),
                by_month=tuple(by_month[group].tolist()),
                level_weight=level_weight,
            )
        )
    types = _qualify_duplicates(types, lambda each: f", about {each.mean_pm25:.0f}")
    return _qualify_duplicates(types, lambda each: f" ({each.number})")


def _describe_grade(means: Rows, scale: PollutantScale) -> str:
    """Name the grade, or the range of grades, of the middle half of the episode `means`."""
    bounds, words = zip(*scale.grades, strict=True)
    low, high, top = np.digitize(np.percentile(means, (25, 75, _CLEAN_PERCENTILE)), bounds[1:])
    low_word = scale.mixed_grade if low == 0 and top > 0 else words[low]
    if high <= max(low, 1):
        return low_word
    return f"{low_word.removesuffix(' ' + scale.label)} to {words[high]}"


def _qualify_duplicates(
    types: list[EpisodeType], get_suffix: Callable[[EpisodeType], str]
) -> list[EpisodeType]:
    name_counts = Counter(each.name for each in types)
    return [
        replace(each, name=each.name + get_suffix(each)) if name_counts[each.name] > 1 else each
        for each in types
    ]


def _count_hours_by_period(
    episodes: pl.DataFrame, groups: Labels, timezone: str
) -> tuple[Labels, Labels]:
    """Count each group's hours by local hour of the day and by month."""
    hourly = episodes.select(time=pl.int_ranges("start", "end", HOUR), group=groups).explode("time")
    local = to_datetime().dt.convert_time_zone(timezone)
    group, hour, month = hourly.select("group", hour=local.dt.hour(), month=local.dt.month())
    counts = np.zeros((groups.max() + 1, 24, 12), np.intp)
    np.add.at(counts, (group.to_numpy(), hour.to_numpy(), month.to_numpy() - 1), 1)
    return counts.sum(axis=2), counts.sum(axis=1)


def _format_quartiles(values: Rows) -> str:
    low, high = (f"{quartile:.0f}" for quartile in np.percentile(values, (25, 75)))
    return low if low == high else f"{low} to {high}"


def _find_hotspot_region(field: CellMap) -> str | None:
    is_top_decile = field >= np.percentile(field, 90)
    if field[is_top_decile].mean() <= _HOTSPOT_RATIO * np.median(field) + 1:
        return None
    return describe_cells_region(is_top_decile)


def _describe_distribution(region: str | None, field: CellMap, area: Area) -> str:
    if region is None:
        return "even across the area"
    row, column = np.unravel_index(field.argmax(), field.shape)
    coordinates = f"{area.lat[row]:.3f}, {area.lon[column]:.3f}"
    return f"highest in the {region}, about {field.max():.0f} at {coordinates}"
