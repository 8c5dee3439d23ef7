"""Measure what needs individual sensors: each episode's transport, local increment and dust."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.analysis.episodes.dust import find_dust_hours
from hazecut_core.analysis.episodes.local_share import compute_hourly_increments
from hazecut_core.analysis.episodes.transport import TransportEstimator
from hazecut_core.analysis.records import Episode
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.explanation import Transport
from hazecut_core.model.locations import Location

# `local` and `total` are sums over hours. `dust_hours` is NaN without PM10.
MEASUREMENT_COLUMNS = ("from_direction", "speed_kmh", "local", "total", "dust_hours")

# The first sensor that a front reaches is often flagged `local`, and is no fault.
_IS_USABLE = pl.col("flag").fill_null("").is_in(["", "local"])


def measure_episodes(
    episodes: Sequence[Episode],
    transports: Sequence[Transport | None],
    sensor_hours: pl.DataFrame,
) -> NDArray[np.float64]:
    """Return `MEASUREMENT_COLUMNS` for each of `episodes`, with NaN for an unknown value.

    `transports` has one entry per episode, and `sensor_hours` covers them all.
    """
    usable = sensor_hours.select("time", "pm25", "pm10", "value", "flag").filter(_IS_USABLE)
    hours = (
        compute_hourly_increments(usable)
        .join(find_dust_hours(usable), on="time", how="full", coalesce=True)
        .select(
            to_epoch_seconds(),
            "local",
            "total",
            "is_dust",
            pl.col("is_dust").is_not_null().alias("has_pm10"),
        )
        .sort("time")
    )
    # Integer sums are exact, so a result does not depend on which episodes are measured together.
    thousandths = (hours.drop("time").cast(pl.Float64).fill_null(0).to_numpy() * 1000).round()
    sums = np.vstack([np.zeros(4), thousandths.cumsum(axis=0)])
    edges = hours["time"].to_numpy().searchsorted([(each.start, each.end) for each in episodes])
    local, total, dust_hours, pm10_hours = (sums[edges[:, 1]] - sums[edges[:, 0]]).T / 1000
    velocities = [
        (each.from_direction, each.speed_kmh) if each else (np.nan, np.nan) for each in transports
    ]
    return np.column_stack([velocities, local, total, np.where(pm10_hours, dust_hours, np.nan)])


def build_estimator(
    sensor_hours: pl.DataFrame, readings: pl.DataFrame | None, locations: Sequence[Location]
) -> TransportEstimator:
    """Index the `readings` of usable `sensor_hours`; an hour with no reading keeps its mean."""
    usable = sensor_hours.select("time", "sensor", "pm25", "flag").filter(_IS_USABLE).drop("flag")
    if readings is None:
        return TransportEstimator(usable, locations)
    rows = readings.select("time", pl.col("sensor").cast(pl.String), "pm25").drop_nulls()
    hour = pl.col("time").dt.truncate("1h")
    kept = rows.join(usable, left_on=[hour, "sensor"], right_on=["time", "sensor"], how="semi")
    expired = usable.join(rows.select(hour.unique()), on="time", how="anti")
    return TransportEstimator(pl.concat([kept, expired]), locations)


def has_subhourly_readings(sensor_hours: pl.DataFrame) -> bool:
    """Return whether the readings behind `sensor_hours` resolve time better than their means."""
    return bool((sensor_hours["count"] > 1).any())


def estimate_transport(
    estimator: TransportEstimator, previous: Episode | None, episode: Episode
) -> Transport | None:
    """Estimate the change from `previous` to `episode`. A gap between them hides it."""
    if previous is None or previous.end != episode.start:
        return None
    return estimator.estimate_boundary(episode.start, episode.mean_pm25 > previous.mean_pm25)
