"""The quantity registry is the only list of quantities."""

import subprocess
import sys

# Runs in a new process, because each module derives its lists on import.
ADD_QUANTITY = """
import pathlib, sys
from hazecut_core.model import quantities

first_entry = 'Quantity("pm1", '
new_entry = 'Quantity("nh3", "ug/m3", 0.0, 500.0, "mean", molar_mass=17.031), '
source = pathlib.Path(quantities.__file__).read_text()
exec(source.replace(first_entry, new_entry + first_entry), vars(quantities))

import polars as pl
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import READING, SENSOR_HOUR

directory = pathlib.Path(sys.argv[1])
times = pl.Series([0, 60_000, 120_000]).cast(pl.Datetime("ms", "UTC"))
rows = pl.DataFrame({"time": times, "node": "a", "pm25": 5.0, "nh3": [1.0, 2.0, 6.0]})
with SqliteStore(directory / "store.sqlite") as store:
    store.write(READING, "town", rows)
    readings = store.read(READING, "town").rename({"node": "sensor"})
    store.write(SENSOR_HOUR, "town", compute_hourly_means(readings.lazy()))
    print(store.read(SENSOR_HOUR, "town")["nh3"].item())
"""


def test_new_registry_entry_is_stored_and_averaged(tmp_path):
    command = [sys.executable, "-c", ADD_QUANTITY, tmp_path]
    assert subprocess.check_output(command, text=True).strip() == "3.0"
