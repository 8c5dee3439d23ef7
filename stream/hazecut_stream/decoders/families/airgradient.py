"""AirGradient's measures. The `Compensated` values are already corrected, and are not used."""

from hazecut_stream.decoders.values import Document, merge_lasers, select_numbers

MARKER_KEYS = ("pm02", "atmp", "rhum", "bootCount")

_PARTICLE_KEYS = {
    **{"pm01": "pm1", "pm02": "pm25", "pm10": "pm10"},
    **{"pm01Standard": "pm1_cf1", "pm02Standard": "pm25_cf1", "pm10Standard": "pm10_cf1"},
    **{"pm003Count": "n0_3", "pm005Count": "n0_5", "pm01Count": "n1", "pm02Count": "n2_5"},
    **{"pm50Count": "n5", "pm10Count": "n10"},
}
_WEATHER_KEYS = {"atmp": "temperature", "rhum": "humidity"}


def extract_reading(document: Document, problems: list[str]) -> Document:
    particles = select_numbers(document, _PARTICLE_KEYS)
    if channels := document.get("channels"):
        a, b = (select_numbers(channels.get(name, {}), _PARTICLE_KEYS) for name in "12")
        if "pm25" in a and "pm25" in b:
            problem_count = len(problems)
            merged = merge_lasers(a, b, problems)
            # The top level is the mean of both channels, a failed one included.
            particles = particles | merged if len(problems) == problem_count else merged
    return particles | select_numbers(document, _WEATHER_KEYS)
