"""Smoke that few sensors see: readings go through the real checks and rules, on random layouts."""

import msgspec
import numpy as np
import polars as pl
import pytest

from hazecut_core.analysis.settings import AnalysisSettings, LinearCorrection
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR
from hazecut_stream.alerts.preview import Preview
from tests.stream.alerts.scenarios import NOON, SITE

INTERVALS = (120, 300, 600, 900, HOUR)
WARM_UP_HOURS = 12

each_seed = pytest.mark.parametrize("seed", range(len(INTERVALS)))


class RandomNetwork:
    """`values` is times × sensors, with the sensors ordered by distance from the first."""

    def __init__(self, seed, sensor_count, hours, interval=None, background=None):
        self.random = random = np.random.default_rng([seed, sensor_count])
        self.interval = interval or INTERVALS[seed % len(INTERVALS)]
        offsets = random.uniform(-0.033, 0.033, (sensor_count, 2))
        offsets = offsets[np.hypot(*(offsets - offsets[0]).T).argsort()]
        coordinates = (offsets + SITE.centre).tolist()
        self.locations = [
            Location(f"s{index:02}", *point) for index, point in enumerate(coordinates)
        ]
        self.onset = NOON + self.interval * int(random.integers(HOUR // self.interval))
        self.times = np.arange(NOON - WARM_UP_HOURS * HOUR, NOON + hours * HOUR, self.interval)
        daily_cycle = 1 + 0.25 * np.sin(2 * np.pi * self.times / DAY)
        level = (background or random.uniform(3, 16)) * daily_cycle[:, None]
        self.values = level * random.normal(1, 0.04, (len(self.times), sensor_count))
        self.smoke_level = random.uniform(150, 800)

    def select_period(self, start_hours, end_hours=np.inf):
        hours = (self.times - self.onset) / HOUR
        return (hours >= start_hours) & (hours < end_hours)

    def add_smoke(self, sensor_indices, start_hours, end_hours=np.inf, level=None):
        rows = self.select_period(start_hours, end_hours)
        for index in sensor_indices:
            noise = self.random.normal(1, 0.05, rows.sum())
            self.values[rows, index] = (level or self.smoke_level) * noise

    def run_preview(self, site=SITE):
        """Return the alerts by kind, without boundaries."""
        columns = {
            "time": np.repeat(self.times, len(self.locations)),
            "sensor": [location.sensor for location in self.locations] * len(self.times),
            "pm25": self.values.round(1).ravel(),
        }
        rows = pl.DataFrame(columns).with_columns(to_datetime()).drop_nans("pm25")
        alerts = {}
        for result in Preview(site, [], self.locations).run([rows]):
            for alert in result.alerts:
                alerts.setdefault(alert.kind, []).append(alert)
        alerts.pop("boundary", None)
        return alerts


def assert_warned_quickly(network, alerts):
    if network.interval < HOUR:
        first_time = min(alert.raised_at for kind in alerts.values() for alert in kind)
        assert first_time - network.onset <= 30 * 60


@each_seed
def test_narrowing_plume_clears_only_after_its_last_sensor(seed):
    network = RandomNetwork(seed, 30, hours=18)
    for index, end_hours in enumerate((12, 7, 3)):
        network.add_smoke([index], 0, end_hours)
    alerts = network.run_preview()
    assert len(alerts["unhealthy"]) == 1
    (all_clear,) = alerts["cleared"]
    assert all_clear.raised_at > network.onset + 12 * HOUR
    assert all_clear.facts["set_aside"] == []
    assert "withdrawn" not in alerts


@each_seed
def test_all_clear_names_the_sensor_that_was_set_aside(seed):
    network = RandomNetwork(seed, 30, hours=34)
    network.add_smoke([0, 1, 2], 0, 3)
    network.add_smoke([0], 3)
    alerts = network.run_preview()
    (all_clear,) = alerts["cleared"]
    assert all_clear.raised_at > network.onset + DAY
    assert all_clear.facts["set_aside"] == ["s00"]
    assert "Sensor s00 reads" in all_clear.lines[3]
    assert alerts["suspect"][0].facts["nodes"] == ["s00"]


@each_seed
def test_two_neighbors_raise_unhealthy(seed):
    network = RandomNetwork(seed, 30, hours=8)
    network.add_smoke([0, 1], 0)
    alerts = network.run_preview()
    assert alerts["unhealthy"][0].raised_at <= network.onset + 2 * HOUR
    assert alerts.keys() <= {"early", "unhealthy", "worse"}
    assert_warned_quickly(network, alerts)


@each_seed
@pytest.mark.parametrize("sensor_count", [4, 30])
def test_one_sensor_raises_local_once_and_later_reaches_only_the_operator(seed, sensor_count):
    network = RandomNetwork(seed, sensor_count, hours=52)
    network.add_smoke([0], 0)
    alerts = network.run_preview()
    assert alerts.keys() == {"local", "suspect"}
    (alert,), (suspect,) = alerts["local"], alerts["suspect"]
    max_delay = 2 * HOUR if network.interval == HOUR else 30 * 60
    assert 0 < alert.raised_at - network.onset <= max_delay
    assert alert.facts["sensors"] == ["s00"]
    assert DAY <= suspect.raised_at - network.onset <= DAY + 3 * HOUR


@each_seed
def test_value_that_is_only_unhealthy_raises_local_after_hours(seed):
    network = RandomNetwork(seed, 30, hours=8, background=8)
    network.add_smoke([0], 0, level=55)
    (alert,) = network.run_preview()["local"]
    assert 2 * HOUR < alert.raised_at - network.onset <= 5 * HOUR


@each_seed
@pytest.mark.parametrize("sensor_count", [1, 2])
def test_small_site_past_1000_raises_unhealthy_and_no_all_clear(seed, sensor_count):
    network = RandomNetwork(seed, sensor_count, hours=12)
    network.add_smoke([0], 0, level=network.random.uniform(1200, 2500))
    alerts = network.run_preview()
    assert alerts["unhealthy"][0].raised_at <= network.onset + 2 * HOUR
    assert alerts.keys() <= {"early", "unhealthy", "worse", "local"}
    assert_warned_quickly(network, alerts)


@each_seed
@pytest.mark.parametrize("sensor_count", [1, 2, 4, 30])
def test_one_reading_of_900_raises_nothing_but_lasting_smoke_does(seed, sensor_count):
    network = RandomNetwork(seed, sensor_count, hours=10)
    network.values[network.times == network.onset, 0] = 900
    network.add_smoke([0], 6)
    raised_times = [alert.raised_at for kind in network.run_preview().values() for alert in kind]
    assert min(raised_times) > network.onset + 6 * HOUR


@pytest.mark.parametrize("seed", range(2))
def test_drift_reaches_only_the_operator(seed):
    network = RandomNetwork(seed, 12, hours=75 * 24, interval=HOUR, background=18)
    days = (network.times - network.onset) / DAY
    network.values[:, 0] *= np.interp(days, [10, 70], [1, 3])
    alerts = network.run_preview()
    assert alerts.keys() == {"suspect"}
    assert alerts["suspect"][0].facts["nodes"] == ["s00"]


@each_seed
def test_site_that_repeats_its_last_values_reaches_the_operator(seed):
    network = RandomNetwork(seed, 12, hours=84, background=14)
    frozen = network.select_period(0)
    network.values[frozen] = network.values[frozen][0]
    alerts = network.run_preview()
    assert alerts.keys() == {"suspect"}
    assert '"stuck"' in alerts["suspect"][0].lines[0]


def test_daily_source_is_repeated_once_a_week_unless_it_gets_clearly_worse():
    network = RandomNetwork(0, 12, hours=7 * 24, interval=600)
    for start_hours in range(0, 7 * 24, 12):
        network.add_smoke([0], start_hours, start_hours + 1, 500 if start_hours >= 120 else 150)
    days = [(alert.raised_at - network.onset) / DAY for alert in network.run_preview()["local"]]
    assert [int(day) for day in days] == [0, 1, 5]


@pytest.mark.parametrize(("slope", "raw_pm25", "expected"), [(3, 25, True), (0.3, 90, False)])
def test_early_warning_uses_corrected_values(slope, raw_pm25, expected):
    network = RandomNetwork(0, 12, hours=3, background=4)
    network.add_smoke(range(12), 0, level=raw_pm25)
    corrections = {location.sensor: LinearCorrection(slope) for location in network.locations}
    site = msgspec.structs.replace(SITE, analysis=AnalysisSettings(corrections=corrections))
    assert ("early" in network.run_preview(site)) == expected
    assert ("early" in network.run_preview()) != expected


def test_earlier_gap_does_not_delay_dark():
    network = RandomNetwork(0, 6, hours=8, interval=120)
    network.values[network.select_period(-0.3, 0) | network.select_period(1 / 60, 5)] = np.nan
    (dark,) = network.run_preview()["dark"]
    assert dark.raised_at - network.onset <= 40 * 60


def test_sensor_with_a_long_interval_is_not_silent_between_readings():
    network = RandomNetwork(0, 6, hours=12, interval=600)
    network.values[network.times % HOUR != 0, 0] = np.nan
    network.values[network.select_period(6), 1] = np.nan
    assert [alert.facts["nodes"] for alert in network.run_preview()["silent"]] == [["s01"]]


def test_portlands_failed_lasers_raise_no_public_alert(hazecut, shared_data):
    directory = shared_data / "portland-2020"
    arguments = [directory / "readings.csv.gz", "--sensors", directory / "sensors.csv"]
    lines = hazecut("alerts", "preview", *arguments).stdout.splitlines()
    messages = [line for line in lines if line.startswith("2020-")]
    assert {line[:10] for line in messages} == {"2020-07-05"}  # The fireworks, in UTC.
    assert 1 <= sum("(unconfirmed)" in line for line in messages) <= 3
