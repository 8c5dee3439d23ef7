"""Publishers' real files, against values computed independently with `csv` and openpyxl."""

import csv
import gzip
from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone
from statistics import mean

import openpyxl
import pytest

from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_epoch_seconds
from hazecut_core.readers.files import read_files
from hazecut_core.readers.options import ReadOptions


def read_records(path, encoding="utf-8", **dialect):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding=encoding) as file:
        return list(csv.DictReader(file, **dialect))


def build_local_time(hours, *clock):
    return datetime(*clock, tzinfo=timezone(timedelta(hours=hours)))


def assert_reads(path, **expected):
    """Compare all values of each quantity in `expected`, a mapping by (time, sensor)."""
    readings = read_files([path], ReadOptions())
    for quantity, values in expected.items():
        actual = readings.table.select(to_epoch_seconds(), "sensor", quantity).drop_nulls()
        expected_values = {
            (time.timestamp(), sensor): value for (time, sensor), value in values.items()
        }
        actual = {(time, sensor): value for time, sensor, value in actual.iter_rows()}
        assert actual.keys() == expected_values.keys()
        assert max(abs(actual[key] - value) for key, value in expected_values.items()) < 1e-3
    return readings


def extract_column(rows, get_key, value, convert=float):
    return {get_key(row): convert(row[value]) for row in rows if row[value] not in ("", "NA", None)}


def test_sensor_community(shared_data):
    def get_key(row):
        return datetime.fromisoformat(row["timestamp"] + "Z"), row["sensor_id"]

    path = shared_data / "exports/2021-01-30_pms5003_sensor_48281.csv"
    rows = read_records(path, delimiter=";")
    [location] = assert_reads(
        path, pm10=extract_column(rows, get_key, "P1"), pm25=extract_column(rows, get_key, "P2")
    ).locations
    assert (location.lat, location.lon) == (51.67400319, -1.28961856)

    path = shared_data / "exports/2021-04-26_dht22_sensor_3660.csv"
    rows = read_records(path, delimiter=";")
    assert_reads(
        path, **{name: extract_column(rows, get_key, name) for name in ("humidity", "temperature")}
    )


def test_purpleair_sd_card(shared_data):
    path = shared_data / "exports/20240705.csv"
    rows = {
        (
            datetime.strptime(row["UTCDateTime"].upper(), "%Y/%m/%dT%H:%M:%S%z"),
            row["mac_address"],
        ): row
        for row in read_records(path)
    }
    channel_a_headers = {
        "pm25": "pm2_5_atm",
        "pm1": "pm1_0_atm",
        "pm10_cf1": "pm10_0_cf_1",
        "n0_3": "p_0_3_um",
    }
    expected = {
        quantity: {key: mean([float(row[a]), float(row[f"{a}_b"])]) for key, row in rows.items()}
        for quantity, a in channel_a_headers.items()
    }
    celsius = {key: (float(row["current_temp_f"]) - 32) / 1.8 for key, row in rows.items()}
    assert assert_reads(path, **expected, temperature=celsius).locations == []


def test_purpleair_download(shared_data):
    path, empty = sorted((shared_data / "exports").glob("183*"))
    pm25 = {
        (datetime.fromisoformat(row["time_stamp"]), "183467"): mean(
            float(row[name]) for name in ("pm2.5_atm_a", "pm2.5_atm_b")
        )
        for row in read_records(path)
    }
    assert_reads(path, pm25=pm25)
    assert read_files([path, empty], ReadOptions()).sensors == ["183467"]
    with pytest.raises(HazecutError, match=r"183863.*no rows follow the header"):
        read_files([empty], ReadOptions())


def test_openaq(shared_data):
    path = shared_data / "exports/openaq_location_8876_measurments.csv"

    def get_key(row):
        return datetime.fromisoformat(row["datetimeLocal"]) - timedelta(hours=1), "8876"

    assert_reads(path, pm25=extract_column(read_records(path), get_key, "value"))


def test_taiwan_epa(shared_data):
    path = shared_data / "exports/新竹_2019.csv"
    actual = defaultdict(dict)
    for station, day, item, *cells in list(csv.reader(path.read_text("cp950").splitlines()))[2:]:
        date = [int(part) for part in day.split()[0].split("/")]
        for hour, cell in enumerate(map(str.strip, cells)):
            if cell[-1:].isdigit():
                actual[item.strip()][build_local_time(8, *date, hour), station.strip()] = float(
                    cell
                )
    assert_reads(
        path,
        pm25=actual["PM2.5"],
        humidity=actual["RH"],
        temperature=actual["AMB_TEMP"],
        o3={key: ppb * 47.998 / 24.45 for key, ppb in actual["O3"].items()},
        co={key: ppm * 28_010 / 24.45 for key, ppm in actual["CO"].items()},
    )


@pytest.mark.filterwarnings("ignore:Workbook contains no default style")
def test_turkish_workbook(shared_data):
    path = shared_data / "exports/KahramanmarasVeriset.xlsx"
    rows = list(openpyxl.load_workbook(path).active.values)[2:]

    def get_key(row):
        clock = (row[0] + timedelta(seconds=0.5)).timetuple()[:6]
        return build_local_time(3, *clock), "Kahramanmaraş - Elbistan"

    columns = {"pm10": 1, "so2": 3, "temperature": 4, "humidity": 6}
    assert_reads(
        path, **{name: extract_column(rows, get_key, index) for name, index in columns.items()}
    )


def test_turkish_provinces(shared_data):
    path = shared_data / "turkey-2019/tr.csv"
    rows = read_records(path, "cp1254")

    def get_key(row):
        return build_local_time(3, *map(int, reversed(row["Tarih"].split()))), row["Şehir"]

    readings = assert_reads(
        path, pm10=extract_column(rows, get_key, "PM10"), no=extract_column(rows, get_key, "NO")
    )
    assert readings.timezone == "Europe/Istanbul"


def test_us_epa(shared_data):
    path = shared_data / "exports/ad_viz_plotval_data_baltimore.csv"
    instruments = defaultdict(list)
    for row in read_records(path):
        month, day, year = map(int, row["Date"].split("/"))
        value = float(row["Daily Mean PM2.5 Concentration"])
        instruments[build_local_time(0, year, month, day), row["Site ID"]].append(value)
    readings = assert_reads(path, pm25={key: mean(values) for key, values in instruments.items()})
    assert len(readings.locations) == 4


def test_european_environment_agency(shared_data):
    path = shared_data / "exports/csv_response.csv"

    def get_key(row):
        return datetime.strptime(row["DatetimeBegin"], "%Y-%m-%d %H:%M:%S %z"), "BETR740"

    assert_reads(path, pm10=extract_column(read_records(path), get_key, "Concentration"))


def test_krakow(shared_data):
    pm25 = {}
    for path in (shared_data / "krakow-2017").glob("*-2017.csv"):
        for row in read_records(path):
            time = datetime.fromisoformat(row["UTC time"] + "Z")
            pm25 |= {
                (time, n[:-5]): float(cell) for n, cell in row.items() if cell and n[-4:] == "pm25"
            }
    assert assert_reads(shared_data / "krakow-2017", pm25=pm25).table["humidity"].max() <= 100


def test_beijing(shared_data):
    path = shared_data / "beijing-2013-2017/PRSA_Data_Dongsi_20130301-20170228.csv"
    rows = read_records(path)

    def get_key(row):
        return build_local_time(
            8, *(int(row[part]) for part in ("year", "month", "day", "hour"))
        ), "Dongsi"

    readings = assert_reads(
        path, pm25=extract_column(rows, get_key, "PM2.5"), co=extract_column(rows, get_key, "CO")
    )
    assert "no" not in readings.table


def test_captures(shared_data):
    path = shared_data / "captures/PMS5003T.csv"
    rows = read_records(path, skipinitialspace=True)

    def get_key(row):
        return datetime.fromtimestamp(int(row["time"]), UTC), "PMS5003T"

    per_deciliter = extract_column(rows, get_key, "n0_3", lambda cell: float(cell) * 100)
    assert_reads(path, pm25_cf1=extract_column(rows, get_key, "raw25"), n0_3=per_deciliter)
    with pytest.raises(HazecutError, match="has no concentration column among time, sensor, hex"):
        read_files([shared_data / "captures/frames.csv"], ReadOptions())


def test_labelled_town(shared_data):
    rows = read_records(shared_data / "labelled/calm/readings.csv.gz")
    pm25 = extract_column(
        rows, lambda row: (datetime.fromisoformat(row["time"]), row["sensor"]), "pm25"
    )
    assert_reads(shared_data / "labelled/calm", pm25=pm25)
