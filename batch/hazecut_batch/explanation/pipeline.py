"""Explain episodes, identically for files and for the store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_batch.explanation.associations import compute_associations
from hazecut_batch.explanation.conditions import (
    find_country,
    list_calendar_conditions,
    list_weather_conditions,
)
from hazecut_batch.explanation.event_table import build_event_rows
from hazecut_batch.explanation.events import find_events
from hazecut_batch.explanation.narrative import describe_event, describe_type_context
from hazecut_core.analysis.episodes.local_share import find_hot_spots
from hazecut_core.analysis.episodes.measurements import MEASUREMENT_COLUMNS
from hazecut_core.analysis.episodes.phases import classify_phase, get_previous_mean
from hazecut_core.analysis.records import Episode
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.explanation import (
    EPISODE_SCHEMA,
    EVENT_SCHEMA,
    PHASES,
    Explanation,
    PollutantScale,
    join_episodes,
)
from hazecut_core.model.results import TypingResult

_MIN_DUST_HOURS = 2


@dataclass(frozen=True)
class History:
    """What is known of a site's `episodes`, apart from their types.

    `mean` is the site's mean in each of their hours, at `time` (Unix seconds). `measurements` is
    from `measure_episodes`, `weather` from `compute_hourly_weather`, and `daily_means` from
    `compute_daily_means`.
    """

    episodes: Sequence[Episode]
    time: NDArray[np.int64]
    mean: NDArray[np.float64]
    measurements: NDArray[np.float64]
    weather: pl.DataFrame
    daily_means: pl.DataFrame
    timezone: str
    scale: PollutantScale
    is_last_in_progress: bool


def explain_episodes(history: History, typing: TypingResult) -> tuple[Explanation, TypingResult]:
    """Explain `history`. Also return `typing`, with each type's description and its notes extended.

    `typing` classifies `history.episodes`, but may lack the last of them.
    """
    if not history.episodes:
        return Explanation(), typing
    episodes, hours = _build_episode_table(history), _build_hour_table(history)
    events = find_events(history.time, history.mean, history.episodes, history.scale)
    event_numbers: list[int | None] = [None] * len(episodes)
    for number, event in enumerate(events, start=1):
        event_numbers[event.start : event.stop] = [number] * len(event)
    episodes = episodes.with_columns(event=pl.Series(event_numbers, dtype=pl.Int64)).join(
        typing.episodes.select("start", "type"), on="start", how="left", maintain_order="left"
    )
    country = find_country(history.timezone)
    explanation = Explanation(
        episodes=episodes.select(*EPISODE_SCHEMA),
        events=_build_event_table(history, events, episodes, hours),
        associations=_test_groups(episodes, hours, country),
        hot_spots=find_hot_spots(history.daily_means),
    )
    if country is None:
        note = f"Holidays are not tested: the time zone {history.timezone} names no country."
        typing = replace(typing, notes=[*typing.notes, note])
    return explanation, _extend_descriptions(typing, explanation)


def _build_episode_table(history: History) -> pl.DataFrame:
    episodes = history.episodes
    table = pl.DataFrame([vars(episode) for episode in episodes]).hstack(
        pl.DataFrame(history.measurements, MEASUREMENT_COLUMNS, orient="row").fill_nan(None)
    )
    hourly_means = np.split(history.mean, history.time.searchsorted(table["start"].to_numpy()[1:]))
    phases = [
        classify_phase(means, get_previous_mean(previous, episode), has_direction, history.scale)
        for previous, episode, means, has_direction in zip(
            [None, *episodes],
            episodes,
            hourly_means,
            table["from_direction"].is_not_null(),
            strict=False,
        )
    ]
    return table.with_columns(
        phase=pl.Series(phases),
        provisional=(pl.int_range(pl.len()) == len(episodes) - 1) & history.is_last_in_progress,
        local_share=(pl.col("local") / pl.col("total")).fill_nan(None).round(3),
        coarse_dust=pl.col("dust_hours") >= _MIN_DUST_HOURS,
    )


def _build_hour_table(history: History) -> pl.DataFrame:
    starts = np.array([episode.start for episode in history.episodes])
    episode_indices = starts.searchsorted(history.time, "right") - 1
    return (
        pl.DataFrame({"time": history.time, "mean_pm25": history.mean, "episode": episode_indices})
        .with_columns(to_datetime())
        .join(history.weather, on="time", how="left", maintain_order="left")
        .with_columns(
            local_time=pl.col("time")
            .dt.convert_time_zone(history.timezone)
            .dt.replace_time_zone(None)
        )
    )


def _build_event_table(
    history: History, events: Sequence[range], episodes: pl.DataFrame, hours: pl.DataFrame
) -> pl.DataFrame:
    rows = build_event_rows(events, episodes, hours, history.scale.unhealthy)
    rows.sort(key=lambda row: -row["excess"])
    for rank, row in enumerate(rows, start=1):
        row |= {"rank": rank, "description": describe_event(row, history.timezone, history.scale)}
    return pl.DataFrame(rows, EVENT_SCHEMA)


def _test_groups(episodes: pl.DataFrame, hours: pl.DataFrame, country: str | None) -> pl.DataFrame:
    values = {"type": episodes["type"].drop_nulls().unique().sort().to_list(), "phase": PHASES}
    groups = {
        f"{column}={value}": is_member.to_numpy()
        for column, column_values in values.items()
        for value in column_values
        if (is_member := episodes[column].eq_missing(value)).any()
    }
    years = range(hours["local_time"][0].year, hours["local_time"][-1].year + 1)
    conditions = list_weather_conditions() + list_calendar_conditions(country, years)
    return compute_associations(hours, groups, conditions)


def _extend_descriptions(typing: TypingResult, explanation: Explanation) -> TypingResult:
    next_type = pl.col("type").shift(-1)
    is_transition = (pl.col("end") == pl.col("start").shift(-1)) & (next_type != pl.col("type"))
    episodes = join_episodes(typing.episodes, explanation).with_columns(
        next_type=pl.when(is_transition).then(next_type)
    )
    names = {each.number: each.name for each in typing.types}
    types = [
        replace(each, description=f"{each.description} {context}")
        for each in typing.types
        for context in [
            describe_type_context(each.number, episodes, explanation.associations, names)
        ]
    ]
    return replace(typing, types=types)
