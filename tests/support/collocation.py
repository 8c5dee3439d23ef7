"""A simulated network whose first sensor, `s0`, stands beside the reference `ref`."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.weather import compute_hourly_weather
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import NEW_YEAR_2026 as START
from hazecut_core.simulation import PULI


def make_location(sensor, index, day=None, role=""):
    """Positions of different `index` are at least 500 m apart."""
    lat, lon = PULI.centre[0] + index // 3 * 0.005, PULI.centre[1] + index % 3 * 0.005
    return Location(sensor, lat, lon, day and int(START + day * DAY), role=role)


class Collocation:
    """`series` has each sensor's hourly PM2.5, NaN for no reading; a test may edit it."""

    def __init__(self, gains=(2.0,), days=30, level=20.0, humidity=50.0, kappa=0.0, seed=0):
        self._random, self._kappa = np.random.default_rng(seed), kappa
        hours = np.arange(days * 24)
        self.truth = level * np.exp(lfilter([0.17], [1, -0.95], self._draw_noise(hours)))
        self.humidity = humidity + 15 * np.sin(hours * np.pi / 12) + 5 * self._draw_noise(hours)
        self.humidity = self.humidity.clip(5, 95).round(1)
        self.series, self.locations, self.humidity_sensors = {}, [], []
        self.add_reference("ref", 0)
        self.add_sensors(gains)

    def add_sensors(self, gains):
        for index, gain in enumerate(gains):
            self.series[f"s{index}"] = self.measure_air(gain)
            self.locations.append(make_location(f"s{index}", index))
            self.humidity_sensors.append(f"s{index}")

    def add_reference(self, name, index):
        self.series[name] = (self.truth + self._draw_noise(self.truth)).clip(0).round(1)
        self.locations.append(make_location(name, index, role="reference"))

    def measure_air(self, gain):
        growth = 1 + self._kappa * self.humidity / (100 - self.humidity)
        return (gain * growth * self.truth * np.exp(0.05 * self._draw_noise(self.truth))).round(2)

    def build_readings(self):
        time = START + np.arange(len(self.truth)) * HOUR
        parts = [
            pl.DataFrame({"time": time, "sensor": name, "pm25": values}).with_columns(
                humidity=self.humidity if name in self.humidity_sensors else np.nan
            )
            for name, values in self.series.items()
        ]
        rows = pl.concat(parts).fill_nan(None).with_columns(to_datetime())
        return rows.filter(pl.any_horizontal(pl.col("pm25", "humidity").is_not_null()))

    def run_pipeline(self, **settings):
        readings = self.build_readings().lazy()
        return Pipeline(PULI, self.locations, AnalysisSettings(**settings)).process_hours(
            compute_hourly_means(readings), weather=compute_hourly_weather(readings)
        )

    def compute_rmse(self, values, first_day=14):
        return np.sqrt(np.mean((values - self.truth)[first_day * 24 :] ** 2))

    def write_sensors_file(self, path):
        rows = pl.DataFrame([vars(location) for location in self.locations])
        rows.select("sensor", "lat", "lon", "role").write_csv(path)

    def _draw_noise(self, like):
        return self._random.normal(size=len(like))


def get_column(analysis, sensor="s0", column="value"):
    return analysis.sensor_hours.filter(sensor=sensor)[column].to_numpy()
