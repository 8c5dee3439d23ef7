"""Cache each site's episode types in memory, so that no alert blocks on the store."""

import logging
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from hazecut_core.errors import HazecutError
from hazecut_core.model.results import EpisodeType
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.runs import get_last_run_time, load_types

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 600


class EpisodeTypeCache:
    def __init__(self, store: Store, sites: Iterable[str], now: float) -> None:
        self.types: dict[str, list[EpisodeType]] = {site: [] for site in sites}
        self._store = store
        self._run_times: dict[str, float | None] = {}
        self._worker = ThreadPoolExecutor(1, "episode types")
        self._pending_load: Future[None] | None = None
        self._loaded_at = now
        self._load_types()

    def refresh_if_due(self, now: float) -> None:
        is_due = abs(now - self._loaded_at) >= _REFRESH_SECONDS
        if is_due and (self._pending_load is None or self._pending_load.done()):
            self._pending_load, self._loaded_at = self._worker.submit(self._load_types), now

    def close(self) -> None:
        self._worker.shutdown()

    def _load_types(self) -> None:
        try:
            for site in self.types:
                if (run := get_last_run_time(self._store, site)) != self._run_times.get(site):
                    self.types[site], self._run_times[site] = load_types(self._store, site), run
        except HazecutError as error:
            log.debug("cannot refresh episode types; using the cached ones: %s", error)
