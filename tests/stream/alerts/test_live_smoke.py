"""Local smoke and a clock step, through a real processor, Mosquitto, a webhook and each store."""

import numpy as np
import polars as pl
import pytest

from hazecut.alert_preview import preview_store
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.queries.current_conditions import read_current_conditions
from tests.stream.alerts.scenarios import LOCATIONS, NOON
from tests.support.hub import Device, ManualClock, run_processor, wait_until_settled, write_settings
from tests.support.servers import wait_until

INTERVAL = 300
SENSOR_LOCATIONS = LOCATIONS[:15]
SENSORS = [location.sensor for location in SENSOR_LOCATIONS]


class LiveSite:
    def __init__(self, settings, store, device):
        self.settings, self.store, self.device = settings, store, device
        self.clock, self._random = ManualClock(NOON + 120), np.random.default_rng(0)

    def send_readings(self, times, smoke):
        values = np.tile([smoke.get(sensor, 10) for sensor in SENSORS], len(times))
        columns = {
            "time": np.repeat(times, len(SENSORS)),
            "sensor": SENSORS * len(times),
            "pm25": (values * self._random.normal(1, 0.03, len(values))).round(1),
        }
        self.device.publish_readings(pl.DataFrame(columns).with_columns(to_datetime()))

    def run_minutes(self, minutes, smoke):
        """Send one reading per step: after a longer one, a sensor's neighbors are still stale."""
        for _ in range(minutes * 60 // INTERVAL):
            start, self.clock.time = self.clock.time, self.clock.time + INTERVAL
            self.send_readings(np.array([start]), smoke)
            wait_until_settled(self.settings, (self.clock.time - 120) // HOUR * HOUR)

    def get_open_kinds(self):
        site = self.settings.sites[0]
        conditions = read_current_conditions(
            self.store, site, load_site_locations(site), self.clock.time
        )
        return sorted(alert.kind for alert in conditions.alerts)


@pytest.fixture
def site(tmp_path, store, mosquitto, webhook):
    recipient = f'[[recipient]]\nname = "residents"\nurl = "{webhook.url}"'
    settings = write_settings(
        tmp_path, SENSOR_LOCATIONS, site_lines=recipient, broker=mosquitto.url
    )
    with Device(mosquitto.port) as device:
        site = LiveSite(settings, store, device)
        with run_processor(settings, store, site.clock):
            device.request_confirmation(SENSORS[0])
            site.send_readings(np.arange(site.clock.time - 2 * HOUR, site.clock.time, INTERVAL), {})
            wait_until_settled(settings, NOON)
            yield site


def wait_for_kinds(webhook, count):
    wait_until(lambda: len(webhook.received) >= count)
    return [message["message"].rsplit("-", 2)[1] for message in webhook.received]


def test_narrowing_plume_gives_the_same_alerts_live_and_in_the_preview(site, webhook):
    site.run_minutes(60, dict.fromkeys(("n03", "n04", "n14"), 400))
    site.run_minutes(30, {"n04": 400})
    wait_until(lambda: site.get_open_kinds() == ["local", "unhealthy"])
    site.run_minutes(150, {"n04": 400})
    assert wait_for_kinds(webhook, 3) == ["early", "unhealthy", "local"]
    site.run_minutes(180, {})
    expected = ["early", "unhealthy", "local", "cleared"]
    assert wait_for_kinds(webhook, 4) == expected
    wait_until(lambda: site.get_open_kinds() == [])
    result = preview_store(site.store, site.settings.sites[0], [], (None, None))
    assert [message.kind for message in result.messages] == expected


def test_air_at_130_raises_its_alerts_after_the_clock_was_two_days_ahead(site, webhook):
    site.run_minutes(15, {})
    true_time = site.clock.time
    site.clock.time += 2 * DAY
    wait_until_settled(site.settings, NOON + 2 * DAY)
    site.clock.time = true_time
    site.run_minutes(45, dict.fromkeys(SENSORS, 130))
    assert wait_for_kinds(webhook, 2) == ["early", "unhealthy"]


def test_selection_gets_a_translated_warning_from_a_live_hub(tmp_path, store, mosquitto, webhook):
    recipient = f'[[recipient]]\nname = "school"\nurl = "{webhook.url}"\n'
    recipient += 'sensors = ["n04"]\nunhealthy = 20\nlanguage = "zh-TW"'
    settings = write_settings(
        tmp_path, SENSOR_LOCATIONS, site_lines=recipient, broker=mosquitto.url
    )
    with Device(mosquitto.port) as device:
        site = LiveSite(settings, store, device)
        with run_processor(settings, store, site.clock):
            device.request_confirmation(SENSORS[0])
            site.send_readings(np.arange(NOON - HOUR, site.clock.time, INTERVAL), {})
            wait_until_settled(settings, NOON)
            site.run_minutes(15, dict.fromkeys(("n03", "n04", "n14"), 28))
            assert wait_for_kinds(webhook, 1) == ["early"]
    assert "預警" in webhook.received[0]["title"]
    assert site.get_open_kinds() == []
