"""The thread that updates each site's retained topics, Home Assistant devices and snapshots."""

import logging
import math
import time
from collections.abc import Sequence

import msgspec

from hazecut_core.analysis.air_quality.records import CurrentConditions
from hazecut_core.analysis.forecast.records import build_forecast_document
from hazecut_core.config.login import BrokerLogin
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.config.settings import Hub, Site
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, Clock
from hazecut_core.model.wire import MAX_PAYLOAD_BYTES, build_site_topic
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.current_conditions import CurrentConditionsReader
from hazecut_core.storage.queries.forecasts import read_current_forecast
from hazecut_core.storage.queries.snapshots import delete_old_snapshots, write_snapshot
from hazecut_stream.digest import compute_digest
from hazecut_stream.outputs.connection import OutputConnection
from hazecut_stream.outputs.home_assistant import (
    SiteDevices,
    build_device_id,
    build_device_topics,
    build_status_topic,
)
from hazecut_stream.worker import Worker

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_MIN_UPDATE_SECONDS = 2
_MAX_UPDATE_SECONDS = 60
_MAX_CPU_SHARE = 0.02  # A hub with many sensors updates less often.
# A new category, alert or sensor count is published at once, and otherwise at this interval.
_REFRESH_SECONDS = 10
_SNAPSHOT_SECONDS = 30


class OutputPublisher(Worker):
    def __init__(
        self, hub: Hub, sites: Sequence[Site], store: Store, login: BrokerLogin, clock: Clock
    ) -> None:
        super().__init__("outputs", _POLL_SECONDS)
        hub_id = f"hazecut-o-{compute_digest(sorted(site.name for site in sites))}"
        self._status_topic = build_status_topic(hub_id) if hub.home_assistant else None
        self._connection = OutputConnection(login, hub_id, self._status_topic)
        self._clock = clock
        self._outputs = [
            _SiteOutputs(site, store, self._connection, self._status_topic, hub.store is not None)
            for site in sites
        ]
        self._due_at = self._round_cpu_seconds = 0.0
        self._next_index = 0  # Into `_outputs`.

    def run_step(self) -> bool:
        """Update one site, which bounds both the send queue and the delay to a closing hour."""
        connection = self._connection
        if time.monotonic() < self._due_at or not connection.wait_until_writable(_POLL_SECONDS):
            return False
        start_cpu_time = time.thread_time()
        while not connection.retained_configs.empty():
            device_id = connection.retained_configs.get().split("/")[2]
            for outputs in self._outputs:
                outputs.record_retained_device(device_id)
        outputs = self._outputs[self._next_index]
        outputs.publish_changes(self._clock())
        self._round_cpu_seconds += time.thread_time() - start_cpu_time
        delay = max(self._round_cpu_seconds / _MAX_CPU_SHARE, _MIN_UPDATE_SECONDS)
        if delay >= _MAX_UPDATE_SECONDS:  # The next round would reload them anyway.
            outputs.discard_readings()
        self._next_index = (self._next_index + 1) % len(self._outputs)
        if self._next_index:
            return True
        if self._status_topic:  # Last, so that no availability of a previous run applies.
            connection.publish_retained(self._status_topic, "online")
        self._due_at = time.monotonic() + min(delay, _MAX_UPDATE_SECONDS)
        self._round_cpu_seconds = 0.0
        return False

    def flush(self) -> None:
        self._connection.close()


class _SiteOutputs:
    def __init__(
        self,
        site: Site,
        store: Store,
        connection: OutputConnection,
        status_topic: str | None,
        writes_snapshots: bool,
    ) -> None:
        """`status_topic` is None without Home Assistant. Only InfluxDB needs `writes_snapshots`."""
        self._writes_snapshots = writes_snapshots
        self._site, self._store = site, store
        self._connection, self._status_topic = connection, status_topic
        self._reader = CurrentConditionsReader(store, site)
        self._site_id = build_device_id(site.name)
        self._devices: SiteDevices | None = None
        self._announced_ids: set[str] = set()
        self._subscription_key: object = None
        self._summary: object = None
        self._refresh_time = self._snapshot_time = self._cleanup_time = -math.inf
        self._logged_error = ""

    def record_retained_device(self, device_id: str) -> None:
        """Note a device that the broker holds, to remove it if its sensor has left this site."""
        if device_id.startswith(self._site_id):
            self._announced_ids.add(device_id)

    def discard_readings(self) -> None:
        """Free the cached readings. The next update reads them from the store again."""
        self._reader = CurrentConditionsReader(self._store, self._site)

    def publish_changes(self, now: float) -> None:
        try:
            locations = load_site_locations(self._site)
            conditions = self._reader.read(locations, now)
            self._publish_documents(conditions, now)
            if self._status_topic:
                self._publish_devices(locations, conditions, self._status_topic)
            if self._writes_snapshots:
                self._write_snapshot(conditions, now)
            self._logged_error = ""
        except HazecutError as error:  # An invalid sensors file must not stop the other sites.
            if str(error) != self._logged_error:
                log.warning("cannot update the outputs of %s: %s", self._site.name, error)
            self._logged_error = str(error)

    def _write_snapshot(self, conditions: CurrentConditions, now: float) -> None:
        if abs(now - self._snapshot_time) >= _SNAPSHOT_SECONDS:
            write_snapshot(self._store, conditions, self._site.position_decimals)
            self._snapshot_time = now
        if abs(now - self._cleanup_time) >= DAY:
            delete_old_snapshots(self._store, self._site.name, now)
            self._cleanup_time = now

    def _publish_documents(self, conditions: CurrentConditions, now: float) -> None:
        site, connection = self._site, self._connection
        summary = (
            connection.connection_count,
            conditions.category,
            conditions.alerts,
            len(conditions.sensors),
        )
        if summary == self._summary and time.monotonic() - self._refresh_time < _REFRESH_SECONDS:
            return
        document = conditions.to_document(site.position_decimals)
        if len(msgspec.json.encode(document)) > MAX_PAYLOAD_BYTES:
            document |= {"sensors": [], "omitted_sensors": len(conditions.sensors)}
        connection.publish_retained(build_site_topic(site.name, "now"), document)
        forecast = read_current_forecast(self._store, site.name, now)
        connection.publish_retained(
            build_site_topic(site.name, "forecast"), build_forecast_document(site.name, forecast)
        )
        self._summary, self._refresh_time = summary, time.monotonic()

    def _publish_devices(
        self, locations: Sequence[Location], conditions: CurrentConditions, status_topic: str
    ) -> None:
        connection = self._connection
        if self._devices is None or self._devices.locations != locations:
            self._devices = SiteDevices(self._site, locations, status_topic)
        configs = self._devices.configs
        for device_id in self._announced_ids - configs.keys():
            topics = build_device_topics(device_id)
            connection.publish_retained(topics.config, "")
            connection.publish_retained(topics.availability, "")
        self._announced_ids = set(configs)
        # Home Assistant subscribes only after it has read a config, and states are not retained,
        # so they are sent once more in the update after its start, a reconnection or a new config.
        key = connection.birth_count, connection.connection_count, self._devices
        must_repeat, self._subscription_key = key != self._subscription_key, key
        for device_id, state in self._devices.build_states(conditions).items():
            topics = build_device_topics(device_id)
            connection.publish_retained(topics.config, configs[device_id])
            if state:
                connection.publish_state(topics.state, state)
            if must_repeat or not state:
                connection.invalidate_topic(topics.state)
            connection.publish_retained(topics.availability, "online" if state else "offline")
