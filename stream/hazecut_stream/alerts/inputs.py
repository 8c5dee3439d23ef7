"""Pass the processor's readings, hours, node states and clock state to the alert manager."""

import threading
from collections.abc import Mapping

import polars as pl

from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.analysis.records import Analysis
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import HOUR, Clock
from hazecut_core.storage.queries.disk import DiskEstimate
from hazecut_stream.alerts.manager import AlertManager
from hazecut_stream.ingest.registry import NodeRegistry
from hazecut_stream.windowing.site_windows import SiteWindows

_NODE_CHECK_SECONDS = 60
_MAX_READING_AGE_SECONDS = 3 * HOUR  # An hourly reading is stamped an hour before it arrives.
_RULE_COLUMNS = ("site", "node", "time", "pm25", "pm25_cf1", "humidity")


class AlertInputs:
    """Thread-safe. The ingest loop takes the lock, so nothing under it may call the store."""

    def __init__(
        self,
        manager: AlertManager,
        windows_by_site: Mapping[str, SiteWindows],
        registry: NodeRegistry,
        clock: Clock,
    ) -> None:
        self._manager, self._windows_by_site = manager, windows_by_site
        self._registry, self._clock = registry, clock
        self._lock = threading.Lock()
        self._checked_at = 0.0
        self._clock_problem = ""

    def process_readings(self, rows: pl.DataFrame) -> None:
        """Evaluate the recent ones of `rows`, which have `site`, `node`, `time` and quantities."""
        columns = [name for name in rows.columns if name in _RULE_COLUMNS]
        recent = rows[columns].filter(to_epoch_seconds() > self._clock() - _MAX_READING_AGE_SECONDS)
        for (site,), part in recent.partition_by("site", as_dict=True, include_key=False).items():
            windows = self._windows_by_site[str(site)]
            with self._lock:
                self._manager.set_fits(windows.site, windows.fits)
                self._manager.process_readings(windows.site, windows.locations, part)

    def process_hours(self, windows: SiteWindows, analysis: Analysis) -> None:
        """Evaluate `analysis`, the closed or replayed hours of the site of `windows`."""
        with self._lock:
            self._manager.process_hours(windows.site, windows.locations, analysis)

    def process_forecast(self, site: Site, forecast: Forecast) -> None:
        """Evaluate a newly issued or stored `forecast`."""
        with self._lock:
            self._manager.process_forecast(site, forecast)

    def process_disk_check(self, estimate: DiskEstimate) -> None:
        """Evaluate `estimate` for every site, since all share the disk."""
        for windows in self._windows_by_site.values():
            with self._lock:
                self._manager.process_disk_check(windows.site, estimate)

    def run_periodic_checks(self, clock_problem: str) -> None:
        """Check the nodes once a minute, and the clock also whenever `clock_problem` changes."""
        now = self._clock()
        is_due = abs(now - self._checked_at) >= _NODE_CHECK_SECONDS
        if is_due or clock_problem != self._clock_problem:
            self._clock_problem = clock_problem
            for windows in self._windows_by_site.values():
                with self._lock:
                    self._manager.process_clock_check(windows.site, clock_problem)
        if is_due:
            self._checked_at = now
            self._check_nodes()

    def get_open_alerts(self, site: str) -> list[OpenAlert]:
        """Return the alerts of `site` that are in force."""
        with self._lock:
            return self._manager.get_open_alerts(site)

    def get_problem(self, site: str) -> str:
        """Describe the delivery failures of `site`; "" if there are none."""
        with self._lock:
            return self._manager.get_problem(site)

    def _check_nodes(self) -> None:
        with self._registry.lock:
            self._registry.refresh_revoked()
        for site, windows in self._windows_by_site.items():
            with self._registry.lock:
                nodes = [
                    node for node in self._registry.list_active_nodes(site) if node.last_reading
                ]
                last_reading_times = {node.name: node.last_reading for node in nodes}
                intervals = {node.name: node.interval for node in nodes}
            with self._lock:
                self._manager.process_node_check(windows.site, last_reading_times, intervals)
