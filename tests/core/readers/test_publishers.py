"""Further layouts of known publishers, in synthetic files."""

import io
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest

from hazecut_core.errors import HazecutError

HOURS = ",".join(f"{hour:02}" for hour in range(24))


def test_sensor_community_weather_joins_the_particle_sensor_at_its_location(tmp_path, hazecut):
    start = "sensor_id;sensor_type;location;lat;lon;timestamp"
    (tmp_path / "sds.csv").write_text(
        f"{start};P1;durP1;ratioP1;P2;durP2;ratioP2\n11;SDS011;7;48.8;9.2;2024-01-01T00:01:00;9;;;5;;"
    )
    (tmp_path / "dht.csv").write_text(
        f"{start};temperature;humidity\n12;DHT22;7;48.8;9.2;2024-01-01T00:01:03;2;80\n"
        "99;DHT22;8;50;9;2024-01-01T00:01:09;3;70"
    )
    assert hazecut("read", ".", "--timezone", "Europe/Berlin").stdout.splitlines() == [
        "time,sensor,lat,lon,pm25,pm10,humidity,temperature",
        "2024-01-01T00:01:00Z,11,48.8,9.2,5.0,9.0,,",
        "2024-01-01T00:01:03Z,11,48.8,9.2,,,80.0,2.0",
        "2024-01-01T00:01:09Z,99,50.0,9.0,,,70.0,3.0",
    ]


def test_purpleair_history_with_one_dead_channel(read_rows):
    text = "time_stamp,sensor_index,temperature,pm2.5_atm_a,pm2.5_atm_b\n1704067200,42,50,8,null"
    assert read_rows(text) == [("2024-01-01 00:00:00", "42", 8.0, 10.0)]


def test_openaq_archive_converts_each_row_by_its_unit(read_rows):
    start = "5,1,Town,2024-01-01T07:00:00+07:00,21.0,105.8"
    text = (
        "location_id,sensors_id,location,datetime,lat,lon,parameter,units,value\n"
        f"{start},pm25,µg/m³,71\n{start},pm10,µg/m³,-999\n{start},o3,ppm,0.01\n{start},bc,µg/m³,2"
    )
    assert read_rows(text) == [("2023-12-31 23:00:00", "5", 21.0, 105.8, 71.0, 19.6311)]


@pytest.mark.parametrize(
    "text",
    [
        f"日期,測站,測項,{HOURS}\n2015/01/02,埔里,PM2.5,31,32x,,NR{',' * 20}",
        f"測站,日期,測項,{','.join(map(str, range(1, 25)))}\n埔里,2015/1/2,PM2.5,31,5*{',' * 22}",
        "siteid,sitename,itemengname,itemunit,monitordate,monitorvalue00,monitorvalue01\n"
        "72,埔里,PM2.5,μg/m3,2015-01-02,31,x",
        "sitename,aqi,pm2.5,pm2.5_avg,datacreationdate\n埔里,90,31,28,2015-01-02 00:00",
    ],
)
def test_taiwan_epa_in_other_years(read_rows, text):
    assert read_rows(text) == [("2015-01-01 16:00:00", "埔里", 31.0)]


def test_turkish_export_of_several_stations(read_rows):
    text = (
        "Tarih;Adana - Meteoroloji;;Bolu\n;PM 2.5 ( µg/m³ );CO ( µg/m³ );PM 2.5 ( µg/m³ )\n"
        "02.01.2021 03:00:56;12,50;1.234,50;-\n02.01.2021 04:00:56;-;1.100;7,25"
    )
    assert read_rows(text) == [
        ("2021-01-02 00:00:56", "Adana - Meteoroloji", 12.5, 1234.5),
        ("2021-01-02 01:00:56", "Adana - Meteoroloji", None, 1100.0),
        ("2021-01-02 01:00:56", "Bolu", 7.25, None),
    ]


def test_us_epa_hourly_and_daily_ozone(read_rows):
    hourly = (
        "State Code,County Code,Site Num,Parameter Code,POC,Latitude,Longitude,Date Local,"
        "Time Local,Date GMT,Time GMT,Sample Measurement,Units of Measure\n"
        "01,073,0023,88101,3,33.5,-86.8,2023-12-31,18:00,2024-01-01,00:00,-1.5,"
        "Micrograms/cubic meter (LC)"
    )
    assert read_rows(hourly) == [("2024-01-01 00:00:00", "01-073-0023", 33.5, -86.8, -1.5)]
    assert read_rows(hourly, for_frames=True)[0][-1] == 0
    daily = (
        "Date,Site ID,POC,Daily Max 8-hour Ozone Concentration,Units,Daily AQI Value\n"
        "01/02/2024,240051007,1,0.01,ppm,9"
    )
    assert read_rows(daily) == [("2024-01-02 00:00:00", "240051007", 19.6311)]


def test_eea_parquet(read_rows):
    pl.DataFrame(
        {
            "Samplingpoint": "BE/SPO-1",
            "Pollutant": 6001,
            "Start": [datetime.fromisoformat(f"2024-07-01 0{hour}:00") for hour in (1, 2, 3)],
            "Value": [Decimal("7.5"), Decimal("80.0"), Decimal("9.0")],
            "Unit": "ug.m-3",
            "AggType": ["hour", "hour", "day"],
            "Validity": [1, -1, 1],
        }
    ).write_parquet(data := io.BytesIO())
    actual = read_rows(data.getvalue(), "a.parquet", for_frames=True)
    assert actual == [("2024-07-01 00:00:00", "BE/SPO-1", 7.5)]


@pytest.mark.parametrize(
    "text",
    [
        "time,sensor,PM2.5 (AQI)\n2024-01-01T00:00Z,a,57",
        "time,pm25_aqi\n2024-01-01T00:00Z,57",
        "time,sensor,pm25\n,,AQI\n2024-01-01T00:00Z,a,57",
        "time,sensor,parameter,value,unit\n2024-01-01T00:00Z,a,pm25,57,AQI",
    ],
)
def test_an_index_is_never_a_concentration(read_content, text):
    with pytest.raises(HazecutError, match=r"no concentration column|given as an index"):
        read_content(text)
