"""Weather columns, and the sensors file's `role` and `name`."""

import pytest

import hazecut
from hazecut_core.errors import HazecutError
from hazecut_core.readers.sensors.locations import read_locations


@pytest.mark.parametrize(
    ("header", "cell", "quantity", "expected"),
    [
        ("wind_speed", "2.5", "wind_speed", 2.5),
        ("Wind Speed (km/h)", "36", "wind_speed", 10),
        ("wind_speed_mph", "10", "wind_speed", 4.4704),
        ("windspeed_10m (kn)", "10", "wind_speed", 5.1444),
        ("WS (m/s)", "3", "wind_speed", 3),
        ("wd", "NNW", "wind_direction", 337.5),
        ("Wind direction (°)", "281", "wind_direction", 281),
        ("rain (in)", "0.1", "precipitation", 2.54),
        ("precipitation_mm", "1.5", "precipitation", 1.5),
        ("pressure", "101325", "pressure", 1013.25),
        ("pressure", "964.2", "pressure", 964.2),
        ("Pressure (inHg)", "29.92", "pressure", 1013.2079),
        ("boundary_layer_height (m)", "640", "boundary_layer_height", 640),
    ],
)
def test_weather_column_is_converted(tmp_path, header, cell, quantity, expected):
    path = tmp_path / "readings.csv"
    path.write_text(f"time,sensor,pm25,{header}\n2026-01-01T00:00Z,roof,5,{cell}\n")
    assert hazecut.read(path)[quantity].to_list() == [expected]


def read_sensors(tmp_path, text):
    (tmp_path / "sensors.csv").write_text(text)
    return [
        (each.sensor, each.role, each.name) for each in read_locations(tmp_path / "sensors.csv")
    ]


def test_role_and_name_apply_to_every_location_of_a_sensor(tmp_path):
    text = (
        "sensor,lat,lon,since,role,name\n"
        "a,24,121,,Reference,Town  hall\na,24.1,121,2026-01-01T00:00Z,,\n"
        "b,24,121,,weather,\nc,24,121,,school,\n"
    )
    assert read_sensors(tmp_path, text) == [
        *[("a", "reference", "Town hall")] * 2,
        ("b", "weather", ""),
        ("c", "", ""),
    ]


def test_name_column_still_identifies_sensors(tmp_path):
    assert read_sensors(tmp_path, "name,lat,lon\nroof,24,121\n") == [("roof", "", "")]


def test_misspelled_role_is_rejected(tmp_path):
    with pytest.raises(HazecutError, match="'a' has the role 'refrence'; write reference"):
        read_sensors(tmp_path, "sensor,lat,lon,role\na,24,121,refrence\n")
