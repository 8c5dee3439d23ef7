"""Wire the stream processor: the ingest loop, and the threads that call the store.

The calling thread polls the sources and evaluates readings. Only the batch writer and the workers,
each in a thread of its own, call the store.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from hazecut_core.analysis.calibration.corrections import check_corrections
from hazecut_core.analysis.records import Analysis
from hazecut_core.config.login import BrokerLogin
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.node_health import NodeAccounts
from hazecut_stream.alerts.inputs import AlertInputs
from hazecut_stream.alerts.manager import AlertManager
from hazecut_stream.clock import HubClock
from hazecut_stream.closing_priority import ClosingPriority
from hazecut_stream.forecasting import ForecastWorker
from hazecut_stream.health.disk_monitor import DiskMonitor
from hazecut_stream.health.node_records import load_nodes
from hazecut_stream.health.reporter import HealthReporter
from hazecut_stream.health.single_writer import check_single_writer, compute_writer_id, lock_sites
from hazecut_stream.ingest.confirmations import ConfirmationTracker
from hazecut_stream.ingest.loop import IngestLoop
from hazecut_stream.ingest.registry import NodeRegistry
from hazecut_stream.ingest.writer import BatchWriter
from hazecut_stream.outputs.publisher import OutputPublisher
from hazecut_stream.session import compute_client_id
from hazecut_stream.sources.message import Source
from hazecut_stream.sources.mqtt import BrokerClient
from hazecut_stream.state import HubState
from hazecut_stream.windowing.clock_recovery import ClockRecovery
from hazecut_stream.windowing.replay_worker import ReplayWorker
from hazecut_stream.windowing.scheduler import WindowScheduler
from hazecut_stream.windowing.site_windows import SiteWindows
from hazecut_stream.windowing.write_gate import WriteGate

_POLL_SECONDS = 0.02


class Processor:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        login: BrokerLogin,
        sites: Sequence[Site] | None = None,
        clock: Clock = time.time,
        get_accounts: Callable[[], NodeAccounts] = dict,
        extra_sources: Sequence[Source] = (),
    ) -> None:
        """`sites` defaults to all. `get_accounts` reads the enrolled nodes, revoked ones included.

        `extra_sources` are polled in addition to the broker at `login`.
        """
        self._settings, self._store, self._login = settings, store, login
        self._sites = {site.name: site for site in sites or settings.sites}
        self._selected_names = list(self._sites) if sites else None
        self._clock = HubClock(clock, settings.hub.grace_seconds)
        self._get_accounts, self._extra_sources = get_accounts, extra_sources
        self._writer_id = compute_writer_id(settings.hub.data)

    def run(self, stop: threading.Event, on_started: Callable[[], None] = lambda: None) -> None:
        """Run until `stop`. An outage of the broker or store raises only before `on_started`."""
        with ExitStack() as stack:
            poll_once = self._start_components(stack, *self._open_sites(stack))
            on_started()
            while not stop.is_set():
                poll_once()

    def _open_sites(self, stack: ExitStack) -> tuple[HubState, dict[str, SiteWindows]]:
        store, clock, data_directory = self._store, self._clock, self._settings.hub.data
        locations = {name: load_site_locations(site) for name, site in self._sites.items()}
        for name, site in self._sites.items():
            check_corrections(site.analysis, locations[name])
        stack.enter_context(lock_sites(data_directory, self._sites))
        state = stack.enter_context(closing(HubState(data_directory)))
        check_single_writer(store, self._sites, self._writer_id, clock.now())
        return state, {
            name: SiteWindows(site, locations[name], store, state, clock.get_due_time())
            for name, site in self._sites.items()
        }

    def _start_components(
        self, stack: ExitStack, state: HubState, windows_by_site: dict[str, SiteWindows]
    ) -> Callable[[], None]:
        """Return the function that runs one iteration of the ingest loop."""
        store, clock, sites = self._store, self._clock, self._sites
        client_id = compute_client_id(state, self._selected_names)
        broker = BrokerClient(self._login, client_id, sites, self._get_accounts)
        nodes = {site: load_nodes(store, site) for site in sites}
        registry = NodeRegistry(nodes, windows_by_site, self._get_accounts)
        manager = stack.enter_context(
            AlertManager(self._settings, list(sites.values()), store, broker.publish, clock.now)
        )
        alerts = AlertInputs(manager, windows_by_site, registry, clock.now)
        gate = WriteGate(state, windows_by_site)
        ingest = IngestLoop(
            [broker, *self._extra_sources],
            registry,
            clock,
            stack.enter_context(closing(BatchWriter(store, sites, gate))),
            ConfirmationTracker(broker.publish_confirmation, clock, state.list_restores()),
            alerts.process_readings,
        )

        def on_hours(windows: SiteWindows, analysis: Analysis) -> None:
            alerts.process_hours(windows, analysis)
            with registry.lock:
                registry.record_flags(windows, analysis.sensor_hours)

        def get_problem(site: str) -> str:
            return ingest.problem or scheduler.problem or replay_worker.problems.get(site, "")

        def poll_once() -> None:
            ingest.poll_once(_POLL_SECONDS)
            alerts.run_periodic_checks(scheduler.problem or ingest.clock_problem)
            for worker in (reporter, forecaster, outputs, disk_monitor, scheduler, replay_worker):
                worker.raise_if_failed()

        recovery = ClockRecovery(store, state, clock, windows_by_site)
        scheduler = WindowScheduler(
            windows_by_site, clock, recovery, gate, ingest.wait_for_writes, on_hours
        )
        replay_worker = ReplayWorker(windows_by_site, state, ingest.has_backpressure)
        reporter = HealthReporter(
            store, self._writer_id, clock.now, windows_by_site, registry, alerts, get_problem
        )
        outputs = OutputPublisher(
            self._settings.hub, list(sites.values()), store, self._login, clock.now
        )
        forecaster = ForecastWorker(
            store, windows_by_site, state, clock.get_due_time, alerts.process_forecast
        )
        disk_monitor = DiskMonitor(self._settings, store, clock.now, alerts.process_disk_check)
        priority = ClosingPriority(
            clock, lambda: min(windows.closed_until for windows in windows_by_site.values())
        )
        for worker in (reporter, outputs, forecaster, replay_worker):
            worker.should_pause = priority.should_pause
        ingest.connect()
        # These stop in reverse order, so that the last heartbeat covers the last writes.
        stack.enter_context(reporter)
        stack.enter_context(scheduler)
        stack.enter_context(closing(ingest))
        stack.enter_context(replay_worker)
        stack.enter_context(outputs)
        stack.enter_context(forecaster)
        stack.enter_context(disk_monitor)
        return poll_once
