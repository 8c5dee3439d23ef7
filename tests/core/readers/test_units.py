"""Units stated in a header, a row of units, a unit column or a series name."""

import pytest

TIME = "2025-03-20T10:00:00Z"


@pytest.mark.parametrize("placeholder", ["-", "--", "[-]", "n/a", "\N{EN DASH}"])
def test_placeholder_in_a_units_row_keeps_the_column(read_rows, placeholder):
    text = (
        "Location ID,Sensor ID,Place Open,UTC Date/Time,PM2.5 (μg/m³) raw,"
        f"0.3μm particle count,Humidity (%) raw\n,,,,{placeholder},{placeholder},%\n"
        f"7,ag:01,true,{TIME},30,1800,55"
    )
    assert read_rows(text)[0][2:] == (30, 1800, 55)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"time,sensor,pm25 [-]\n{TIME},a,5", (5,)),
        (f"time,sensor,parameter,value,unit\n{TIME},a,pm25,5,-", (5,)),
        # The publisher's default unit, °F, still applies.
        (f"time_stamp,sensor_index,pm2.5_atm,temperature\n,,ug/m3,-\n{TIME},1,5,68", (5, 20)),
    ],
)
def test_placeholder_unit_means_the_default_unit(read_rows, text, expected):
    assert read_rows(text)[0][2:] == expected


@pytest.mark.parametrize(
    ("entity", "header", "cell"),
    [
        *(
            (f"porch_{name}", "", "")
            for name in (
                *("temperature_f", "tempf", "temperature_degf", "temp_deg_f"),
                *("temperature_fahrenheit", "temperature_in_fahrenheit", "fahrenheit_temperature"),
            )
        ),
        ("porch_temperature", ",unit_of_measurement", ",°F"),
        ("porch_temperature", ",attributes.unit_of_measurement", ",°F"),
        ("porch_temperature", ",attributes", r',"{""unit_of_measurement"": ""\u00b0F""}"'),
        ("porch_temperature_f", ",attributes", ",not JSON"),
    ],
)
def test_home_assistant_fahrenheit_is_converted(read_rows, entity, header, cell):
    text = f"entity_id,state,last_changed{header}\nsensor.{entity},68,{TIME}{cell}"
    assert read_rows(text, encoding="utf-8") == [("2025-03-20 10:00:00", "porch", 20)]


def test_home_assistant_temperature_without_a_unit_is_reported(read_content):
    readings = read_content(f"entity_id,state,last_changed\nsensor.porch_temperature,21,{TIME}")
    assert readings.table["temperature"].to_list() == [21]
    assert "No unit is given, so taken as °C: temperature" in readings.format_report()
