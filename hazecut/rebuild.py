"""Recompute a site's frames, boundaries and episodes from its stored readings."""

from dataclasses import dataclass

from hazecut_core.config.settings import Settings, Site
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.series import read_boundaries, read_episodes
from hazecut_stream.rebuild import update_derived_data


@dataclass(frozen=True)
class RebuildResult:
    """The size of a site's derived data after a rebuild."""

    frame_count: int
    boundary_count: int
    episode_count: int


def rebuild_site(settings: Settings, store: Store, site: Site) -> RebuildResult:
    """Replace all derived data of `site` in `store`, and return its counts."""
    update_derived_data(settings, store, site, from_scratch=True)
    episodes = read_episodes(store, site.name)
    return RebuildResult(
        frame_count=sum(episode.end - episode.start for episode in episodes) // HOUR,
        boundary_count=len(read_boundaries(store, site.name)),
        episode_count=len(episodes),
    )
