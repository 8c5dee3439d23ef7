"""The stream processor's interface to alerts. No call waits for a recipient, the store or the disk.

A background thread flushes the outbox, so sites that close their hour together share one sync.
"""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Self

import polars as pl

from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.analysis.calibration.records import Fit
from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.analysis.records import Analysis
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Settings, Site
from hazecut_core.i18n import (
    TARGET_LANGUAGES,
    load_translations,
)
from hazecut_core.model.locations import Location
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.disk import DiskEstimate
from hazecut_stream.alerts.alert import RuleResult
from hazecut_stream.alerts.delivery.failures import describe_failures
from hazecut_stream.alerts.delivery.publisher import AlertPublisher, Publish
from hazecut_stream.alerts.delivery.receivers import open_receivers
from hazecut_stream.alerts.delivery.worker import create_workers
from hazecut_stream.alerts.engine import RuleEngine
from hazecut_stream.alerts.formatting import truncate_list
from hazecut_stream.alerts.outbox import Outbox
from hazecut_stream.alerts.selection import describe_selection_problem
from hazecut_stream.alerts.type_cache import EpisodeTypeCache

log = logging.getLogger(__name__)

_SHUTDOWN_TIMEOUT_SECONDS = 3
_RETRY_SECONDS = 1  # For a flush that failed, and for a broker that is offline.


class AlertManager:
    """Call from one thread. Repeating a call, also after a crash, raises no alert twice.

    `publish` is called from a background thread.
    """

    def __init__(
        self,
        settings: Settings,
        sites: Sequence[Site],
        store: Store,
        publish: Publish,
        clock: Clock,
    ) -> None:
        self._receivers = open_receivers(settings)
        sites_by_name = {site.name: site for site in sites}
        self._clock = clock
        for language in TARGET_LANGUAGES:  # Otherwise the first alert would read the disk.
            load_translations(language)
        self._outbox = outbox = Outbox(settings.hub.data, sites_by_name)
        self._engines = {
            name: RuleEngine(
                site,
                settings.recipients,
                self._get_time(),
                outbox.get_state(name),
                settings.hub.public_url,
            )
            for name, site in sites_by_name.items()
        }
        _warn_of_uncovered_selections(settings, self._get_time())
        self._type_cache = EpisodeTypeCache(store, sites_by_name, clock())
        self._workers = [
            worker
            for receiver in self._receivers
            for worker in create_workers(receiver, outbox, sites_by_name, clock)
        ]
        self._flush_event, self._stop_event = threading.Event(), threading.Event()
        self._publisher = AlertPublisher(outbox, publish, self._flush_event.set)
        self._flush_thread = threading.Thread(target=self._run_flushes, name="outbox", daemon=True)

    def __enter__(self) -> Self:
        self._flush_thread.start()
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_event.set()
        self._flush_event.set()
        self._flush_thread.join()
        for worker in self._workers:
            worker.request_stop()
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
        for worker in self._workers:
            worker.join(deadline - time.monotonic())
        self._type_cache.close()
        self._outbox.close()

    def process_hours(self, site: Site, locations: Sequence[Location], analysis: Analysis) -> None:
        """Evaluate the newest hours in `analysis`, live or revised."""
        types = self._type_cache.types[site.name]
        result = self._engines[site.name].process_hours(
            locations, analysis, types, self._get_time()
        )
        self._enqueue_result(site, result)

    def process_readings(
        self, site: Site, locations: Sequence[Location], rows: pl.DataFrame
    ) -> None:
        """Evaluate recent readings. `rows` has `time`, `node`, `pm25` and correction inputs."""
        result = self._engines[site.name].process_readings(locations, rows, self._get_time())
        if result.alerts or result.messages:
            self._enqueue_result(site, result)

    def process_node_check(
        self, site: Site, last_reading_times: Mapping[str, float], intervals: Mapping[str, float]
    ) -> None:
        """Call once a minute: this also ends quiet hours and sends digests."""
        result = self._engines[site.name].process_node_check(
            last_reading_times, intervals, self._get_time()
        )
        self._enqueue_result(site, result)
        self._type_cache.refresh_if_due(self._clock())

    def process_clock_check(self, site: Site, problem: str) -> None:
        """Report the fault of the hub's clock in `problem`, or "" while there is none."""
        self._enqueue_result(
            site, self._engines[site.name].process_clock_check(problem, self._get_time())
        )

    def process_disk_check(self, site: Site, estimate: DiskEstimate) -> None:
        self._enqueue_result(
            site, self._engines[site.name].process_disk_check(estimate, self._get_time())
        )

    def process_forecast(self, site: Site, forecast: Forecast) -> None:
        self._enqueue_result(
            site, self._engines[site.name].process_forecast(forecast, self._get_time())
        )

    def set_fits(self, site: Site, fits: Sequence[Fit]) -> None:
        self._engines[site.name].set_fits(fits)

    def get_open_alerts(self, site_name: str) -> list[OpenAlert]:
        return self._engines[site_name].get_open_alerts(self._get_time())

    def get_problem(self, site_name: str) -> str:
        """Describe an unwritable outbox and the site's failing targets; "" if there are none."""
        problems = [self._outbox.write_error] if self._outbox.write_error else []
        for receiver in self._receivers:
            pending = self._outbox.get_pending(receiver.recipient.name)
            if messages := [each for each in pending if each.message.site == site_name]:
                problems += describe_failures(receiver, messages)
        return "; ".join(truncate_list(problems))

    def _get_time(self) -> int:
        return int(self._clock())

    def _enqueue_result(self, site: Site, result: RuleResult) -> None:
        for alert in result.alerts:
            log.info("%s. %s", alert.title, alert.lines[0])
        self._outbox.enqueue_result(site.name, self._engines[site.name].save(), result)
        # A state alone is saved within `_RETRY_SECONDS`, with those of the other sites.
        if result.alerts or result.messages:
            self._flush_event.set()

    def _run_flushes(self) -> None:
        is_stopping, notified_count = False, 0
        while not is_stopping:
            self._flush_event.clear()
            is_stopping = self._stop_event.is_set()
            self._outbox.flush()
            self._publisher.publish_due()
            if (released_count := self._outbox.released_count) != notified_count:
                notified_count = released_count
                for worker in self._workers:
                    worker.notify_pending()
            if not is_stopping:
                self._flush_event.wait(_RETRY_SECONDS)


def _warn_of_uncovered_selections(settings: Settings, now: int) -> None:
    """This is no error, because a sensor may be added while the hub runs."""
    if recipients := [recipient for recipient in settings.recipients if recipient.has_selection]:
        sites = [(site, load_site_locations(site)) for site in settings.sites]
        for recipient in recipients:
            if problem := describe_selection_problem(recipient, sites, now):
                log.warning("%s", problem)
