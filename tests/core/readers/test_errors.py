"""Ambiguous or invalid input is rejected with the file, the cause and the resolving option."""

import gzip

import pytest

from hazecut_core.errors import HazecutError
from hazecut_core.readers import files
from hazecut_core.readers.containers import text

T = "2024-01-13T05:00:00Z"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,sensor,pm25\n2024-01-13 05:00,a,1", "has no zone; give --timezone"),
        ("time,sensor,pm25\n2024-01-13 00:00,a,1", "has no zone; give --timezone"),
        ("date,sensor,pm25\n01/02/2024,a,1", "more than one order; give --date-order dmy or mdy"),
        ("date,sensor,pm25\n13/01/24,a,1", "--date-order dmy or ymd"),
        ("date,sensor,pm25\n13/01/2024,a,1\n01/14/2024,a,1", "are not all in one order"),
        (f'time,sensor,co\n{T},a,"1,234"', "give --decimal"),
        (f"time;sensor;co\n{T};a;1.234\n{T};b;900", "give --decimal"),
        (f"time,sensor,pm25\n{T},a,12,5\n{T},b,7,5", "more fields than the header"),
        (f"when,sensor,pm25\n{T},a,1", "give --column time=HEADER"),
        (f"time,sensor,dust\n{T},a,1", "among time, sensor, dust; give --column pm25=HEADER"),
        (f"time,a,b\n{T},1,2", r"--column 'pm25=\*'"),
        (f"time,n01,n03,n10\n{T},1,2,3", r"--column 'pm25=\*'"),
        ("id,time,pm25\n" + "".join(f"{n},{1700000000 + n},5\n" for n in range(12)), "every row"),
        (f"time,sensor,location,pm25\n{T},SDS011,a,1\n{T},SDS011,b,2", "one of location$"),
        (f"time,box,pm25\n{T},a,1\n{T},b,2", "give --column sensor=HEADER with one of box"),
        (f"time,sensor,pm25,PM2.5\n{T},a,1,2", "'pm25' and 'PM2.5' could each be pm25"),
        (f"time,sensor,lat,lon,pm25\n{T},a,120.97,23.97,1", "look swapped"),
        ("time,sensor,pm25\nnoon,a,1", "no time that can be read: 1, such as 'noon'"),
        ("time,sensor,pm25\n", "no rows follow the header"),
        ("", "empty"),
        ("x" * 2_000_000, "line of over 1,000,000 characters"),
        ("a," * 30_000, "the limit is 20,000"),
        (bytes(range(256)) * 9, "does not look like text"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_ambiguous_content_is_rejected(read_content, content, message):
    with pytest.raises(HazecutError, match=message) as caught:
        read_content(content, "mine.csv")
    assert "mine.csv" in str(caught.value)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.zip", "a.csv.gz", "a.csv.xz"])
def test_corrupt_container_is_rejected(read_content, name):
    with pytest.raises(HazecutError, match=name):
        read_content(gzip.compress(f"time,sensor,pm25\n{T},a,1\n".encode())[:-9], name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "Asia/Taipai"}, "did you mean Asia/Taipei"),
        ({"encoding": "klingon"}, "'klingon' is not a known encoding"),
        ({"columns": {"dust": "pm25"}}, "must be one of time"),
        ({"columns": {"pm10": "coarse"}}, "no file has the column 'coarse'"),
    ],
)
def test_invalid_option_is_rejected(read_content, options, message):
    with pytest.raises(HazecutError, match=message):
        read_content(f"time,sensor,pm25\n{T},a,1", **options)


def test_non_ascii_after_the_encoding_sample(read_content, monkeypatch):
    monkeypatch.setattr(text, "SAMPLE_BYTES", 30)
    content = f"time,sensor,pm25\n{T},Zürich,1"
    assert read_content(content).sensors == ["Zürich"]
    with pytest.raises(HazecutError, match="give --encoding"):
        read_content(content.encode("cp1252"))


@pytest.mark.parametrize("limit", ["MAX_READINGS", "MAX_SENSORS"])
def test_size_limit_is_enforced(read_content, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 1)
    with pytest.raises(HazecutError, match="limit"):
        read_content(f"time,sensor,pm25\n{T},a,1\n{T},b,1")
