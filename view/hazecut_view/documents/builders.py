"""Build the page's documents as JSON values. Long arrays are bytes, which encode as base64."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.air_quality.categories import CATEGORY_LABELS, WHO_DAILY_GUIDELINE
from hazecut_core.analysis.air_quality.daily_limits import (
    DAILY_LIMITS,
    MIN_HOURS_PER_DAY,
    aggregate_days,
    count_exceedances,
    get_default_limit,
)
from hazecut_core.analysis.records import Boundary
from hazecut_core.config.feeds import Attribution
from hazecut_core.model.locations import Area, Location, locate_sensors
from hazecut_core.model.pollutants import Pollutant
from hazecut_core.model.positions import DEFAULT_POSITION_DECIMALS, round_locations, round_rows
from hazecut_core.model.results import StationClusters, TypingResult
from hazecut_core.model.time import HOUR
from hazecut_view.documents.pollutant import apply_guideline_period

Document = dict[str, Any]

_TYPE_FIELDS = ("number", "name", "description", "mean_pm25", "by_hour", "by_month")
_LOCATION_FIELDS = ("sensor", "name", "since", "lat", "lon")
_MAX_DAILY_LIMIT = 1000  # µg/m³
_LIMIT_STEPS_PER_UNIT = 10  # Daily means have a resolution of 0.1 µg/m³.


@dataclass(frozen=True)
class Status:
    """Frames cover [`first`, `end`) and are expected up to `due`. Times are Unix seconds."""

    first: float | None
    end: float | None
    due: float | None
    now: float | None = None
    is_fresh: bool = False
    revision: float | None = None
    run: float | None = None
    episode_type: str | None = None
    settings: int | None = None  # A checksum of the inputs of the site document.


def build_site_document(
    name: str,
    area: Area,
    locations: Sequence[Location],
    timezone: str,
    position_decimals: int = DEFAULT_POSITION_DECIMALS,
    attributions: Sequence[Attribution] = (),
) -> Document:
    """Describe a site. A location's `x` and `y` are percent of `area` from its north-west corner.

    Positions are rounded to `position_decimals`. Weather stations are omitted, and so are
    locations that are too far outside `area` to be used.
    """
    sensors = [location for location in locations if location.role != "weather"]
    intervals = list(_iter_location_intervals(round_locations(sensors, position_decimals)))
    offsets_km = area.compute_offsets_km(
        [location.lat for location, _ in intervals], [location.lon for location, _ in intervals]
    )
    coordinates = (50 + offsets_km * (100, -100) / area.size_km).round(2).tolist()
    is_outside = area.find_outside(offsets_km).tolist()
    return {
        "name": name,
        "timezone": timezone,
        "size_km": area.size_km,
        "bounds": _compute_bounds(area),
        "attribution": attributions,
        "category_labels": CATEGORY_LABELS,
        "daily_guideline": WHO_DAILY_GUIDELINE,
        "daily_limits": {limit.name: limit.pm25 for limit in DAILY_LIMITS},
        "default_daily_limit": get_default_limit(timezone).name,
        "max_daily_limit": _MAX_DAILY_LIMIT,
        "locations": [
            {name: getattr(location, name) for name in _LOCATION_FIELDS}
            | {"until": until, "x": x, "y": y}
            for (location, until), (x, y), is_omitted in zip(
                intervals, coordinates, is_outside, strict=True
            )
            if not is_omitted
        ],
    }


def _compute_bounds(area: Area) -> dict[str, float]:
    """Return the edges of `area` in degrees."""
    lat, lon = area.lat, area.lon
    half_row, half_column = (lat[0] - lat[1]) / 2, (lon[1] - lon[0]) / 2
    edges = {
        "north": lat[0] + half_row,
        "south": lat[-1] - half_row,
        "west": lon[0] - half_column,
        "east": lon[-1] + half_column,
    }
    return {name: round(float(degrees), 6) for name, degrees in edges.items()}


def _iter_location_intervals(
    locations: Sequence[Location],
) -> Iterator[tuple[Location, int | None]]:
    """Yield each location that is ever in effect, with the time that it ends, if any."""
    histories = defaultdict(list)
    for location in locations:
        histories[location.sensor].append(location)
    for sensor, history in histories.items():
        starts = sorted({location.since or 0 for location in history})
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            yield locate_sensors(history, start)[sensor], end


def build_period_document(
    time: NDArray[np.int64],
    boundaries: Sequence[Boundary],
    episodes: Sequence[Document],
    **series: NDArray[Any],
) -> Document:
    """Each of `series` has one value per entry of `time` (Unix seconds), so gaps add no bytes."""
    return {
        "hours": (time // HOUR).astype("<i4").tobytes(),
        "series": {name: values.astype("<f4").tobytes() for name, values in series.items()},
        "boundaries": boundaries,
        "episodes": episodes,
    }


def build_daily_document(
    hours: pl.DataFrame, period: tuple[int, int], timezone: str, pollutant: Pollutant | None = None
) -> Document:
    """Tabulate the days and their exceedances. The arguments are those of `aggregate_days`.

    A saved report accepts any limit, so every limit is evaluated here: the valid days are ranked
    from the highest mean, and `exceedance_counts[i]` leading ranks exceed a limit of
    `i / limit_steps_per_unit` µg/m³. No day exceeds a limit past the end of that table.
    """
    days = apply_guideline_period(
        aggregate_days(hours, period, timezone), hours, timezone, pollutant
    )
    max_limit = int(days["mean"].fill_null(0).to_numpy().max(initial=0)) + 1
    limits = np.arange(max_limit * _LIMIT_STEPS_PER_UNIT + 1) / _LIMIT_STEPS_PER_UNIT
    counts = count_exceedances(days, limits)
    rank = pl.when("is_valid").then("mean").rank("ordinal", descending=True) - 1
    rows = days.with_columns(pl.col("day").to_physical(), rank=rank).drop("is_valid")
    return {
        "days": rows.to_dicts(),
        "min_hours": MIN_HOURS_PER_DAY,
        "limit_steps_per_unit": _LIMIT_STEPS_PER_UNIT,
        "exceedance_counts": counts[counts > 0].astype("<i4").tobytes(),
    }


def build_types_document(
    typing: TypingResult,
    stations: StationClusters | None,
    notes: Sequence[str],
    position_decimals: int = DEFAULT_POSITION_DECIMALS,
    type_count: int | None = None,
    paper: bool = False,
) -> Document:
    """Describe the episode types and station clusters. `notes` are shown below them.

    `type_count` is the number of types if the user set it. With `paper`, the types are HV's.
    """
    return {
        "type_count": type_count,
        "paper": paper,
        "types": [
            {name: getattr(episode_type, name) for name in _TYPE_FIELDS}
            | {"gei": episode_type.gei.round(2).tolist()}
            | {"field": episode_type.field.round(1).tolist()}
            for episode_type in typing.types
        ],
        "episodes": typing.episodes["start", "end", "mean_pm25", "peak_pm25", "type"].to_dicts(),
        "indices": typing.indices.to_dicts(),
        "notes": notes,
        "stations": stations
        and {
            "rows": round_rows(stations.stations.to_dicts(), position_decimals),
            "pollutants": stations.pollutants,
            "excluded": stations.left_out,
        },
    }
