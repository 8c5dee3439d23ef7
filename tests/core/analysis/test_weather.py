import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazecut_core.analysis.weather import HOURLY_WEATHER_QUANTITIES, compute_hourly_weather
from hazecut_core.model.columns import to_datetime
from hazecut_core.storage.queries.weather import read_weather, update_weather
from hazecut_core.storage.tables import READING

START = 1_767_225_600


def build_readings(*rows):
    rows = [{"time": START + 60 * index, "sensor": "mast"} | row for index, row in enumerate(rows)]
    return pl.DataFrame(rows, infer_schema_length=None).with_columns(to_datetime())


def compute_hour(*rows):
    (hour,) = compute_hourly_weather(build_readings(*rows).lazy()).rows(named=True)
    return hour


@given(st.integers(0, 359), st.integers(0, 80))
def test_symmetric_directions_average_to_their_bisector(direction, spread):
    rows = [{"wind_speed": 2.0, "wind_direction": (direction + s) % 360} for s in (spread, -spread)]
    hour = compute_hour(*rows)
    assert (hour["wind_speed"], hour["wind_direction"]) == (2, direction)


def test_direction_is_weighted_by_speed_and_undefined_in_calm():
    rows = {"wind_speed": 4.0, "wind_direction": 270.0}, {"wind_speed": 1.0, "wind_direction": 90.0}
    assert compute_hour(*rows)["wind_direction"] == 270
    assert compute_hour({"wind_speed": 0.0, "wind_direction": 90.0})["wind_direction"] is None


def test_precipitation_is_summed_per_sensor():
    hour = compute_hour(
        {"precipitation": 0.5},
        {"precipitation": 1.0},
        {"sensor": "gauge", "precipitation": 1.5},
        {"sensor": "roof", "temperature": 20.0},
    )
    assert hour["precipitation"] == 1.5


def test_weather_station_outranks_particle_sensors():
    particle_row = {"sensor": "roof", "pm25": 9.0, "humidity": 40.0, "temperature": 30.0}
    hour = compute_hour(particle_row, {"humidity": 70.0})
    assert (hour["humidity"], hour["temperature"]) == (70, 30)


def test_humidity_is_derived_from_dew_point():
    hour = compute_hour({"temperature": 20.0, "dew_point": 9.3})
    assert hour["humidity"] == pytest.approx(50, abs=0.3)


def test_readings_without_weather_give_empty_table():
    weather = compute_hourly_weather(build_readings({"pm25": 9.0}).lazy())
    assert (weather.height, weather.columns) == (0, ["time", *HOURLY_WEATHER_QUANTITIES])


def test_stored_weather_equals_computed_and_outlives_readings(store):
    readings = build_readings(*({"wind_speed": 1.0, "wind_direction": 1.0 * n} for n in range(150)))
    store.write(READING, "town", readings.rename({"sensor": "node"}))
    update_weather(store, "town", START, START + 86_400)
    store.delete_rows(READING, "town")
    update_weather(store, "town", START, START + 86_400)
    stored = read_weather(store, "town")
    assert stored["wind_direction"].to_list() == [29.5, 89.5, 134.5]
    assert stored.equals(compute_hourly_weather(readings.lazy()))
