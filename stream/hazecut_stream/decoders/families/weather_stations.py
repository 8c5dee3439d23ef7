"""Uploads in the Ecowitt and Weather Underground protocols, whose units are imperial."""

from hazecut_stream.decoders.values import RAIN_TOTAL, Document, convert_units, select_numbers

MARKER_KEYS = ("PASSKEY", "dateutc", "tempf", "windspeedmph")

# `rainin` and `hourlyrainin` cover the last hour, so they overlap from one upload to the next.
_KEYS = {
    **{"tempf": "temperature", "humidity": "humidity", "dewptf": "dew_point"},
    **{"windspeedmph": "wind_speed", "winddir": "wind_direction"},
    **dict.fromkeys(("baromabsin", "absbaromin", "baromin", "baromrelin"), "pressure"),
    **dict.fromkeys(("dailyrainin", "drain_piezo", "totalrainin"), RAIN_TOTAL),
    **dict.fromkeys(("pm25_ch1", "pm25_ch2", "pm25_ch3", "pm25_ch4", "AqPM2.5"), "pm25"),
    "AqPM10": "pm10",
}
_WH45_KEYS = {
    "pm25_co2": "pm25",
    "pm10_co2": "pm10",
    "tf_co2": "temperature",
    "humi_co2": "humidity",
}
_UNITS = {
    "temperature": "F",
    "dew_point": "F",
    "wind_speed": "mph",
    "pressure": "inHg",
    RAIN_TOTAL: "in",
}


def extract_reading(document: Document, problems: list[str]) -> Document:
    reading = select_numbers(document, _KEYS)
    # The WH45 is an indoor sensor, so it never stands in for a station's outdoor ones.
    if "pm25_co2" in document and not any(key in document for key in ("tempf", "pm25_ch1")):
        reading = select_numbers(document, _WH45_KEYS) | reading
    time = document.get("dateutc", "now")
    reading["time"] = f"{time}Z" if "2000" <= time < "3000" else None
    return convert_units(reading, _UNITS, problems)
