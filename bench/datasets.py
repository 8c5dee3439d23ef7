"""Load the networks of the quality benchmarks from `../shared/data`."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from hazecut.analysis.inputs import select_frame_quantities
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.detectors.scoring import Transition
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.model.locations import Area
from hazecut_core.readers.lists.labels import read_labels
from hazecut_core.readers.matching import read_with_locations
from hazecut_core.readers.options import ReadOptions
from hazecut_core.simulation import PULI, Town

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
KRAKOW_DIRECTORY = DATA_DIRECTORY / "krakow-2017"


@dataclass(frozen=True)
class Network:
    name: str
    area: Area
    locations: list
    means: pl.DataFrame
    transitions: list[Transition] | None = None
    faults: pl.DataFrame | None = None

    def run_pipeline(self, record=None, **settings):
        pipeline = Pipeline(self.area, self.locations, AnalysisSettings(**settings))
        return pipeline.process_hours(self.means, record)


def require_data():
    if not DATA_DIRECTORY.is_dir():
        sys.exit(f"the reference data directory {DATA_DIRECTORY} does not exist")


def load_labeled_town(name, data_directory=DATA_DIRECTORY):
    directory = data_directory / "labelled" / name
    locations, means = _read_network([directory / "readings.csv.gz"], directory / "sensors.csv")
    labels = read_labels(directory / "episodes.csv").select(pl.all().dt.epoch("s"))
    faults = pl.read_csv(directory / "faults.csv", try_parse_dates=True)
    faults = faults.cast(dict.fromkeys(("start", "end"), means["time"].dtype))
    return Network(
        name, PULI, locations, means, [Transition(*row) for row in labels.rows()], faults
    )


def simulate_town(name, **options):
    town = Town(hours=4000, faults=6, dropout=0.04, **options)
    transitions = [Transition(episode.start, episode.settled) for episode in town.episodes[1:]]
    return Network(
        name,
        town.area,
        town.locations,
        compute_hourly_means(town.generate_readings().lazy()),
        transitions,
    )


def load_krakow(data_directory=DATA_DIRECTORY):
    directory = data_directory / KRAKOW_DIRECTORY.name
    locations, means = _read_network(
        directory.glob("*-2017.csv"), directory / "sensor_locations.csv"
    )
    return Network("Kraków", Area.fit_to_locations(locations), locations, means)


def load_beijing(data_directory=DATA_DIRECTORY):
    """The last of its four years. The detector's constants were chosen with the first."""
    directory = data_directory / "beijing-2013-2017"
    sensors_path = directory / "Beijing_AirQuality_Stations.csv"
    locations, means = _read_network(
        directory.glob("PRSA_*.csv"), sensors_path, {"Changping": "pingchang_aq"}
    )
    locations = [location for location in locations if location.sensor in means["sensor"]]
    means = means.filter(pl.col("time") > pl.max("time") - pl.duration(days=365))
    return Network("Beijing", Area.fit_to_locations(locations), locations, means)


def mask_listed_faults(network, sensor_hours):
    """Return whether each row of `sensor_hours` is within one of `network`'s injected faults."""
    is_listed = np.zeros(len(sensor_hours), bool)
    for sensor, start, end, _ in network.faults.rows():
        in_period = pl.col("time").is_between(start, end, closed="left")
        is_listed |= (
            sensor_hours.select(in_period & (pl.col("sensor") == sensor)).to_series().to_numpy()
        )
    return is_listed


def _read_network(files, sensors_path, aliases=None):
    readings = read_with_locations(
        sorted(files), select_frame_quantities(ReadOptions()), sensors_path, aliases or {}
    )
    return readings.locations, compute_hourly_means(readings.table.lazy())
