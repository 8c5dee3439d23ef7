"""The thread that tells the alert rules how long the disk will last."""

from collections.abc import Callable

from hazecut_core.config.settings import Settings
from hazecut_core.model.time import HOUR, Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.disk import DiskEstimate, estimate_disk_life
from hazecut_stream.worker import Worker


class DiskMonitor(Worker):
    def __init__(
        self,
        settings: Settings,
        store: Store,
        clock: Clock,
        on_estimate: Callable[[DiskEstimate], None],
    ) -> None:
        super().__init__("disk", HOUR)
        self._settings, self._store = settings, store
        self._clock, self._on_estimate = clock, on_estimate

    def run_step(self) -> bool:
        if estimate := estimate_disk_life(self._settings, self._store, self._clock()):
            self._on_estimate(estimate)
        return False
