"""Read the maps of a site's finished episodes from the store."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hazecut_batch.cache import compute_digest, load_cache, save_cache
from hazecut_batch.types.pipeline import EpisodeMaps
from hazecut_core.analysis.episodes.segmentation import compute_episode_means, split_episodes
from hazecut_core.analysis.levels import to_levels
from hazecut_core.analysis.records import Episode
from hazecut_core.config.settings import Site
from hazecut_core.errors import UnavailableError
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.results import CellMap
from hazecut_core.model.time import HOUR, format_iso
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.series import read_boundaries, read_frames
from hazecut_core.storage.tables import TOWN_HOUR

_MAX_CELLS_PER_READ = 100_000


@dataclass(frozen=True)
class StoredEpisodes:
    """A site's episodes, with the `time` (Unix seconds) and `mean` PM2.5 of each of their hours."""

    episodes: list[Episode]
    time: NDArray[np.int64]
    mean: NDArray[np.float64]
    rows: NDArray[np.float64]  # Each hour's `town_hour` row.
    is_last_in_progress: bool

    def get_fingerprint(self, start: int, end: int) -> bytes:
        """Return bytes that change whenever an hour in [`start`, `end`) is revised."""
        return self.rows[slice(*self.time.searchsorted((start, end)))].tobytes()


def load_episodes(store: Store, site: Site, now: float) -> StoredEpisodes:
    """Load all episodes of `site` as of `now` (Unix seconds)."""
    town_hours = store.read(TOWN_HOUR, site.name).with_columns(to_epoch_seconds())
    time, mean, peak = (town_hours[name].to_numpy() for name in ("time", "mean_pm25", "peak_pm25"))
    boundary_times = [boundary.time for boundary in read_boundaries(store, site.name)]
    episodes = split_episodes(time, mean, peak, boundary_times)
    # The last hour may not be closed yet, so an episode that ends at it may be in progress.
    is_last_in_progress = bool(episodes) and episodes[-1].end > now - 2 * HOUR
    return StoredEpisodes(episodes, time, mean, town_hours.to_numpy(), is_last_in_progress)


def load_episode_maps(
    store: Store, site: Site, stored: StoredEpisodes, cache_path: Path
) -> EpisodeMaps:
    """Load the maps of the finished episodes in `stored`, those of `site`.

    Frames are read from `store` only for episodes that are new or were revised since
    `cache_path` was written.
    """
    episodes = stored.episodes[:-1] if stored.is_last_in_progress else stored.episodes
    config_key = repr((site.area, site.analysis)).encode()
    keys = {
        episode: compute_digest(config_key, stored.get_fingerprint(episode.start, episode.end))
        for episode in episodes
    }
    cache = load_cache(cache_path)
    if uncached := [episode for episode in episodes if keys[episode] not in cache]:
        cache |= {keys[episode]: maps for episode, maps in _read_maps(store, site, uncached)}
        save_cache(cache_path, {key: cache[key] for key in keys.values()})
    shape = (len(episodes), 2, site.cells, site.cells)
    geis, fields = np.reshape([cache[key] for key in keys.values()], shape).swapaxes(0, 1)
    return EpisodeMaps(episodes, geis, fields, site.area, site.timezone)


def _read_maps(
    store: Store, site: Site, episodes: list[Episode]
) -> Iterator[tuple[Episode, CellMap]]:
    chunk_seconds = HOUR * _MAX_CELLS_PER_READ // site.cells**2
    for _, chunk in groupby(episodes, key=lambda episode: episode.start // chunk_seconds):
        group = list(chunk)
        frames = read_frames(store, site.name, group[0].start, group[-1].end)
        expected_hours = np.concatenate(
            [np.arange(episode.start, episode.end, HOUR) for episode in group]
        )
        if frames.pm25.shape[1] != site.cells or not np.isin(expected_hours, frames.time).all():
            raise UnavailableError(
                f"stored frames from {format_iso(group[0].start)} are missing or do not match "
                f"cells = {site.cells}: wait for the hub to revise them, or run `hazecut rebuild`"
            )
        levels = to_levels(frames.pm25, site.analysis.levels)
        means = [compute_episode_means(frames.time, maps, group) for maps in (levels, frames.pm25)]
        yield from zip(group, np.stack(means, axis=1), strict=True)
