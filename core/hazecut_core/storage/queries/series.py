"""Write and read sensor-hours, frames, boundaries and episodes."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import polars as pl

from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak, split_episodes
from hazecut_core.analysis.records import Analysis, Boundary, Episode, Frames
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.locations import Area
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.fits import CALIBRATION_FIT, write_fits
from hazecut_core.storage.tables import BOUNDARY, EPISODE, FRAME, SENSOR_HOUR, TOWN_HOUR, Table

# No detector backdates a boundary by more than this from the hour of its detection.
_MAX_BACKDATING_SECONDS = DAY

# Fewer frames than this, followed by a gap this long, are isolated: attributed to a wrong clock.
_MIN_HISTORY_FRAMES = 24
_ISOLATION_GAP_SECONDS = 30 * DAY

_BOUNDARY_COLUMNS = {
    "time": int,
    "detected_at": int,
    "kind": str,
    "score": float,
    "before": float,
    "after": float,
}
_EPISODE_COLUMNS = {"time": int, "end": int, "mean_pm25": float, "peak_pm25": float}


def write_analysis(
    store: Store, site: str, area: Area, analysis: Analysis, start: int, end: int
) -> None:
    """Store `analysis`, replacing the frames, boundaries and episodes in [`start`, `end`)."""
    write_hours(store, site, area, analysis, start, end)
    write_boundaries(store, site, analysis.boundaries, start, end)


def write_hours(
    store: Store, site: str, area: Area, analysis: Analysis, start: int, end: int
) -> None:
    """Upsert the sensor-hours of `analysis`; replace the frames and fits of [`start`, `end`)."""
    # Never deleted here: a sensor-hour may be the only record of its readings.
    store.write(SENSOR_HOUR, site, analysis.sensor_hours)
    write_fits(store, site, analysis.fits, start, end)
    _replace_rows(store, FRAME, site, _build_frame_rows(area, analysis.frames), start, end)
    _replace_rows(store, TOWN_HOUR, site, _build_town_rows(analysis), start, end)


def write_boundaries(
    store: Store, site: str, boundaries: Sequence[Boundary], start: int, end: int
) -> None:
    """Replace the boundaries detected from `start` to `end`, and recompute their episodes."""
    new_times = {boundary.time for boundary in boundaries}
    stored = read_boundaries(store, site, start - _MAX_BACKDATING_SECONDS, end)
    if stale := [
        old.time for old in stored if old.detected_at > start and old.time not in new_times
    ]:
        store.delete_rows(BOUNDARY, site, stale[0], stale[-1] + 1)
    rows = pl.DataFrame([astuple(new) for new in boundaries], _BOUNDARY_COLUMNS, orient="row")
    store.write(BOUNDARY, site, rows.with_columns(to_datetime()))
    _refresh_episodes(store, site, start, end)


def delete_frames_from(store: Store, site: str, start: int) -> None:
    """Delete the frames, boundaries and episodes from `start` on, and those days' fits."""
    for table in (TOWN_HOUR, FRAME, BOUNDARY, EPISODE):
        store.delete_rows(table, site, start)
    store.delete_rows(CALIBRATION_FIT, site, start + DAY)


def find_history_start(store: Store, site: str, start: float | None = None) -> float | None:
    """Return the time of the first frame from `start` on, skipping isolated frames.

    The site's latest frames are never skipped. A query for their period still finds skipped ones.
    """
    first_time = store.get_first_time(TOWN_HOUR, site, start)
    while first_time is not None:
        window_end = first_time + _ISOLATION_GAP_SECONDS
        rows = store.read(TOWN_HOUR, site, first_time, window_end, fields=["sensors"])
        if not 0 < len(rows) < _MIN_HISTORY_FRAMES:
            break
        next_time = store.get_first_time(TOWN_HOUR, site, window_end)
        if next_time is None or next_time - rows["time"][-1].timestamp() < _ISOLATION_GAP_SECONDS:
            break
        first_time = next_time
    return first_time


def read_analysis(
    store: Store, site: str, start: float | None = None, end: float | None = None
) -> Analysis:
    """Return the sensor-hours, frames and boundaries in [`start`, `end`), in Unix seconds."""
    return Analysis(
        store.read(SENSOR_HOUR, site, start, end).cast({"count": pl.Int64}),
        read_frames(store, site, start, end),
        read_boundaries(store, site, start, end),
    )


def read_frames(
    store: Store, site: str, start: float | None = None, end: float | None = None
) -> Frames:
    """Return the complete frames in [`start`, `end`), in Unix seconds."""
    town = store.read(TOWN_HOUR, site, start, end, fields=("sensors", "score"))
    rows = store.read(FRAME, site, start, end, fields=("pm25", "level", "support"))
    # An hour is omitted while it is partly written, or has the grid of previous settings.
    sizes = rows.group_by("time").len()
    town = town.join(sizes, on="time", maintain_order="left")
    cells = round(town["len"][0] ** 0.5) if len(town) else 0
    town = town.filter(pl.col("len") == cells**2)
    rows = rows.filter(pl.col("time").is_in(town["time"].implode()))
    shape = (len(town), cells, cells)
    return Frames(
        time=town.select(to_epoch_seconds()).to_series().to_numpy(),
        pm25=rows["pm25"].to_numpy().astype(np.float32).reshape(shape),
        level=rows["level"].to_numpy().astype(np.uint8).reshape(shape),
        support=rows["support"].to_numpy().astype(np.uint8).reshape(shape),
        sensors=town["sensors"].to_numpy().astype(np.int64),
        score=town["score"].to_numpy(),
    )


def read_boundaries(
    store: Store, site: str, start: float | None = None, end: float | None = None
) -> list[Boundary]:
    """Return the boundaries whose `time` is in [`start`, `end`), in Unix seconds."""
    rows = store.read(BOUNDARY, site, start, end).with_columns(to_epoch_seconds())
    return [Boundary(*row) for row in _cast_columns(rows, _BOUNDARY_COLUMNS).rows()]


def read_episodes(
    store: Store, site: str, start: float | None = None, end: float | None = None
) -> list[Episode]:
    """Return every episode that overlaps [`start`, `end`), unclipped."""
    first = None if start is None else store.get_last_time(EPISODE, site, start + 1) or start
    rows = store.read(EPISODE, site, first, end).with_columns(to_epoch_seconds())
    episodes = [Episode(*row) for row in _cast_columns(rows, _EPISODE_COLUMNS).rows()]
    return [episode for episode in episodes if start is None or episode.end > start]


def _cast_columns(rows: pl.DataFrame, columns: dict[str, type]) -> pl.DataFrame:
    return rows.select(pl.col(name).cast(column_type) for name, column_type in columns.items())


def _build_frame_rows(area: Area, frames: Frames) -> pl.DataFrame:
    row, col = np.divmod(np.arange(area.cells**2), area.cells)
    # Padded, so that the order of the tags is the order of the cells.
    names = [f"{r:03}-{c:03}" for r, c in zip(row, col, strict=True)]
    cells = pl.DataFrame(
        {
            "cell": names,
            "row": row,
            "col": col,
            "lat": area.lat[row].round(6),
            "lon": area.lon[col].round(6),
        }
    )
    return (
        pl.DataFrame({"time": frames.time})
        .join(cells, how="cross", maintain_order="left_right")
        .with_columns(
            to_datetime(),
            pm25=frames.pm25.ravel().astype(np.float64).round(2),
            level=frames.level.ravel(),
            support=frames.support.ravel(),
        )
    )


def _build_town_rows(analysis: Analysis) -> pl.DataFrame:
    frames = analysis.frames
    mean, peak = compute_mean_and_peak(frames)
    # The checksum only invalidates a cache, so the hash need not be stable across Polars versions.
    hashes = pl.struct("sensor", "value", "pm1", "pm10", "flag").hash() % 2**32
    checksums = analysis.sensor_hours.group_by("time").agg(checksum=hashes.sum())
    columns = {"mean_pm25": mean, "peak_pm25": peak, "sensors": frames.sensors}
    rows = pl.DataFrame({"time": frames.time, "score": frames.score} | columns)
    return rows.with_columns(to_datetime()).join(checksums, on="time", maintain_order="left")


def _replace_rows(
    store: Store, table: Table, site: str, rows: pl.DataFrame, start: float, end: float
) -> None:
    """Write `rows`, and delete the stored rows in [`start`, `end`) whose keys are not in `rows`."""
    key = ["time", *table.tags]
    stored = store.read(table, site, start, end, fields=list(table.fields)[:1])
    stale = stored.join(rows.select(key), on=key, how="anti", maintain_order="left")
    if len(stale):
        times = stale.select(to_epoch_seconds()).to_series()
        store.delete_rows(table, site, times[0], times[-1] + 1)
    store.write(table, site, rows)


def _refresh_episodes(store: Store, site: str, start: int, end: int) -> None:
    first = (
        store.get_last_time(EPISODE, site, start - _MAX_BACKDATING_SECONDS)
        or start - _MAX_BACKDATING_SECONDS
    )
    town = store.read(TOWN_HOUR, site, first, end, fields=("mean_pm25", "peak_pm25"))
    episodes = split_episodes(
        town.select(to_epoch_seconds()).to_series().to_numpy(),
        town["mean_pm25"].to_numpy(),
        town["peak_pm25"].to_numpy(),
        [boundary.time for boundary in read_boundaries(store, site, first, end)],
    )
    rows = pl.DataFrame([astuple(episode) for episode in episodes], _EPISODE_COLUMNS, orient="row")
    rows = rows.with_columns(to_datetime(), hours=(pl.col("end") - pl.col("time")) / HOUR)
    _replace_rows(store, EPISODE, site, rows, first, end)
