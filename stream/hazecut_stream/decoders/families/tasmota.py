"""Tasmota's `SENSOR` telemetry: one object for each chip."""

from typing import Any

from hazecut_core.model.wire import EARLIEST_TIME
from hazecut_stream.decoders.values import Document, convert_units, select_numbers

MARKER_KEYS = ("Time",)

_PARTICLE_KEYS = {
    **{"PM1": "pm1", "PM2.5": "pm25", "PM10": "pm10"},
    **{"CF1": "pm1_cf1", "CF2.5": "pm25_cf1", "CF10": "pm10_cf1"},
    **{"PB0.3": "n0_3", "PB0.5": "n0_5", "PB1": "n1", "PB2.5": "n2_5", "PB5": "n5", "PB10": "n10"},
}
_WEATHER_KEYS = {
    "Temperature": "temperature",
    "Humidity": "humidity",
    "DewPoint": "dew_point",
    "Pressure": "pressure",
}


def extract_reading(document: Document, problems: list[str]) -> Document:
    particles: Document = {}
    weather: Document = {}
    enclosed_weather: Document = {}  # Measured inside a particle sensor, which is warmer.
    for name, chip in document.items():
        if type(chip) is not dict:
            continue
        if "PM2.5" in chip:
            has_never_read = name.startswith("SDS") and chip["PM2.5"] == chip.get("PM10") == 0
            if "pm25" not in particles and not has_never_read:
                particles = select_numbers(chip, _PARTICLE_KEYS)
            enclosed_weather = select_numbers(chip, _WEATHER_KEYS) | enclosed_weather
        elif "Humidity" in chip or "Pressure" in chip:  # Not a probe, nor the ESP32's own die.
            weather = select_numbers(chip, _WEATHER_KEYS) | weather
    if not (reading := enclosed_weather | weather | particles):
        return reading
    unit = document.get("TempUnit", "C")
    units = {"temperature": unit, "dew_point": unit, "pressure": document.get("PressureUnit", "")}
    reading["time"] = _select_time(document.get("Epoch", document["Time"]))
    return convert_units(reading, units, problems)


def _select_time(time: Any) -> Any:
    """Return None, which means the arrival time, for a clock that NTP has not set."""
    is_unset = time < "2000" if type(time) is str else time < EARLIEST_TIME
    return None if is_unset else time
