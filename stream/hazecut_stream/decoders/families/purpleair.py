"""PurpleAir's JSON. Temperature and humidity stay raw, as the EPA's correction expects."""

from hazecut_stream.decoders.values import Document, convert_units, merge_lasers, select_numbers

MARKER_KEYS = ("SensorId", "pm2_5_atm_b")

_CHANNEL_A_KEYS = {
    **{"pm1_0_atm": "pm1", "pm2_5_atm": "pm25", "pm10_0_atm": "pm10"},
    **{"pm1_0_cf_1": "pm1_cf1", "pm2_5_cf_1": "pm25_cf1", "pm10_0_cf_1": "pm10_cf1"},
    **{"p_0_3_um": "n0_3", "p_0_5_um": "n0_5", "p_1_0_um": "n1", "p_2_5_um": "n2_5"},
    **{"p_5_0_um": "n5", "p_10_0_um": "n10"},
}
_CHANNEL_B_KEYS = {f"{key}_b": quantity for key, quantity in _CHANNEL_A_KEYS.items()}
_WEATHER_KEYS = {
    f"{key}{suffix}": quantity
    for suffix in ("", "_680")
    for key, quantity in {
        "current_temp_f": "temperature",
        "current_humidity": "humidity",
        "current_dewpoint_f": "dew_point",
        "pressure": "pressure",
    }.items()
}
_UNITS = {"temperature": "F", "dew_point": "F"}


def extract_reading(document: Document, problems: list[str]) -> Document:
    a, b = select_numbers(document, _CHANNEL_A_KEYS), select_numbers(document, _CHANNEL_B_KEYS)
    reading = merge_lasers(a, b, problems)
    reading |= convert_units(select_numbers(document, _WEATHER_KEYS), _UNITS, problems)
    time = document.get("DateTime", "")
    reading["time"] = time.replace("/", "-") if time >= "2000" else None  # 1970 before NTP.
    return reading
