"""Export the grid, the GEIs and the stations as GeoJSON."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hazecut.export.selection import Selection
from hazecut_core.analysis.episodes.segmentation import compute_episode_means
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.model.locations import Area, locate_sensors
from hazecut_core.model.time import format_iso
from hazecut_core.storage.queries.runs import load_run

Feature = dict[str, Any]


def iter_grid_features(selection: Selection) -> Iterator[Feature]:
    """Yield a polygon per cell, with its mean and peak PM2.5 (µg/m³) over `selection`."""
    frames = selection.read_frames()
    for (row, col), polygon in _build_cell_polygons(selection.site.area).items():
        values = frames.pm25[:, row, col].astype(float)
        mean, peak = (
            round(float(statistic(values)), 2) if len(values) else None
            for statistic in (np.mean, np.max)
        )
        yield _build_feature(
            polygon, row=row, col=col, hours=len(values), mean_pm25=mean, peak_pm25=peak
        )


def iter_gei_features(selection: Selection) -> Iterator[Feature]:
    """Yield a polygon per episode of `selection` and cell, with the cell's mean level."""
    if not (episodes := selection.read_episodes()):
        return
    frames = replace(selection, start=episodes[0].start, end=episodes[-1].end).read_frames()
    polygons = _build_cell_polygons(selection.site.area)
    types = dict(selection.read_episode_table().select("start", "type").iter_rows())
    for episode, gei in zip(
        episodes, compute_episode_means(frames.time, frames.level, episodes), strict=True
    ):
        properties = {
            "start": format_iso(episode.start),
            "end": format_iso(episode.end),
            "type": types.get(episode.start),
        }
        for (row, col), polygon in polygons.items():
            yield _build_feature(
                polygon, **properties, row=row, col=col, gei=round(float(gei[row, col]), 3)
            )


def iter_station_features(selection: Selection) -> Iterator[Feature]:
    """Yield a point per sensor at its latest location, with its clusters from the last run."""
    run = load_run(selection.store, selection.site.name, include_maps=False)
    rows = run.stations.stations.drop("lat", "lon").to_dicts() if run and run.stations else []
    clusters = {row["station"]: row for row in rows}
    for name, location in sorted(locate_sensors(load_site_locations(selection.site)).items()):
        point = {"type": "Point", "coordinates": [location.lon, location.lat]}
        yield _build_feature(point, **clusters.get(name, {"station": name}))


LAYERS: dict[str, Callable[[Selection], Iterator[Feature]]] = {
    "grid": iter_grid_features,
    "geis": iter_gei_features,
    "stations": iter_station_features,
}


def write_features(features: Iterable[Feature], path: Path) -> int:
    """Write `features` to `path` as a FeatureCollection, and return their count."""
    count = 0
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for count, feature in enumerate(features, 1):
            file.write((b"\n" if count == 1 else b",\n") + msgspec.json.encode(feature))
        file.write(b"\n]}\n")
    return count


def _build_feature(geometry: Feature, /, **properties: object) -> Feature:
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _build_cell_polygons(area: Area) -> dict[tuple[int, int], Feature]:
    lats, lons = _compute_edges(area.lat.tolist()), _compute_edges(area.lon.tolist())
    polygons = {}
    for row, col in np.ndindex(area.cells, area.cells):
        (north, south), (west, east) = lats[row : row + 2], lons[col : col + 2]
        # RFC 7946 requires a counterclockwise exterior ring.
        ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        polygons[row, col] = {"type": "Polygon", "coordinates": [ring]}
    return polygons


def _compute_edges(centers: list[float]) -> list[float]:
    step = centers[1] - centers[0]
    return [round(centers[0] + step * (edge - 0.5), 6) for edge in range(len(centers) + 1)]
