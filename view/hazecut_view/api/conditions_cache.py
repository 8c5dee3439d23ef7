"""Cache each site's current conditions for up to one second."""

import threading
import time
from collections.abc import Iterable

from hazecut_core.analysis.air_quality.records import CurrentConditions
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Site
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.current_conditions import CurrentConditionsReader


def compute_cache_key(now: float) -> tuple[int, int]:
    """Return a key that changes every second, also if the simulated time `now` stops or jumps."""
    return int(time.monotonic()), int(now)


class ConditionsCache:
    """Every open page polls, so without a cache the store's load would grow with the audience."""

    def __init__(self, store: Store, sites: Iterable[Site], clock: Clock) -> None:
        self._clock = clock
        self._readers = {site.name: CurrentConditionsReader(store, site) for site in sites}
        self._locks = {name: threading.Lock() for name in self._readers}
        self._entries: dict[str, tuple[tuple[int, int], CurrentConditions]] = {}

    def get_conditions(self, site: Site) -> CurrentConditions:
        """Return the conditions of `site`. Concurrent callers share one computation."""
        now = self._clock()
        key = compute_cache_key(now)
        with self._locks[site.name]:
            entry = self._entries.get(site.name)
            if entry is None or entry[0] < key:
                entry = key, self._readers[site.name].read(load_site_locations(site), now)
                self._entries[site.name] = entry
            return entry[1]
