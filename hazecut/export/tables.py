"""Stream tables from the store in chunks, and write them as CSV or Parquet."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from hazecut.export.conversions import build_boundary_table
from hazecut.export.selection import Selection
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.explanation import convert_times
from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.readers.sensors.locations import join_coordinates
from hazecut_core.spreadsheet import write_csv
from hazecut_core.storage.queries.forecasts import read_forecast_rows
from hazecut_core.storage.queries.runs import load_explanation, read_events
from hazecut_core.storage.queries.series import read_boundaries
from hazecut_core.storage.queries.weather import WEATHER_HOUR
from hazecut_core.storage.tables import FRAME, HELD, READING, SENSOR_HOUR
from hazecut_stream.ingest.held import HoldReason

_MAX_ISO_SECONDS = 253_402_300_800  # The year 10000.


def iter_readings(selection: Selection) -> Iterator[pl.DataFrame]:
    locations = load_site_locations(selection.site)
    for rows in selection.iter_chunks(READING):
        yield join_coordinates(
            rows.select("time", pl.col("node").alias("sensor"), *QUANTITIES), locations
        )


def iter_held_readings(selection: Selection) -> Iterator[pl.DataFrame]:
    """Select by time of arrival. `time` is the device's, with no `Z` where it gave no offset."""
    stated_time = pl.when(pl.col("stated_time") < _MAX_ISO_SECONDS).then(pl.col("stated_time"))
    is_local = pl.col("reason") == HoldReason.NO_OFFSET.value
    suffix = pl.when(is_local).then(pl.lit("")).otherwise(pl.lit("Z"))
    for rows in selection.iter_chunks(HELD):
        text = to_datetime("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.f") + suffix
        yield rows.with_columns(time=stated_time).select(
            text,
            pl.col("node").alias("sensor"),
            *QUANTITIES,
            "reason",
            to_datetime("received"),
            "stated_time",
        )


def iter_sensor_hours(selection: Selection) -> Iterator[pl.DataFrame]:
    for rows in selection.iter_chunks(SENSOR_HOUR):
        count = pl.col("count").cast(pl.Int64)
        calibration = pl.col("calibration").fill_null("")
        yield rows.select("time", "sensor", "pm25", "flag", "value", count, calibration)


def iter_weather(selection: Selection) -> Iterator[pl.DataFrame]:
    return selection.iter_chunks(WEATHER_HOUR)


def iter_frames(selection: Selection) -> Iterator[pl.DataFrame]:
    for rows in selection.iter_chunks(FRAME):
        cells = rows.select("time", "row", "col", "lat", "lon", "pm25", "level")
        yield cells.with_columns(pl.col("row", "col", "level").cast(pl.Int64))


def iter_boundaries(selection: Selection) -> Iterator[pl.DataFrame]:
    store, site = selection.store, selection.site.name
    yield build_boundary_table(read_boundaries(store, site, selection.start, selection.end))


def iter_episodes(selection: Selection) -> Iterator[pl.DataFrame]:
    yield convert_times(selection.read_episode_table())


def iter_events(selection: Selection) -> Iterator[pl.DataFrame]:
    store, site = selection.store, selection.site.name
    yield convert_times(read_events(store, site, selection.start, selection.end))


def iter_associations(selection: Selection) -> Iterator[pl.DataFrame]:
    """Ignore the period: the last nightly run tested the whole history."""
    yield load_explanation(selection.store, selection.site.name).associations


def iter_hot_spots(selection: Selection) -> Iterator[pl.DataFrame]:
    """Ignore the period, as `iter_associations` does."""
    yield load_explanation(selection.store, selection.site.name).hot_spots


def iter_forecasts(selection: Selection) -> Iterator[pl.DataFrame]:
    """Select by the forecast hour, not by the time of issue."""
    yield read_forecast_rows(selection.store, selection.site.name, selection.start, selection.end)


TABLES: dict[str, Callable[[Selection], Iterator[pl.DataFrame]]] = {
    "readings": iter_readings,
    "sensor-hours": iter_sensor_hours,
    "frames": iter_frames,
    "boundaries": iter_boundaries,
    "episodes": iter_episodes,
    "events": iter_events,
    "associations": iter_associations,
    "hot-spots": iter_hot_spots,
    "weather": iter_weather,
    "forecasts": iter_forecasts,
    "held": iter_held_readings,
}


def write_table(
    read_chunks: Callable[[], Iterator[pl.DataFrame]], path: Path, is_parquet: bool
) -> int:
    """Write the chunks to `path` and return the row count. Empty quantities of sensors are omitted.

    The first chunk usually shows which those are. If not, the file is written a second time.
    """
    chunks = read_chunks()
    if (first := next(chunks, None)) is None:
        return 0
    omitted = set(QUANTITIES) - {"pm25"} if "sensor" in first else set()
    row_count = 0

    def track_columns(chunk: pl.DataFrame) -> pl.DataFrame:
        nonlocal row_count
        row_count += chunk.height
        omitted.difference_update(column.name for column in chunk if column.count())
        return chunk

    write_chunks = _write_parquet if is_parquet else _write_csv
    first = track_columns(first).drop(omitted, strict=False)
    omitted_count = len(omitted)
    rest = (chunk.select(first.columns) for chunk in map(track_columns, chunks))
    write_chunks(first, (chunk for chunk in rest if len(omitted) == omitted_count), path)
    if len(omitted) < omitted_count:
        row_count = 0
        chunks = (track_columns(chunk.drop(omitted, strict=False)) for chunk in read_chunks())
        write_chunks(next(chunks), chunks, path)
    return row_count


def _write_csv(first: pl.DataFrame, rest: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        write_csv(first, file)
        for chunk in rest:
            write_csv(chunk, file, header=False)


def _write_parquet(first: pl.DataFrame, rest: Iterable[pl.DataFrame], path: Path) -> None:
    from pyarrow import parquet  # Imported lazily: CSV does not need it.

    with parquet.ParquetWriter(path, first.to_arrow().schema, compression="zstd") as writer:
        for chunk in chain([first], rest):
            writer.write_table(chunk.to_arrow())
