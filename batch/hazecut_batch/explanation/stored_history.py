"""Read what explains a site's episodes from the store, with a cache of unchanged episodes."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_batch.cache import compute_digest, load_cache, save_cache
from hazecut_batch.explanation.pipeline import History
from hazecut_batch.types.stored_maps import StoredEpisodes
from hazecut_core.analysis.episodes.measurements import MEASUREMENT_COLUMNS, measure_episodes
from hazecut_core.analysis.episodes.transport import WINDOW_SECONDS
from hazecut_core.analysis.records import Episode
from hazecut_core.config.settings import Site
from hazecut_core.model.explanation import build_pm25_scale
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.current_episode import read_sensor_hours, read_transport
from hazecut_core.storage.queries.weather import read_weather

_CACHE_VERSION = 1  # Part of every key, so that a cache of other rules matches no episode.
_CHUNK_SECONDS = 7 * DAY

_EpisodePair = tuple[Episode | None, Episode]  # The previous episode, and the measured one.


def load_history(
    store: Store,
    site: Site,
    stored: StoredEpisodes,
    locations: Sequence[Location],
    daily_means: pl.DataFrame,
    cache_path: Path,
) -> History:
    """Load the history of `stored`, the episodes of `site`, whose sensors are at `locations`.

    Sensor-hours and readings are read from `store` only for episodes that are new or were revised
    since `cache_path` was written.
    """
    episodes = stored.episodes
    config_key = repr((_CACHE_VERSION, locations)).encode()
    keys = {
        (previous, episode): compute_digest(
            config_key,
            repr((previous, episode)).encode(),
            stored.get_fingerprint(
                episode.start - WINDOW_SECONDS, max(episode.end, episode.start + WINDOW_SECONDS)
            ),
        )
        for previous, episode in zip([None, *episodes], episodes, strict=False)
    }
    cache = load_cache(cache_path)
    if uncached := [pair for pair, key in keys.items() if key not in cache]:
        cache |= {keys[pair]: row for pair, row in _measure_pairs(store, site, locations, uncached)}
        save_cache(cache_path, {key: cache[key] for key in keys.values()})
    return History(
        episodes=episodes,
        time=stored.time,
        mean=stored.mean,
        measurements=np.reshape(
            [cache[key] for key in keys.values()], (-1, len(MEASUREMENT_COLUMNS))
        ),
        weather=read_weather(store, site.name),
        daily_means=daily_means,
        timezone=site.timezone,
        scale=build_pm25_scale(site.alerts.unhealthy),
        is_last_in_progress=stored.is_last_in_progress,
    )


def _measure_pairs(
    store: Store, site: Site, locations: Sequence[Location], pairs: Sequence[_EpisodePair]
) -> Iterator[tuple[_EpisodePair, NDArray[np.float64]]]:
    for _, group in groupby(pairs, key=lambda pair: pair[1].start // _CHUNK_SECONDS):
        chunk = list(group)
        episodes = [episode for _, episode in chunk]
        sensor_hours = read_sensor_hours(
            store, site.name, episodes[0].start - WINDOW_SECONDS, episodes[-1].end + WINDOW_SECONDS
        )
        transports = [
            read_transport(store, site.name, locations, sensor_hours, *pair) for pair in chunk
        ]
        yield from zip(chunk, measure_episodes(episodes, transports, sensor_hours), strict=True)
