"""Fixtures for the commands that read files: a simulated town, and an in-process CLI."""

import polars as pl
import pytest

from hazecut.cli.main import app
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import Town
from hazecut_core.spreadsheet import write_csv


@pytest.fixture(scope="session")
def town():
    return Town(seed=3, hours=240, sensors=12)


@pytest.fixture
def town_files(tmp_path, town, monkeypatch):
    """Write readings.csv and sensors.csv to the working directory. Hours 100 to 102 are a gap."""
    hour = (to_epoch_seconds() - town.start) // HOUR
    readings = town.generate_readings(1200).filter(~hour.is_between(100, 102))
    write_csv(readings, tmp_path / "readings.csv")
    write_csv(pl.DataFrame(map(vars, town.locations)).drop("since"), tmp_path / "sensors.csv")
    monkeypatch.chdir(tmp_path)
    return readings


@pytest.fixture
def run_cli(capfd):
    """Run the command line in this process, and return its standard output."""

    def run_command(*arguments):
        app([*map(str, arguments)], standalone_mode=False)
        return capfd.readouterr().out

    return run_command
