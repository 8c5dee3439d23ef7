"""Read the output directory of `analyze` back into a `Result`.

A directory of release 0.1 lacks the explanation, the locations, the frames' support and scores,
and the validity indices. These load as empty tables and neutral values.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import msgspec
import numpy as np
import polars as pl

from hazecut.analysis.options import AnalysisOptions
from hazecut.analysis.outputs import FORMAT_VERSION
from hazecut.analysis.pollutant import map_column_names
from hazecut.analysis.result import Result
from hazecut.export.conversions import build_boundary_table
from hazecut_batch.types.description import describe_types
from hazecut_core.analysis.episodes.segmentation import compute_episode_means
from hazecut_core.analysis.records import Analysis, Boundary, Episode, Frames
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.weather import HOURLY_WEATHER_QUANTITIES
from hazecut_core.errors import HazecutError, check_version
from hazecut_core.model.explanation import (
    ASSOCIATION_SCHEMA,
    EPISODE_SCHEMA,
    EVENT_SCHEMA,
    HOT_SPOT_SCHEMA,
    PM25_SCALE,
    Explanation,
    PollutantScale,
    build_pm25_scale,
)
from hazecut_core.model.locations import Area, Location
from hazecut_core.model.pollutants import find_pollutant
from hazecut_core.model.results import INDEX_SCHEMA, TYPE_COLUMNS, EpisodeType, TypingResult
from hazecut_core.spreadsheet import unescape_formula

_TIME_COLUMNS = {"time", "detected_at", "start", "end", "peak_time"}
_UTC_TIME = pl.Datetime("ms", "UTC")
_SPAN_SCHEMA = {"start": int, "end": int, "hours": int, "mean_pm25": float, "peak_pm25": float}
_SENSOR_HOUR_SCHEMA = {"time": _UTC_TIME, "sensor": str, "pm25": float, "flag": str} | {
    "value": float,
    "count": int,
    "calibration": str,
}
_WEATHER_SCHEMA = {"time": _UTC_TIME} | dict.fromkeys(HOURLY_WEATHER_QUANTITIES, float)
_REQUIRED_FILES = ("run.json", "frames.npz", "boundaries.csv", "episodes.csv", "sensor_hours.csv")


def read_result(directory: Path) -> Result:
    """Read the result in `directory`, raising `HazecutError` if it is incomplete or damaged."""
    for name in _REQUIRED_FILES:
        if not (directory / name).is_file():
            raise HazecutError(f"{directory} is not a result of `analyze`: it has no {name}")
    try:
        run = json.loads((directory / "run.json").read_bytes())
        check_version(f"the result in {directory}", run["format"], FORMAT_VERSION)
        return _build_result(directory, run)
    except (KeyError, ValueError, EOFError, BadZipFile, pl.exceptions.PolarsError) as error:
        raise HazecutError(f"the result in {directory} is damaged: {error!r}") from error


def _build_result(directory: Path, run: dict[str, Any]) -> Result:
    settings = run["settings"]
    area, options = msgspec.convert(settings, Area), _parse_options(run)
    pm25_scale = build_pm25_scale(settings.get("unhealthy", PM25_SCALE.unhealthy))
    scale = options.pollutant.scale if options.pollutant else pm25_scale

    def read_table(name: str, schema: Mapping[str, Any]) -> pl.DataFrame:
        return _read_csv(directory / f"{name}.csv", pl.Schema(schema), options.quantity)

    frames = _read_frames(directory / "frames.npz", options.quantity)
    boundary_schema = {**build_boundary_table([]).schema, "time": int, "detected_at": int}
    boundaries = [Boundary(**row) for row in read_table("boundaries", boundary_schema).to_dicts()]
    sensor_hours = read_table("sensor_hours", _SENSOR_HOUR_SCHEMA)
    sensor_hours = sensor_hours.with_columns(pl.col("flag", "calibration").fill_null(""))
    episodes = read_table("episodes", _SPAN_SCHEMA | dict.fromkeys(TYPE_COLUMNS, int))
    spans = msgspec.convert(episodes.to_dicts(), list[Episode])
    start, end = (
        int(datetime.fromisoformat(settings[key]).timestamp()) for key in ("start", "end")
    )
    return Result(
        options=options,
        area=area,
        locations=msgspec.convert(run.get("locations", []), list[Location]),
        timezone=settings["timezone"],
        period=(start, end),
        analysis=Analysis(sensor_hours, frames, boundaries),
        spans=spans,
        typing=_restore_typing(run, frames, spans, episodes, area, scale),
        explanation=Explanation(
            read_table("episodes", EPISODE_SCHEMA),
            read_table("events", EVENT_SCHEMA),
            read_table("associations", ASSOCIATION_SCHEMA),
            read_table("hot_spots", HOT_SPOT_SCHEMA),
        ),
        weather=read_table("weather", _WEATHER_SCHEMA),
        scale=scale,
        model=settings["model"] and Path(settings["model"]),
        reading_notes=[],
        saved_summary=run["summary"],
    )


def _parse_options(run: dict[str, Any]) -> AnalysisOptions:
    settings = run["settings"]
    fields = {key: settings[key] for key in AnalysisSettings.__struct_fields__ if key in settings}
    return AnalysisOptions(
        msgspec.convert(fields, AnalysisSettings),
        site=None,
        seed=run["seed"],
        centre=tuple(settings["centre"]),
        pollutant=find_pollutant(settings.get("pollutant", "pm25")),
        **{key: settings[key] for key in ("model", "paper", "size_km", "cells", "types")},
    )


def _read_csv(path: Path, schema: pl.Schema, quantity: str) -> pl.DataFrame:
    """Read the columns of `schema` from `path`. An absent file is empty, and a column null."""
    if not path.exists():
        return schema.to_frame()
    internal_names = {public: name for name, public in map_column_names(quantity).items()}
    texts = pl.read_csv(path.read_bytes(), infer_schema=False).rename(internal_names, strict=False)
    texts = texts.with_columns(
        pl.lit(None, pl.String).alias(name) for name in schema if name not in texts
    )
    return pl.DataFrame([_parse_column(texts[name], dtype) for name, dtype in schema.items()])


def _parse_column(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    if texts.name in _TIME_COLUMNS:
        times = texts.str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="ms", time_zone="UTC")
        return times.dt.epoch("s") if dtype.is_integer() else times
    if dtype == pl.Boolean:
        return texts == "true"
    if dtype == pl.String:
        return texts.replace({text: unescape_formula(text) for text in texts.drop_nulls().unique()})
    return texts.cast(dtype)


def _read_frames(path: Path, quantity: str) -> Frames:
    with np.load(path) as arrays:
        level = arrays["level"]
        has_frame = level[:, 0, 0] > 0
        columns = (
            arrays["time"],
            arrays[quantity],
            level,
            arrays.get("support", np.ones_like(level)),
            arrays.get("sensors", np.zeros(len(level), np.int64)),
            arrays.get("score", np.zeros(len(level))),
        )
    return Frames(*(column[has_frame] for column in columns))


def _restore_typing(
    run: dict[str, Any],
    frames: Frames,
    spans: list[Episode],
    episodes: pl.DataFrame,
    area: Area,
    scale: PollutantScale,
) -> TypingResult:
    """Recompute the types' maps and statistics from their episodes, keeping the saved words."""
    geis = compute_episode_means(frames.time, frames.level, spans)
    fields = compute_episode_means(frames.time, frames.pm25, spans)
    types = []
    if saved_types := run["types"]:
        level_weight = saved_types[0].get("level_weight", EpisodeType.level_weight)
        numbers, timezone = episodes["type"].to_numpy(), run["settings"]["timezone"]
        computed = describe_types(
            numbers, episodes, geis, fields, level_weight, area, timezone, scale
        )
        types = [
            replace(each, name=saved["name"], description=saved["description"])
            for each, saved in zip(computed, saved_types, strict=True)
        ]
    indices = pl.DataFrame(run.get("indices", []), INDEX_SCHEMA)
    return TypingResult(types, episodes, geis, fields, indices, run.get("type_notes", []))
