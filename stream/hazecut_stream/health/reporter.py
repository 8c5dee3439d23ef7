"""The thread that writes the heartbeat, node records and open alerts."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from hazecut_core.errors import RejectedError
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.node_health import is_silent
from hazecut_core.storage.queries.open_alerts import OpenAlertWriter
from hazecut_stream.alerts.inputs import AlertInputs
from hazecut_stream.health.heartbeat import HeartbeatWriter
from hazecut_stream.health.node_writer import NodeWriter
from hazecut_stream.health.single_writer import check_writer_priority
from hazecut_stream.ingest.registry import NodeRegistry
from hazecut_stream.windowing.site_windows import SiteWindows
from hazecut_stream.worker import Worker

_POLL_SECONDS = 0.05
_FULL_REPORT_SECONDS = 60
_MIN_WRITE_INTERVAL_SECONDS = 1
_MAX_NODES_CPU_SHARE = 0.05  # A hub with many nodes writes their changes less often.


class HealthReporter(Worker):
    def __init__(
        self,
        store: Store,
        writer_id: str,
        clock: Clock,
        windows_by_site: Mapping[str, SiteWindows],
        registry: NodeRegistry,
        alerts: AlertInputs,
        get_problem: Callable[[str], str],
    ) -> None:
        """`get_problem` takes a site's name, and returns its ingest or windowing problem."""
        super().__init__("health", _POLL_SECONDS)
        self._store, self._writer_id, self._clock = store, writer_id, clock
        self._windows_by_site, self._registry = windows_by_site, registry
        self._alerts, self._get_problem = alerts, get_problem
        self._heartbeat = HeartbeatWriter(store, windows_by_site.values())
        self._node_writer = NodeWriter(store, registry)
        self._open_alert_writer = OpenAlertWriter(store)
        self._pending_tasks: deque[Callable[[], None]] = deque()
        self._reported_save_counts: dict[str, int] = {}
        self._full_report_time = self._nodes_due_at = self._open_alerts_due_at = 0.0

    def run_step(self) -> bool:
        if self._heartbeat.is_due:
            self._write_heartbeat(self._writer_id)
        if time.monotonic() >= self._open_alerts_due_at:
            self._write_open_alerts()
        if not self._pending_tasks:
            self._schedule_tasks()
        if not self._pending_tasks:
            return False
        with suppress(RejectedError):  # A retry would be rejected too.
            self._pending_tasks[0]()
        self._pending_tasks.popleft()
        return True

    def flush(self) -> None:
        self._write_open_alerts()
        for site in self._windows_by_site:
            self._write_nodes(site)
        self._write_heartbeat("")

    def _schedule_tasks(self) -> None:
        tasks, now = self._pending_tasks, self._clock()
        for site, windows in self._windows_by_site.items():
            if (save_count := windows.save_count) != self._reported_save_counts.get(site):
                self._reported_save_counts[site] = save_count
                tasks.append(partial(self._heartbeat.record_revision, site, windows.closed_until))
        if abs(now - self._full_report_time) >= _FULL_REPORT_SECONDS:
            self._full_report_time = now
            tasks.append(partial(self._node_writer.delete_revoked, now))
            tasks.extend(partial(self._check_writer, site) for site in self._windows_by_site)
            with self._registry.lock:
                self._registry.changed_sites |= self._windows_by_site.keys()
        if time.monotonic() >= self._nodes_due_at:
            with self._registry.lock:
                changed_sites = list(self._registry.changed_sites)
            if changed_sites:
                self._nodes_due_at = time.monotonic() + _MIN_WRITE_INTERVAL_SECONDS
                tasks.extend(partial(self._write_nodes, site) for site in changed_sites)

    def _check_writer(self, site: str) -> None:
        check_writer_priority(self._store, site, self._writer_id, self._clock())

    def _write_open_alerts(self) -> None:
        self._open_alerts_due_at = time.monotonic() + _MIN_WRITE_INTERVAL_SECONDS
        for site in self._windows_by_site:
            self._open_alert_writer.write(site, self._alerts.get_open_alerts(site), self._clock())

    def _write_nodes(self, site: str) -> None:
        now, start_cpu_time = self._clock(), time.thread_time()
        self._heartbeat.delete_future_health(now)
        self._node_writer.write_site(site, now)
        with self._registry.lock:
            nodes = self._registry.list_active_nodes(site)
            silent_count = sum(is_silent(now - node.last_reading, node.interval) for node in nodes)
            rejected_count = sum(node.rejected for node in nodes)
        self._heartbeat.update_fields(site, silent_nodes=silent_count, rejected=rejected_count)
        self._nodes_due_at += (time.thread_time() - start_cpu_time) / _MAX_NODES_CPU_SHARE

    def _write_heartbeat(self, writer_id: str) -> None:
        with self._registry.lock:
            stored_counts = dict(self._registry.stored_counts)
        for site, stored_count in stored_counts.items():
            problems = filter(None, (self._get_problem(site), self._alerts.get_problem(site)))
            self._heartbeat.update_fields(site, stored=stored_count, problem="; ".join(problems))
        self._heartbeat.write(self._clock(), writer_id)
