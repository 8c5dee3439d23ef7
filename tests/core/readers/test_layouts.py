"""Layouts that could be misread silently. All files are synthetic."""

import pytest

from hazecut_core.errors import HazecutError
from hazecut_core.readers.files import read_files
from hazecut_core.readers.options import ReadOptions

T1, T2 = "2025-03-20T10:00:00Z", "2025-03-20T11:00:00Z"
CPCB_HEADER = "From Date,To Date,PM2.5,CO\n"
INFLUX_TABLE = (
    "#datatype,string,long,dateTime:RFC3339,double,string,string,string\n"
    ",result,table,_time,_value,_field,_measurement,host\n"
)


def list_pm25(readings):
    """Return `day hour:minute sensor value` for each PM2.5 reading."""
    rows = readings.build_sorted_table().drop_nulls("pm25").select("time", "sensor", "pm25").rows()
    return [f"{time:%d %H:%M} {sensor} {value:g}" for time, sensor, value in rows]


PUBLISHED = {
    "UK-AIR, two sites": (
        "All Data GMT hour ending\nSite Name,,Elm,,Oak,\nLatitude,,52.1,,52.2,\n"
        "Longitude,,-1.1,,-1.2,\nDate,Time,PM2.5 particulate matter (Hourly measured),Status,"
        "PM2.5 particulate matter (Hourly measured),Status\n"
        "2025-07-20,23:00:00,1,V ugm-3,2,S ugm-3\n2025-07-20,24:00:00,3,V ugm-3,4,P ugm-3\nEnd\n",
        ["20 22:00 Elm 1", "20 23:00 Elm 3", "20 23:00 Oak 4"],
    ),
    "UK-AIR, yearly file": (
        "Data supplied by UK-AIR\nAll Data GMT hour ending\nStatus: R = Ratified\n,,Elm,,,,,\n"
        "Date,time,PM<sub>2.5</sub> particulate matter (Hourly measured),status,unit,"
        "Volatile PM<sub>2.5</sub> (Hourly measured),status,unit\n \n"
        "02-03-2025,01:00,7,R,ugm-3 (Ref.eq),2,R,ugm-3\n",
        ["02 00:00 Elm 7"],
    ),
    "GIOŚ": (
        "Nr;1;2\nKod stacji;Lipno;Olsza\nWskaźnik;PM2.5;PM2.5\nCzas uśredniania;1g;1g\n"
        "Jednostka;ug/m3;ug/m3\nKod stanowiska;Lipno-PM2.5-1g;Olsza-PM2.5-1g\n"
        "2024-07-02 05:00:00;4,5;6\n",
        ["02 03:00 Lipno 4.5", "02 03:00 Olsza 6"],
    ),
    "GIOŚ, daily": (
        "Kod stacji,Lipno\nWskaźnik,PM2.5\n2024-07-02,1\n2024-07-03,2\n2024-07-04,3\n",
        ["01 23:00 Lipno 1", "02 23:00 Lipno 2", "03 23:00 Lipno 3"],
    ),
    "CNEMC": (
        "timepoint,stationcode,positionname,aqi,pm2_5,pm2_5_24h\n2024-01-20T12:00:00,1A,东,40,7,9",
        ["20 03:00 1A 7"],
    ),
    "CNEMC, wide": (
        "date,hour,type,9001A,9002A\n20240120,9,AQI,40,45\n20240120,9,PM2.5,7,8\n"
        "20240120,9,PM2.5_24h,1,2\n",
        ["20 00:00 9001A 7", "20 00:00 9002A 8"],
    ),
    "AirKorea": (
        "측정소코드,측정소명,측정일시,PM25\n71,가,2024012024,5\n71,가,2024012101,6",
        ["20 14:00 71 5", "20 15:00 71 6"],
    ),
    "CPCB, stacked": (
        f"BOARD\nStation,Lake\n{CPCB_HEADER}02-03-2025 06:00,02-03-2025 07:00,5,1\n"
        "02-03-2025 07:00,02-03-2025 08:00,1\n"
        "\nFrom Date,To Date,PM10\n02-03-2025 06:00,02-03-2025 07:00,50\n"
        f",,Fort\nRemarks\n{CPCB_HEADER}02-03-2025 06:00,02-03-2025 07:00,6,1\n",
        ["02 00:30 Fort 6", "02 00:30 Lake 5"],
    ),
    "AirNow-Tech": (
        "Site,Param,Date (UTC),Time (UTC),Value,Unit,QC Code\n"
        "Elm,PM2.5-88101,8/2/2024,5:00,6,UG/M3,0\nElm,PM2.5-88101,8/2/2024,6:00,900,UG/M3,9",
        ["02 05:00 Elm 6"],
    ),
    "AirNow, hourly observations": (
        "AQSID,SiteName,Status,ValidDate,ValidTime,PM25_AQI,PM25,PM25_Unit\n"
        "0601,Elm,Active,08/02/24,05:00,33,6,UG/M3",
        ["02 05:00 0601 6"],
    ),
    "AirGradient": (
        "Location ID,Sensor ID,Place Open,UTC Date/Time,PM2.5 (μg/m³) raw,"
        f"PM2.5 (μg/m³) corrected,PM10 (μg/m³)\n7,ag:01,true,{T1},30,19,33",
        ["20 10:00 ag:01 30"],
    ),
    "Clarity": (
        "datasourceId,startOfPeriod,endOfPeriod,pm2_5ConcMass1HourMean.raw,"
        f"pm2_5ConcMass1HourMean.value,pm2_5ConcNum1HourMean.value\nD1,{T1},{T2},30,15,25",
        ["20 10:00 D1 15"],
    ),
    "Home Assistant": (
        f"entity_id,state,last_changed\nsensor.porch_battery,90,{T1}\n"
        f"sensor.porch_humidity,61,{T1}\nsensor.porch_pm2_5_aqi,70,{T1}\n"
        f"sensor.porch_pm_2_5,12,{T1}\nsensor.shed_particulate_matter_2_5um_concentration,8,{T1}",
        ["20 10:00 porch 12", "20 10:00 shed 8"],
    ),
    "InfluxDB 1": (
        "name,tags,time,pm25\nair,box=n1,1742464800000000000,1\nair,box=n2,1742465100000000000,2",
        ["20 10:00 n1 1", "20 10:05 n2 2"],
    ),
    "InfluxDB 1, tags as columns": (
        "name,time,host,pm25\nair,1742464800000000000,n1,1\nair,1742465100000000000,n2,2",
        ["20 10:00 n1 1", "20 10:05 n2 2"],
    ),
    "InfluxDB 2": (
        f"{INFLUX_TABLE},,0,{T1},61,humidity,air,pi\n\n{INFLUX_TABLE},,1,{T1},12,pm25,air,pi\n",
        ["20 10:00 pi 12"],
    ),
    "quantities in a column of any name": (
        f"time,sensor,what,value\n{T1},a,PM2.5,1\n{T1},a,humidity,60",
        ["20 10:00 a 1"],
    ),
    "quantities in topics": (
        f"time,topic,value\n{T1},porch/pm25,1\n{T1},porch/humidity,60",
        ["20 10:00 porch 1"],
    ),
    "parts of one sensor": (f"time,sds_pm25,dht_humidity\n{T1},1,60", ["20 10:00 readings 1"]),
    "a word after the quantity": (f"time,PM2.5 optical\n{T1},1", ["20 10:00 readings 1"]),
    "a flag for each sensor": (
        f"time,a_pm25,a_flag,b_pm25,b_flag\n{T1},5,ok,900,invalid",
        ["20 10:00 a 5"],
    ),
    "a time saved as a float": ("측정소코드,측정일시,PM25\n71,2024012024.0,5", ["20 14:00 71 5"]),
    "three sensors named by letters": (
        f"time,pm25_a,pm25_b,pm25_c\n{T1},1,20,3",
        ["20 10:00 a 1", "20 10:00 b 20", "20 10:00 c 3"],
    ),
    "the time before the date": (
        "Time (UTC),PM2.5\n,ug/m3(L)\n01:00 7/20/2024,2",
        ["20 01:00 readings 2"],
    ),
}


@pytest.mark.parametrize("layout", PUBLISHED)
def test_layout_is_read_without_options(read_content, layout):
    text, expected = PUBLISHED[layout]
    assert list_pm25(read_content(text)) == expected


@pytest.mark.parametrize("layout", ["GIOŚ", "UK-AIR, two sites"])
def test_timezone_option_does_not_shift_a_fixed_zone(read_content, layout):
    text, expected = PUBLISHED[layout]
    assert list_pm25(read_content(text, timezone="Europe/Warsaw")) == expected


def test_positions_come_from_the_preamble(read_content):
    locations = read_content(PUBLISHED["UK-AIR, two sites"][0]).locations
    assert [(each.sensor, each.lat, each.lon) for each in locations] == [
        ("Elm", 52.1, -1.1),
        ("Oak", 52.2, -1.2),
    ]


@pytest.mark.parametrize(
    ("text", "expected_co"),
    [
        ("timepoint,stationcode,positionname,co\n2024-01-20T12:00:00,1A,东,0.8", 800),
        ("측정소코드,측정일시,CO\n71,2024012024,0.5", 572.8016),
        (f"{CPCB_HEADER}02-03-2025 06:00,02-03-2025 07:00,5,1.5", 1500),
        ("GMT hour ending\nDate,Time,Carbon monoxide,Status\n2025-07-20,23:00,9,V ugm-3", 9),
    ],
)
def test_gases_use_the_publisher_units(read_content, text, expected_co):
    assert read_content(text).table["co"].to_list() == [expected_co]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["20T10:00", "20T13:00"], ["20 09:00", "20 12:00"]),
        (["20T10:15", "20T10:30", "20T11:00"], ["20 10:00", "20 10:15", "20 10:45"]),
        (["20T10:03", "20T10:10", "20T10:12"], ["20 10:03", "20 10:10", "20 10:12"]),
        (["20T00:00", "21T00:00", "22T00:00"], ["19 00:00", "20 00:00", "21 00:00"]),
    ],
)
def test_end_stamps_shift_by_the_averaging_period(read_content, times, expected):
    text = "time,pm25\n" + "".join(f"2025-03-{time}Z,1\n" for time in times)
    assert [row[:8] for row in list_pm25(read_content(text, stamps="end"))] == expected


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("date,hour,pm25\n2025-03-20,23,1\n2025-03-20,24,2", "times include 24:00"),
        ("Hour ending\ntime,pm25\n2025-03-20 23:00,1\n2025-03-21 00:00,2", "as the header states"),
    ],
)
def test_file_shows_end_stamps_unless_overridden(read_content, text, source):
    readings = read_content(text, "a.csv", timezone="UTC")
    assert list_pm25(readings) == ["20 22:00 a 1", "20 23:00 a 2"]
    assert any(
        "the end of their period" in line and source in line for line in readings.format_report()
    )
    overridden = read_content(text, "a.csv", timezone="UTC", stamps="start")
    assert list_pm25(overridden) == ["20 23:00 a 1", "21 00:00 a 2"]


@pytest.mark.parametrize(
    ("header", "valid", "invalid"),
    [
        ("valid", "1", "0"),
        ("invalid", "0", "true"),
        ("QC Name", "Valid", "Invalid"),
        ("flag", "0", "invalid"),
        ("pm25_status", "ok", "bad"),
    ],
)
def test_invalid_rows_are_dropped_and_counted(read_content, header, valid, invalid):
    readings = read_content(f"time,sensor,pm25,{header}\n{T1},a,5,{valid}\n{T2},a,985,{invalid}")
    assert list_pm25(readings) == ["20 10:00 a 5"]
    assert [(key[-14:], n) for key, n in readings.summary.dropped.items()] == [
        ("marked invalid", 1)
    ]


def test_time_column_named_as_an_end_is_shifted(read_content):
    readings = read_content(f"period_end,sensor,pm25\n{T2},a,1", columns={"time": "period_end"})
    assert list_pm25(readings) == ["20 10:00 a 1"]


def test_short_row_is_dropped_and_counted(read_content):
    readings = read_content(f'time,sensor,pm25,humidity\n{T1},"a, b",5,\n{T2},"a, b",60\n')
    assert list_pm25(readings) == ["20 10:00 a, b 5"]
    assert readings.summary.dropped == {"rows with 3 fields where the header has 4": 1}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (f"time,sensor,kind,x\n{T1},a,pm25,1\n{T1},a,humidity,60", {"pm25": "x"}),
        (f"time,Average,a,humidity,pressure\n{T1},9,1,60,990", {"pm25": "*"}),
        (f"time,sensor,parameter,value\n{T1},a,dust,1\n{T1},a,damp,60", {"pm25": "dust"}),
        (
            f"entity_id,state,last_changed\nsensor.a_humidity,60,{T1}\nsensor.a_pm25,1,{T1}",
            {"sensor": "entity_id", "pm25": "state"},
        ),
    ],
)
def test_column_option_never_mixes_quantities(read_content, text, columns):
    assert list_pm25(read_content(text, columns=columns)) == ["20 10:00 a 1"]


def test_sensor_names_that_contain_a_gas_stay_whole(read_content):
    readings = read_content(f"time,sensor,dust\n{T1},Co-op,1\n{T1},CO,2", columns={"pm25": "dust"})
    assert readings.sensors == ["CO", "Co-op"]


@pytest.mark.parametrize(
    ("text", "name", "columns", "message"),
    [
        (f"time,sensor,pm25_raw,pm10\n{T1},a,1,2", "a.csv", {}, "--column pm25=pm25_raw"),
        (f"time,pm25_raw,pm25_corrected\n{T1},1,2", "a.csv", {}, "'pm25_raw', 'pm25_corrected'"),
        (f"time,sensor,pm25_24h,pm10\n{T1},a,1,2", "a.csv", {}, "'pm25_24h'.*hold no mean"),
        (f"time,sensor,parameter,value\n{T1},a,PM2.5 FEM,1", "a.csv", {}, "'pm25=PM2.5 FEM'"),
        (f"time,a,b\n{T1},57,60", "us-epa-pm25-aqi.csv", {"pm25": "*"}, "holds an index"),
        (f"time,sensor,US AQI\n{T1},a,57", "a.csv", {"pm25": "US AQI"}, "no concentration"),
        (f"time,sensor,k,x\n{T1},a,p,1\n{T1},a,h,60", "a.csv", {"pm25": "x"}, "one of k"),
        (f"time;sensor;pm25\n{T1};a;;1\n{T2};a;;2", "a.csv", {}, "4 against 3, so"),
        (f"time,pm25\n{T1},1\ntime,pm10\n{T2},2", "a.csv", {}, "second header"),
        (f"time,sensor,lat,lon,pm25\n{T1},a,5,5,1\n{T1},a,6,6,2", "a.csv", {}, "two positions"),
        (
            "time,box,pm25\n" + "".join(f"{1742464800 + n},{'ab'[n % 2]},1\n" for n in range(6)),
            "a.csv",
            {},
            "--column sensor=box",
        ),
        (
            f"time,city,station,pm25\n{T1},X,Mid,1\n{T1},Y,Mid,2\n{T1},X,Top,3\n{T1},Y,Top,4",
            "a.csv",
            {},
            "differ in city",
        ),
    ],
)
def test_ambiguous_layout_is_rejected_with_the_cause(read_content, text, name, columns, message):
    with pytest.raises(HazecutError, match=message):
        read_content(text, name, columns=columns)


def test_files_of_one_name_from_two_sites_are_rejected(tmp_path):
    for value, site in enumerate(("north", "south")):
        (tmp_path / site).mkdir()
        (tmp_path / site / "data.csv").write_text(f"time,pm25\n{T1},{value}\n{T2},{value}")
    with pytest.raises(HazecutError, match="would be one sensor, 'data'"):
        read_files([tmp_path], ReadOptions())


def test_unread_columns_of_a_known_publisher_are_listed(read_content):
    text = "year,month,day,hour,station,PM2.5,DEWP,VIS,UV\n2015,1,2,3,Dongsi,5,-9,2,1"
    assert "Columns not read: VIS, UV" in read_content(text).format_report()
