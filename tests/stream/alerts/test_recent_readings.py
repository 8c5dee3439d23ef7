"""The history of readings from which an alert's direction of arrival is estimated."""

import polars as pl

from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.time import HOUR
from hazecut_stream.alerts.recent_readings import RecentReadings

NOW = 1_800_000_000


def test_history_has_the_last_value_of_each_recent_reading():
    readings = RecentReadings(Site(name="puli", centre=(23.97, 120.97)))

    def add_reading(time, node, pm25, **fields):
        rows = pl.DataFrame([{"time": time, "node": node, "pm25": pm25, **fields}])
        readings.add_readings(rows.with_columns(to_datetime()), NOW)

    def list_history():
        return sorted(readings.get_history(NOW).with_columns(to_epoch_seconds()).rows())

    add_reading(NOW - 4 * HOUR, "roof", 1.0)
    assert readings.get_history(NOW).is_empty()
    add_reading(NOW, "roof", 2.0)
    add_reading(NOW, "school", 3.0, humidity=50.0)
    add_reading(NOW - 60, "school", None, humidity=50.0)
    assert list_history() == [(NOW, "roof", 2.0), (NOW, "school", 3.0)]
    add_reading(NOW, "roof", 4.0)
    assert list_history() == [(NOW, "roof", 4.0), (NOW, "school", 3.0)]
