"""The sensors file and the labels file."""

import pytest

from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Location
from hazecut_core.readers.lists.labels import read_labels
from hazecut_core.readers.matching import attach_locations
from hazecut_core.readers.sensors.locations import read_locations

T = "2024-01-13T05:00:00Z"


@pytest.fixture
def write_list(tmp_path):
    def write_file(content):
        (tmp_path / "list.csv").write_text(content)
        return tmp_path / "list.csv"

    return write_file


@pytest.mark.parametrize(
    "content",
    [
        "sensor,lat,lon\n007,-33.912,18.4\nunplaced,,\n",
        "Our sensors\n\nLongitude;Name;Station ID;Latitude\n18,4;Harbour;007;-33,912\n;;;\n",
        "id\tlat\tlng\n 007 \t33.912° S\t18.4°E\n007\t-33.912\t18.4\n",
    ],
)
def test_reads_sensors_file_variants(write_list, content):
    expected = Location("007", -33.912, 18.4, name="Harbour" if "Harbour" in content else "")
    assert read_locations(write_list(content)) == [expected]


def test_reads_empty_sensors_file_and_moved_sensor(write_list):
    assert read_locations(write_list("sensor,lat,lon\n")) == []
    moved = read_locations(write_list(f"sensor,lat,lon,since\na,1,2,\na,3,4,{T}"))
    assert moved == [Location("a", 1, 2), Location("a", 3, 4, 1705122000)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sensor,lat,lon\na,120.97,23.97", "look swapped"),
        ("sensor,lat,lon\na,23,97,120,97", "more fields than the header"),
        ("sensor,lat,lon\na,,120.97", "the lat of sensor 'a'"),
        ("sensor,lat,lon\na,1,2\na,3,4", "two positions"),
        ("sensor,lat,lon,since\na,1,2,May", "'May' in .* is not a time"),
        (
            "sensor,x,y\na,1,2",
            "needs the columns sensor, lat, lon, but its header has sensor, x, y",
        ),
    ],
)
def test_invalid_sensors_file_is_rejected(write_list, content, message):
    with pytest.raises(HazecutError, match=message):
        read_locations(write_list(content))


def test_inline_coordinates_track_moves_and_ignore_gps_jitter(read_content):
    positions = ["50,20", "50.0001,20", "0,0", "50.1,20"]
    lines = (f"2024-01-1{day}T00:00Z,a,{position},5" for day, position in enumerate(positions))
    readings = read_content("\n".join(["time,sensor,lat,lon,pm25", *lines]))
    assert readings.locations == [Location("a", 50, 20), Location("a", 50.1, 20, 1705104000)]
    assert readings.build_sorted_table()["lat"].to_list() == [50, 50, 50, 50.1]


def test_normalized_names_match_and_similar_names_are_only_suggested(read_content):
    text = f"time,sensor,pm25\n{T},Dongsi,1\n{T},Changping,2"
    listed = [
        Location("dongsi_aq", 1, 1),
        Location("pingchang_aq", 2, 2),
        Location("yufa_aq", 3, 3),
    ]
    readings = attach_locations(read_content(text), listed, {}, "list.csv")
    assert [location.sensor for location in readings.locations] == [
        "Dongsi",
        "pingchang_aq",
        "yufa_aq",
    ]
    assert "Dongsi=dongsi_aq" in readings.format_report()[1]
    assert "--alias Changping=pingchang_aq" in readings.format_report()[2]

    readings = attach_locations(
        read_content(text), listed, {"Changping": "pingchang_aq"}, "list.csv"
    )
    assert Location("Changping", 2, 2) in readings.locations


@pytest.mark.parametrize("names", [["b"], ["n-1-12", "other"], ["N11-2", "n_11_2"]])
def test_ambiguous_or_unmatched_names_are_rejected(read_content, names):
    listed = [Location(name, 1, 1) for name in names]
    with pytest.raises(HazecutError, match=r"has a position in list\.csv.*--alias"):
        attach_locations(read_content(f"time,sensor,pm25\n{T},n11-2,1"), listed, {}, "list.csv")


@pytest.mark.parametrize(
    ("content", "settled"),
    [
        (f"time\n{T}\n\n{T}\n", 5),
        (f"Start;Settled;End\n{T};2024-01-13T07:00Z;\n2024-01-01T00:00Z;;{T}", 7),
    ],
)
def test_reads_boundary_and_episode_labels(write_list, content, settled):
    assert [(row[0].hour, row[1].hour) for row in read_labels(write_list(content)).rows()] == [
        (5, settled)
    ]


def test_labels_without_a_timezone_are_rejected(write_list):
    with pytest.raises(HazecutError, match="give --timezone"):
        read_labels(write_list("time\n2024-01-13 05:00"))
