"""Sensor.Community's airRohr firmware: its JSON, and the fields of its InfluxDB line."""

from hazecut_stream.decoders.values import Document, convert_units, select_numbers

MARKER_KEYS = ("sensordatavalues", "esp8266id")

# A bare `P2` is a PPD42NS particle count, so every mass needs its prefix.
_PARTICLE_KEYS = [
    {f"{model}_P0": "pm1", f"{model}_P2": "pm25", f"{model}_P1": "pm10"}
    for model in ("SDS", "PMS", "SPS30", "NPM", "IPS", "HPM")
]
_WEATHER_KEYS = {
    f"{prefix}{quantity}": quantity
    for prefix in ("BME280_", "SHT3X_", "HTU21D_", "", "SCD30_", "BMP280_", "BMP_", "DS18B20_")
    for quantity in ("temperature", "humidity", "pressure")
}


def extract_reading(document: Document, problems: list[str]) -> Document:
    # Copied to the top level, where a field mapping can name them.
    for entry in document.pop("sensordatavalues", ()):
        document[entry["value_type"]] = entry.get("value")
    reading = convert_units(select_numbers(document, _WEATHER_KEYS), {"pressure": "Pa"}, problems)
    for keys in _PARTICLE_KEYS:
        if "pm25" in (particles := select_numbers(document, keys)):
            return reading | particles
    return reading
