"""Collect what explains the episodes of an analysis of files."""

from collections.abc import Sequence

import polars as pl

from hazecut_batch.explanation.pipeline import History
from hazecut_batch.stations.daily_means import compute_daily_means
from hazecut_batch.stations.stored_days import USABLE_FLAGS
from hazecut_core.analysis.episodes.measurements import (
    build_estimator,
    estimate_transport,
    has_subhourly_readings,
    measure_episodes,
)
from hazecut_core.analysis.episodes.segmentation import compute_map_means
from hazecut_core.analysis.records import Analysis, Episode
from hazecut_core.model.explanation import PollutantScale
from hazecut_core.readers.files import Readings


def build_history(
    readings: Readings,
    analysis: Analysis,
    episodes: Sequence[Episode],
    weather: pl.DataFrame,
    scale: PollutantScale,
    particle_hours: pl.DataFrame,
) -> History:
    """Measure `episodes`, those of `analysis`, from its sensor-hours and from `readings`.

    `particle_hours` are the sensor-hours with true PM2.5 in `pm25`, whatever the pollutant.
    """
    sensor_hours = analysis.sensor_hours
    raw_readings = readings.table if has_subhourly_readings(sensor_hours) else None
    estimator = build_estimator(sensor_hours, raw_readings, readings.locations)
    transports = [
        estimate_transport(estimator, previous, episode)
        for previous, episode in zip([None, *episodes], episodes, strict=False)
    ]
    usable = sensor_hours.select("time", "sensor", "flag", pm25="value").filter(
        pl.col("flag").is_in(USABLE_FLAGS)
    )
    return History(
        episodes=episodes,
        time=analysis.frames.time,
        mean=compute_map_means(analysis.frames.pm25),
        measurements=measure_episodes(episodes, transports, particle_hours),
        weather=weather,
        daily_means=compute_daily_means(usable, readings.timezone),
        timezone=readings.timezone,
        scale=scale,
        is_last_in_progress=True,
    )
