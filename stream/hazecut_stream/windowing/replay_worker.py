"""The thread that reloads changed sensors files and replays dirty ranges."""

import logging
import time
from collections.abc import Callable, Mapping

from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.errors import HazecutError
from hazecut_stream.state import HubState
from hazecut_stream.windowing.site_windows import SiteWindows
from hazecut_stream.worker import Worker

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.3
# A backlog that is still arriving is replayed at this interval, and once more when it ends.
_MAX_DEBOUNCE_SECONDS = 30
_UNEXPECTED_ERROR_BACKOFF_SECONDS = 60


class ReplayWorker(Worker):
    def __init__(
        self,
        windows_by_site: Mapping[str, SiteWindows],
        state: HubState,
        has_backpressure: Callable[[], bool],
    ) -> None:
        """Replays are deferred while `has_backpressure` returns True, for 30 seconds at most."""
        super().__init__("replay", _POLL_SECONDS)
        self._windows_by_site, self._state = windows_by_site, state
        self._has_backpressure = has_backpressure
        self._file_versions: dict[str, object] = {}
        self._previous_dirty_ids: dict[str, int] = {}
        self._dirty_since: dict[str, float] = {}
        self._retry_at: dict[str, float] = {}
        self.problems: dict[str, str] = {}  # By site.

    def run_step(self) -> bool:
        dirty_ids = self._state.get_latest_dirty_ids()
        for site in self._windows_by_site:
            if time.monotonic() >= self._retry_at.get(site, 0):
                self._try_update_site(site, dirty_ids.get(site))
        self._previous_dirty_ids = dirty_ids
        return False  # The poll interval is the debounce interval.

    def _try_update_site(self, site: str, dirty_id: int | None) -> None:
        """Record a failure in `problems`, so that it stops no other site."""
        try:
            self._update_site(site, dirty_id)
        except (HazecutError, OSError) as error:
            if self.problems.get(site) != str(error):
                log.warning("%s: %s", site, error)
            self.problems[site] = str(error)
        except Exception as error:
            log.exception("%s: replay failed", site)
            self.problems[site] = f"replay failed: {error}"
            self._retry_at[site] = time.monotonic() + _UNEXPECTED_ERROR_BACKOFF_SECONDS
        else:
            self.problems.pop(site, None)

    def _update_site(self, site: str, dirty_id: int | None) -> None:
        windows = self._windows_by_site[site]
        try:
            self._reload_locations(windows)
        finally:  # An invalid sensors file must not stop replays with the previous locations.
            if dirty_id is not None and self._should_replay(site, dirty_id):
                windows.replay_dirty_ranges(self._stop_event)
                del self._dirty_since[site]

    def _should_replay(self, site: str, dirty_id: int) -> bool:
        dirty_seconds = time.monotonic() - self._dirty_since.setdefault(site, time.monotonic())
        is_idle = dirty_id == self._previous_dirty_ids.get(site) and not self._has_backpressure()
        return is_idle or dirty_seconds > _MAX_DEBOUNCE_SECONDS

    def _reload_locations(self, windows: SiteWindows) -> None:
        site = windows.site
        stat = site.sensors.stat() if site.sensors.exists() else None
        version = stat and (stat.st_mtime_ns, stat.st_size, stat.st_ino)
        if self._file_versions.get(site.name, ()) != version:
            windows.set_locations(load_site_locations(site))
            self._file_versions[site.name] = version
