"""A rule engine for a small site, with the frames, readings and clock set by the test."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from hazecut_core.analysis.records import Analysis, Frames
from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import HOUR
from hazecut_stream.alerts.engine import RuleEngine

SITE = Site(name="puli", centre=(23.97, 120.97), timezone="Asia/Taipei")

# Five rows of five, on every second cell: n00 in the north-west, n04 in the north-east.
LOCATIONS = [
    Location(f"n{row}{column}", SITE.area.lat[2 * row], SITE.area.lon[2 * column + 1])
    for row in range(5)
    for column in range(5)
]
NODES = [location.sensor for location in LOCATIONS]
NORTH_EAST = np.s_[:2, 8:]


def parse_local_time(text, zone=SITE.timezone):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp())


NOON = parse_local_time("2026-01-05 12:00")


def make_recipient(name="residents", url="json://127.0.0.1:9", **options):
    return Recipient(name=name, url=url, **options)


def make_plume(peak, background=10):
    field = np.full((10, 10), float(background))
    field[NORTH_EAST] = peak
    field[0, 9] += 1
    return field


def make_analysis(start, fields, support=3, boundaries=(), flags=None, values=None):
    """One hour for each field, which is a number, a map, or None for a gap. A sensor reads the
    field's minimum unless `values` overrides it, and is absent where that is None."""
    hours = {start + n * HOUR: field for n, field in enumerate(fields) if field is not None}
    pm25 = np.array([np.broadcast_to(field, (10, 10)) for field in hours.values()], np.float32)
    pm25 = pm25.reshape(-1, 10, 10)
    frames = Frames(
        time=np.array(list(hours), np.int64),
        pm25=pm25,
        level=np.ones(pm25.shape, np.uint8),
        support=np.broadcast_to(support, pm25.shape).astype(np.uint8),
        sensors=np.full(len(hours), len(NODES)),
        score=np.zeros(len(hours)),
    )
    rows = [
        (time, node, float(value), float(value), (flags or {}).get(node, ""))
        for time, field in hours.items()
        for node in NODES
        if (value := (values or {}).get(node, np.min(field))) is not None
    ]
    schema = {"time": int, "sensor": str, "pm25": float, "value": float, "flag": str}
    sensor_hours = pl.DataFrame(rows, schema, orient="row").with_columns(to_datetime())
    return Analysis(sensor_hours, frames, list(boundaries))


def make_readings(time, values):
    columns = {"time": [time] * len(values), "node": list(values), "pm25": list(values.values())}
    return pl.DataFrame(columns, schema_overrides={"pm25": float}).with_columns(to_datetime())


class Scenario:
    def __init__(self, *recipients, site=SITE, start=NOON, locations=LOCATIONS):
        self.site, self.recipients, self.locations, self.now = site, recipients, locations, start
        self.engine = RuleEngine(site, recipients, start)
        self.alerts, self.messages, self.types = [], [], []
        self.last_reading_times = dict.fromkeys(NODES, start)

    @property
    def kinds(self):
        return [alert.kind for alert in self.alerts]

    def restart_engine(self):
        self.engine = RuleEngine(self.site, self.recipients, self.now, self.engine.save())

    def process_analysis(self, hours):
        self.record_result(self.engine.process_hours(self.locations, hours, self.types, self.now))

    def close_hours(self, *fields, **options):
        """Close one hour for each of `fields`, a minute after that hour's end."""
        for field in fields:
            hour = self.now // HOUR * HOUR
            self.now = hour + HOUR + 60
            self.process_analysis(make_analysis(hour, [field], **options))

    def close_last_hour(self, field):
        """Close the hour that has just ended."""
        self.process_analysis(make_analysis(self.now // HOUR * HOUR - HOUR, [field]))

    def run_minutes(self, count, values=None, silent=(), every=1):
        """Nodes read 10 unless `values` overrides it."""
        for _ in range(0, count, every):
            self.now += 60 * every
            batch = {node: (values or {}).get(node, 10) for node in NODES if node not in silent}
            self.last_reading_times |= dict.fromkeys(batch, self.now)
            if batch:
                rows = make_readings(self.now, batch)
                self.record_result(self.engine.process_readings(self.locations, rows, self.now))
            intervals = dict.fromkeys(NODES, 60 * every)
            self.record_result(
                self.engine.process_node_check(self.last_reading_times, intervals, self.now)
            )

    def record_result(self, result):
        self.alerts += result.alerts
        self.messages += result.messages
