"""Simulate the town's third-party devices and its weather station, each in its maker's format."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Self
from urllib.parse import urlencode

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_core.simulation import PULI
from hazecut_edge.settings import BrokerAddress

WEATHER_STATION = Location("weather", *PULI.centre, role="weather", name="Weather station")

_WARMEST_TIME = 6 * HOUR  # Of the UTC day: 14:00 in the town.


def _encode_tasmota(pm25: float, time: str) -> tuple[str, object]:
    return "tele/SENSOR", {"Time": time, "SDS0X1": {"PM2.5": pm25}}


def _encode_esphome(pm25: float, _time: str) -> tuple[str, object]:
    return "sensor/pm_2_5/state", pm25


def _encode_airgradient(pm25: float, _time: str) -> tuple[str, object]:
    return "readings", {"pm02": pm25, "model": "O-1PST"}


def _encode_things_stack(pm25: float, time: str) -> tuple[str, object]:
    uplink = {"decoded_payload": {"pm2_5": pm25}}
    return "up", {"end_device_ids": {}, "received_at": time, "uplink_message": uplink}


# Each returns the subtopic and the JSON document for a PM2.5 value and an ISO 8601 time.
_ENCODERS: tuple[Callable[[float, str], tuple[str, object]], ...] = (
    _encode_tasmota,
    _encode_esphome,
    _encode_airgradient,
    _encode_things_stack,
)
DEVICE_COUNT = len(_ENCODERS)


class SimulatedDevices:
    """The `DEVICE_COUNT` particle sensors in `names`, and `WEATHER_STATION`."""

    def __init__(self, names: Sequence[str], site: str, broker: BrokerAddress) -> None:
        self._names, self._site = names, site
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.connect(broker.host, broker.port)
        self.reading_count = 0

    def __enter__(self) -> Self:
        self._client.loop_start()
        return self

    def __exit__(self, *error: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def publish_readings(self, pm25: Sequence[float], now: int) -> int:
        """Publish each sensor's `pm25`, and the weather at `now`. Return the reading count."""
        messages = {f"{WEATHER_STATION.sensor}/readings": _encode_weather(min(pm25), now)}
        for name, encode, value in zip(self._names, _ENCODERS, pm25, strict=True):
            subtopic, document = encode(round(value, 1), format_iso(now))
            messages[f"{name}/{subtopic}"] = json.dumps(document)
        for topic, payload in messages.items():
            self._client.publish(f"hazecut/{self._site}/{topic}", payload, qos=1)
        self.reading_count += len(messages)
        return len(messages)


def _encode_weather(background_pm25: float, now: int) -> str:
    """Return an Ecowitt upload with a daily cycle, and less wind in dirtier air."""
    warmth = math.cos(2 * math.pi * (now - _WARMEST_TIME) / DAY)
    return urlencode(
        {
            "dateutc": "now",
            "tempf": round(66 + 9 * warmth, 1),
            "humidity": round(68 - 14 * warmth),
            "windspeedmph": round(90 / (10 + background_pm25), 2),
            "winddir": 270 if warmth > 0 else 90,
            "baromabsin": 28.41,
            "dailyrainin": 0,
        }
    )
