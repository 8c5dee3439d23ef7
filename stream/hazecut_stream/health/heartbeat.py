"""Write the processor's heartbeat, which the page, Grafana and any second writer read."""

import time
from collections.abc import Iterable
from typing import Any

from hazecut_core.analysis.episodes.matching import MAX_MATCH_HOURS, match_live_episode
from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.heartbeat import (
    Heartbeat,
    compute_heartbeat_slot,
    delete_health_after,
    read_heartbeat,
    write_heartbeats,
)
from hazecut_core.storage.queries.runs import load_types
from hazecut_core.storage.queries.series import read_episodes, read_frames
from hazecut_stream.health.single_writer import HEARTBEAT_SECONDS
from hazecut_stream.windowing.site_windows import SiteWindows

_CHANGE_DELAY_SECONDS = 0.1  # Sites that change together share one write.


class HeartbeatWriter:
    def __init__(self, store: Store, all_windows: Iterable[SiteWindows]) -> None:
        self._store = store
        self._heartbeats = {  # The next heartbeat of each site.
            windows.site.name: Heartbeat(closed_until=windows.closed_until)
            for windows in all_windows
        }
        self._due_at = 0.0
        previous = filter(None, (read_heartbeat(store, site) for site in self._heartbeats))
        self._slot = max((compute_heartbeat_slot(each.updated) for each in previous), default=0)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def update_fields(self, site: str, **fields: Any) -> None:
        """Set `fields` of `Heartbeat` for the next write of `site`."""
        self._heartbeats[site] = self._heartbeats[site]._replace(**fields)

    def record_revision(self, site: str, closed_until: int) -> None:
        """Record that the stored frames of `site`, which end at `closed_until`, have changed."""
        self.update_fields(
            site,
            episode_type=_read_episode_type(self._store, site, closed_until),
            closed_until=closed_until,
            revision=max(self._heartbeats[site].revision + 1, time.time() * 1000 // 1),
        )
        self._due_at = min(self._due_at, time.monotonic() + _CHANGE_DELAY_SECONDS)

    def write(self, now: float, writer_id: str) -> None:
        """Write every site's heartbeat at `now` (Unix seconds). `writer_id` is "" on exit."""
        self._due_at = time.monotonic() + HEARTBEAT_SECONDS
        self.delete_future_health(now)
        for site in self._heartbeats:
            self.update_fields(site, updated=now, writer=writer_id)
        write_heartbeats(self._store, self._heartbeats)

    def delete_future_health(self, now: float) -> None:
        """Call before each write of hub or node health at `now`, in Unix seconds.

        If the clock was set back since the last call, this deletes the rows after `now`.
        """
        slot = compute_heartbeat_slot(now)
        if slot < self._slot:
            for site in self._heartbeats:
                delete_health_after(self._store, site, now)
        self._slot = slot


def _read_episode_type(store: Store, site: str, closed_until: int) -> str:
    """Return the name of the type nearest to the current episode, or ""."""
    types = load_types(store, site)
    for episode in read_episodes(store, site, closed_until - HOUR) if types else []:
        start = max(episode.start, episode.end - MAX_MATCH_HOURS * HOUR)
        if match := match_live_episode(types, read_frames(store, site, start).pm25):
            return match.name
    return ""
