"""A simulated town in a basin, with ground truth for its episodes and sensor faults."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import KM_PER_DEGREE, Area, Location
from hazecut_core.model.time import HOUR

PULI = Area((23.97, 120.97), 8.0)
NEW_YEAR_2026 = 1_767_225_600

# Per episode kind: the background in µg/m³, then the plume's amplitude relative to it, its center
# (east, north) and its sigma (east, north). Lengths are relative to the area's side.
_KINDS = {
    "clean": (8, 0.0, 0.0, 0.0, 1.0, 1.0),
    "haze": (52, 0.1, 0.0, 0.0, 0.5, 0.5),
    "traffic": (19, 1.5, 0.0, 0.05, 0.2, 0.2),
    "field fires": (17, 3.0, 0.27, -0.25, 0.18, 0.18),
    "inflow": (21, 1.6, -0.5, 0.0, 0.3, 2.0),
    "northern slope": (15, 1.8, 0.0, 0.45, 2.0, 0.22),
}
_MIN_EPISODE_HOURS = 4

FaultKind = Literal["stuck", "zero", "high"]
_FAULT_KINDS: tuple[FaultKind, ...] = ("stuck", "zero", "high")


@dataclass(frozen=True)
class TrueEpisode:
    start: int
    settled: int  # The first hour with no contribution from the previous episode.
    end: int
    kind: str


@dataclass(frozen=True)
class Fault:
    sensor: str
    start: int
    end: int
    kind: FaultKind


class Town:
    """A deterministic simulation of `sensors` sensors over `hours` hours from `start`.

    `variability` scales the fluctuations within an episode, `noise` is a sensor's relative hourly
    error, `faults` is the index of persistent faults, and `dropout` is the fraction of
    sensor-hours with no reading.
    """

    def __init__(
        self,
        seed: int = 0,
        hours: int = 720,
        sensors: int = 32,
        *,
        start: int = NEW_YEAR_2026,
        area: Area = PULI,
        episode_hours: float = 14,
        variability: float = 1.0,
        noise: float = 0.06,
        faults: int = 0,
        dropout: float = 0.0,
    ) -> None:
        self.area, self.start, self.end = area, start, start + hours * HOUR
        self._random = random = np.random.default_rng(seed)
        coordinates = random.uniform(-0.46, 0.46, (sensors, 2))
        self.locations = [
            self._create_location(index, point) for index, point in enumerate(coordinates)
        ]
        self.episodes = self._draw_episodes(episode_hours)
        self.faults = [self._draw_fault() for _ in range(faults)]
        self._true_pm25 = self._simulate_episodes(coordinates) * np.exp(
            variability * self._simulate_fluctuations(coordinates)
        )
        error = random.normal(0, 0.08, sensors) + random.normal(0, noise, self._true_pm25.shape)
        self._measured = self._inject_faults(self._true_pm25 * np.exp(error))
        self._is_reported = random.random(self._true_pm25.shape) >= dropout

    def get_true_pm25(self, time: float) -> NDArray[np.float64]:
        """Return the true PM2.5 in µg/m³ at `locations`. `time` wraps outside the period."""
        pm25: NDArray[np.float64] = self._true_pm25[
            self._get_hour_index(time) % len(self._true_pm25)
        ]
        return pm25

    def generate_readings(self, interval: int = HOUR) -> pl.DataFrame:
        """Return `time`, `sensor` and the measured `pm25`, every `interval` seconds."""
        times = np.arange(self.start, self.end, interval)
        rows = (times - self.start) // HOUR
        step, sensor = np.nonzero(self._is_reported[rows])
        names = pl.Series([location.sensor for location in self.locations])
        columns = {"sensor": names.gather(sensor), "pm25": self._measured[rows[step], sensor]}
        return pl.DataFrame({"time": times[step]} | columns).with_columns(to_datetime())

    def _get_hour_index(self, time: float) -> int:
        return int(time - self.start) // HOUR

    def _create_location(self, index: int, point: NDArray[np.float64]) -> Location:
        lat, lon = self.area.centre
        east, north = (point * self.area.size_km / KM_PER_DEGREE).tolist()
        east /= float(np.cos(np.radians(lat)))
        return Location(f"n{index:02}", round(lat + north, 5), round(lon + east, 5))

    def _draw_episodes(self, mean_hours: float) -> list[TrueEpisode]:
        episodes = []
        start, kind, transition_hours = self.start, "clean", 0
        while start < self.end:
            hours = _MIN_EPISODE_HOURS + round(self._random.gamma(2, mean_hours / 2 - 2))
            end = min(start + hours * HOUR, self.end)
            episodes.append(
                TrueEpisode(start, min(start + transition_hours * HOUR, end), end, kind)
            )
            start, transition_hours = end, int(self._random.integers(3))
            kind = str(self._random.choice([other for other in _KINDS if other != kind]))
        return episodes

    def _draw_fault(self) -> Fault:
        sensor = self.locations[self._random.integers(len(self.locations))].sensor
        start = self.start + int(self._random.integers(self._get_hour_index(self.end))) * HOUR
        end = min(start + int(self._random.integers(48, 360)) * HOUR, self.end)
        return Fault(sensor, start, end, _FAULT_KINDS[self._random.integers(len(_FAULT_KINDS))])

    def _simulate_episodes(self, coordinates: NDArray[np.float64]) -> NDArray[np.float64]:
        pm25 = np.zeros((self._get_hour_index(self.end), len(coordinates)))
        for episode in self.episodes:
            first, settled, stop = map(
                self._get_hour_index, (episode.start, episode.settled, episode.end)
            )
            background, amplitude, *shape = _KINDS[episode.kind]
            plume = np.exp(-0.5 * (((coordinates - shape[:2]) / shape[2:]) ** 2).sum(axis=1))
            field = background * self._random.lognormal(0, 0.15) * (1 + amplitude * plume)
            pm25[first:stop] = field
            pm25[first:settled] = np.linspace(pm25[first - 1], field, settled - first + 2)[1:-1]
        return pm25

    def _simulate_fluctuations(self, coordinates: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return AR(1) fluctuations of the level and the two gradients, in log units."""
        terms = self._random.normal(0, 0.04, (self._get_hour_index(self.end), 3))
        for row in range(1, len(terms)):
            terms[row] += 0.7 * terms[row - 1]
        return terms[:, :1] + terms[:, 1:] @ coordinates.T

    def _inject_faults(self, measured: NDArray[np.float64]) -> NDArray[np.float64]:
        columns = {location.sensor: column for column, location in enumerate(self.locations)}
        for fault in self.faults:
            values = measured[
                self._get_hour_index(fault.start) : self._get_hour_index(fault.end),
                columns[fault.sensor],
            ]
            values[:] = {"stuck": values[0], "zero": 0, "high": values * 3 + 20}[fault.kind]
        return measured.round(1)
