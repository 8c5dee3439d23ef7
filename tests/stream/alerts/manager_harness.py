"""A data directory, a clock and a broker stub that outlive each `AlertManager` of a test."""

import json
import sqlite3
from contextlib import closing

from hazecut_core.config.settings import Hub, Settings
from hazecut_core.model.time import HOUR
from hazecut_stream.alerts.manager import AlertManager
from tests.stream.alerts.scenarios import LOCATIONS, NOON, SITE, make_analysis

UNHEALTHY, CLEARED = "puli-unhealthy-20260105T0400Z", "puli-cleared-20260105T0600Z"


class ManagerHarness:
    def __init__(self, data_directory, store):
        self.data_directory, self.store, self.now = data_directory, store, NOON
        self.is_online, self.is_acknowledging, self.published = True, True, []

    def open_manager(self, *recipients, site=SITE):
        hub = Hub(data=self.data_directory)
        self.settings = Settings(hub=hub, sites=(site,), recipients=recipients)
        return AlertManager(self.settings, [site], self.store, self.publish_alert, lambda: self.now)

    def publish_alert(self, topic, payload, on_ack):
        if is_online := self.is_online:
            self.published.append((topic, json.loads(payload)["id"]))
            if self.is_acknowledging:
                on_ack()
        return is_online

    def close_hours(self, manager, *fields, site=SITE, **options):
        for field in fields:
            self.now += HOUR
            manager.process_hours(
                site, LOCATIONS, make_analysis(self.now - HOUR, [field], **options)
            )

    def run_sql(self, statement):
        with closing(sqlite3.connect(self.data_directory / "alerts.sqlite")) as database, database:
            return database.execute(statement).fetchall()
