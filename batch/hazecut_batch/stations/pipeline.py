"""Select the stations and pollutants that have enough data, and cluster them with MV-MTC."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from hazecut_batch.clustering.kmeans import Rows
from hazecut_batch.stations.daily_means import POLLUTANTS
from hazecut_batch.stations.mvmtc import fit_mvmtc
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_core.model.results import StationClusters

MIN_STATIONS = 4
MAX_STATIONS = 5000
MIN_DAYS = 7
# Gaps are filled with the network's mean, so a station with low coverage would appear average.
MIN_COVERAGE = 0.4

_AXES = ("lat", "lon")


def cluster_stations(
    daily: pl.DataFrame,
    pollutants: Sequence[str] | None = None,
    *,
    k: int | None = None,
    base: str = "kmeans++",
    seed: int = 0,
    locations: Sequence[Location] = (),
) -> StationClusters:
    """Cluster the stations of `daily`, a result of `compute_daily_means`, by `pollutants`.

    `pollutants` defaults to the most widely measured. `locations` fills `lat` and `lon`. For
    `k`, `base` and `seed`, see `fit_mvmtc`.
    """
    available = [name for name in POLLUTANTS if name in daily and daily[name].count()]
    if missing := [name for name in pollutants or () if name not in available]:
        raise HazecutError(
            f"there are no readings of {', '.join(missing)}; "
            f"the available pollutants are: {', '.join(available) or 'none'}"
        )
    if not available:
        raise HazecutError("there are no readings of any pollutant to cluster stations by")
    day_counts = daily.group_by("station").agg(pl.col(available).count(), pl.len()).sort("station")
    # The record's length is the 90th percentile, so one early sensor does not determine it.
    min_days = max(
        MIN_DAYS, math.ceil(MIN_COVERAGE * np.percentile(day_counts["len"], 90, method="lower"))
    )
    tasks = [
        name
        for name in available
        if name in (pollutants or _select_pollutants(day_counts, available, min_days))
    ]
    left_out = {
        row["station"]: f"needs {min_days} days of each pollutant, and has {', '.join(shortfalls)}"
        for row in day_counts.iter_rows(named=True)
        if (shortfalls := [f"{row[name]} of {name}" for name in tasks if row[name] < min_days])
    }
    station_names = [name for name in day_counts["station"] if name not in left_out]
    if len(station_names) < MIN_STATIONS:
        raise HazecutError(
            f"clustering needs {MIN_STATIONS} stations with {min_days} days of {', '.join(tasks)}, "
            f"and {len(station_names)} of {len(day_counts)} have that"
        )
    if len(station_names) > MAX_STATIONS:
        raise HazecutError(f"{len(station_names):,} stations exceed the limit of {MAX_STATIONS:,}")

    result = fit_mvmtc(build_task_array(daily, station_names, tasks), k, base, seed)
    latest = locate_sensors(locations)
    table = pl.DataFrame(
        {"station": station_names, "mvmtc": result.mvmtc, "cluster": result.cluster}
        | {"agreement": result.agreement.round(3)}
        | dict(zip(tasks, result.levels.T, strict=True))
        | {
            axis: [getattr(latest.get(name), axis, None) for name in station_names]
            for axis in _AXES
        },
        schema_overrides=dict.fromkeys(_AXES, pl.Float64),
    )
    sse = {"cluster": result.cluster_sse, "mvmtc": result.mvmtc_sse}
    sse |= dict(zip(tasks, result.level_sse, strict=True))
    return StationClusters(table, tasks, result.k, sse, left_out)


def build_task_array(
    daily: pl.DataFrame, stations: Sequence[str], pollutants: Sequence[str]
) -> Rows:
    """Pivot `daily` to `stations` × `pollutants` × days, with NaN for a gap."""
    rows = daily.filter(pl.col("station").is_in(stations))
    station = rows["station"].cast(pl.Enum(stations)).to_physical().to_numpy()
    days, day = np.unique(rows["day"].to_numpy(), return_inverse=True)
    tasks = np.full((len(stations), len(pollutants), len(days)), np.nan)
    tasks[station, :, day] = rows.select(pollutants).to_numpy()
    return tasks


def _select_pollutants(day_counts: pl.DataFrame, pollutants: list[str], min_days: int) -> list[str]:
    """Add pollutants, most widely measured first, while a third of the stations have them all."""
    has_min_days = {name: day_counts[name] >= min_days for name in pollutants}
    first, *others = sorted(pollutants, key=lambda name: -has_min_days[name].sum())
    selected, has_all_selected = [first], has_min_days[first]
    for name in others:
        if (has_all_selected & has_min_days[name]).sum() >= max(
            MIN_STATIONS, has_min_days[first].sum() / 3
        ):
            selected, has_all_selected = [*selected, name], has_all_selected & has_min_days[name]
    return selected
