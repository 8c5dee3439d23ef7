"""Build Home Assistant's discovery, availability and state messages for a site and its sensors."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from hazecut_core.analysis.air_quality.categories import CATEGORY_LABELS
from hazecut_core.analysis.air_quality.records import CurrentConditions, SensorConditions
from hazecut_core.config.settings import Site
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_stream.digest import compute_digest

BIRTH_TOPIC = "homeassistant/status"
CONFIG_FILTER = "homeassistant/device/+/config"
EXPIRY_SECONDS = 300  # Without a new state, as when the store hangs, entities go unavailable.

_Json = dict[str, Any]

# The unit has the micro sign, U+00B5. Some releases reject the Greek mu.
_PM25 = {"device_class": "pm25", "unit_of_measurement": "\u00b5g/m³", "state_class": "measurement"}
_SENSOR_COMPONENTS: dict[str, _Json] = {"pm25": _PM25}
_SITE_COMPONENTS: dict[str, _Json] = {
    "pm25": _PM25,
    "max_pm25": _PM25 | {"name": "Highest PM2.5"},
    "category": {
        "name": "Category",
        "device_class": "enum",
        "options": [category for category in CATEGORY_LABELS if category != "unknown"],
    },
    "unhealthy": {"platform": "binary_sensor", "name": "Unhealthy air", "device_class": "safety"},
}
_AQI_COMPONENT = {"device_class": "aqi", "state_class": "measurement"}


class DeviceTopics(NamedTuple):
    config: str
    availability: str
    state: str


def build_device_topics(device_id: str) -> DeviceTopics:
    return DeviceTopics(
        CONFIG_FILTER.replace("+", device_id),
        f"hazecut-ha/{device_id}/availability",
        f"hazecut-ha/{device_id}/state",
    )


def build_status_topic(hub_id: str) -> str:
    """Return the topic of the hub's last will, which makes all of its entities unavailable."""
    return f"hazecut-ha/{hub_id}/status"


def build_device_id(site_name: str, sensor: str | None = None) -> str:
    """Return the id of a site or of its `sensor`. A sensor's id starts with its site's.

    Ids allow only ASCII letters, digits, `_` and `-`, so a digest keeps other names distinct.
    """
    parts = [
        f"{re.sub(r'[^A-Za-z0-9-]', '', name)[:40]}_{compute_digest(name)[:8]}"
        for name in (site_name, sensor)
        if name is not None
    ]
    return "_".join(["hazecut", *parts])


class SiteDevices:
    """The devices of `site` and of the sensors at `locations`. `configs` is JSON, by device id."""

    def __init__(self, site: Site, locations: Sequence[Location], status_topic: str) -> None:
        self.locations, self._status_topic = locations, status_topic
        self._site_id = build_device_id(site.name)
        self._sensor_ids: dict[str, str] = {}
        components = _SITE_COMPONENTS | ({"aqi": _AQI_COMPONENT} if site.index else {})
        device = {"name": site.name, "model": "Site"}
        self.configs = {self._site_id: self._build_config(self._site_id, device, components)}
        for sensor, location in locate_sensors(locations).items():
            if location.role != "weather":
                device_id = self._sensor_ids[sensor] = build_device_id(site.name, sensor)
                name = f"{site.name} {location.name or sensor}"
                device = {"name": name, "model": "Sensor", "via_device": self._site_id}
                self.configs[device_id] = self._build_config(device_id, device, _SENSOR_COMPONENTS)

    def build_states(self, conditions: CurrentConditions) -> dict[str, _Json | None]:
        """Map each device id to its state, or to None if it has no fresh, sound reading."""
        sensors = {sensor.sensor: sensor for sensor in conditions.sensors}
        return {self._site_id: _build_site_state(conditions)} | {
            device_id: _build_sensor_state(sensors.get(name))
            for name, device_id in self._sensor_ids.items()
        }

    def _build_config(self, device_id: str, device: _Json, components: dict[str, _Json]) -> str:
        topics = build_device_topics(device_id)
        config = {
            "device": {"identifiers": [device_id], "manufacturer": "hazecut"} | device,
            "origin": {"name": "hazecut"},
            "state_topic": topics.state,
            "availability": [{"topic": self._status_topic}, {"topic": topics.availability}],
            "availability_mode": "all",
            "components": {
                key: {
                    "platform": "sensor",
                    "unique_id": f"{device_id}_{key}",
                    "value_template": f"{{{{ value_json.{key} }}}}",
                    "expire_after": EXPIRY_SECONDS,
                }
                | options
                for key, options in components.items()
            },
        }
        return msgspec.json.encode(config).decode()  # A quarter of the memory of the dictionaries.


def _build_site_state(conditions: CurrentConditions) -> _Json | None:
    if conditions.category == "unknown":
        return None
    return {
        "pm25": conditions.mean_pm25,
        "max_pm25": conditions.max_pm25,
        "category": conditions.category,
        "unhealthy": "ON" if conditions.category in ("unhealthy", "very_unhealthy") else "OFF",
        "aqi": conditions.aqi.value if conditions.aqi else None,
    }


def _build_sensor_state(sensor: SensorConditions | None) -> _Json | None:
    if sensor is None or sensor.is_faulty:
        return None
    return {"pm25": sensor.pm25, "flag": sensor.flag}
