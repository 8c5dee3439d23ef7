"""The documents that a report embeds, and the `report` command."""

import json
import re
from base64 import b64decode

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hazecut.periods import parse_period
from hazecut_core.analysis.records import Frames
from hazecut_core.config.alerts import AlertSettings
from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location, locate_sensors
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_core.simulation import PULI
from hazecut_core.storage.queries.series import write_analysis
from hazecut_view.documents import stored
from hazecut_view.documents.builders import build_daily_document, build_site_document
from hazecut_view.documents.hourly import HourlyEncoder
from hazecut_view.page.rendering import render_page
from hazecut_view.stored_report import write_stored_report
from tests.view import sample_site


def parse_documents(html):
    matches = re.findall(r'<script type="application/json" id="(.+?)">([^<]*)</script>', html)
    return {name: json.loads(text) for name, text in matches}


@given(st.text("</script!-$modules\\\"' \u2028é"))
def test_embedded_document_round_trips_any_text(name):
    assert parse_documents(b"".join(render_page([("site", name)])).decode()) == {"site": name}


@given(
    st.dictionaries(
        st.tuples(st.integers(-30, 100), st.sampled_from("abc")),
        st.integers(0, 10_000) | st.sampled_from(["stuck", "spike"]),
    )
)
def test_each_sensor_hour_is_encoded_at_its_index(entries):
    rows = [
        (hour * HOUR, sensor, *((1.0, entry) if isinstance(entry, str) else (entry, "")))
        for (hour, sensor), entry in sorted(entries.items())
    ]
    schema = {"time": int, "sensor": str, "value": float, "flag": str}
    sensor_hours = pl.DataFrame(rows, schema, orient="row").with_columns(to_datetime())
    hours, maps = np.empty(0, np.int64), np.empty((0, 3, 3))
    encoder = HourlyEncoder(
        Frames(hours, maps, maps, maps, hours, hours), sensor_hours, AlertSettings()
    )
    decoded = {}
    for day, document in encoder.encode_days():
        values = np.frombuffer(document["values"], "<i2").reshape(24, -1)
        for (hour, column), value in np.ndenumerate(values):
            if value != -1:
                entry = value if value >= 0 else document["flags"][-2 - value]
                decoded[day * 24 + hour, document["sensors"][column]] = entry
    assert decoded == entries


def test_headline_holds_level_category_and_peak_region():
    pm25 = np.full((3, 3, 3), 15.4, np.float32)
    pm25[0, 2, 2], pm25[1, 0, 1], pm25[2, 1, 0] = 15.45, 35.5, 90
    support = np.full(pm25.shape, 2, np.uint8)
    support[2, 1, 0] = 1  # Too few sensors: the level of this frame is its mean.
    time = np.arange(3) * HOUR
    schema = {"time": int, "sensor": str, "value": float, "flag": str}
    sensor_hours = pl.DataFrame(schema=schema).with_columns(to_datetime())
    frames = Frames(time, pm25, support, support, time, time)
    [(_, document)] = HourlyEncoder(frames, sensor_hours, AlertSettings()).encode_days()
    rows = np.frombuffer(document["headlines"], "<i2").reshape(24, 4)[:3].tolist()
    regions = dict(enumerate(document["regions"])) | {-1: None}
    assert [
        (level, is_above_mean, document["categories"][category], regions[region])
        for level, is_above_mean, category, region in rows
    ] == [(15, 0, "low", None), (36, 1, "unhealthy", "north"), (24, 0, "raised", "west")]


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.none() | st.integers(1, 5)), max_size=6),
    st.integers(0, 6),
)
def test_location_intervals_agree_with_locate_sensors(entries, time):
    lat, lon = PULI.centre
    locations = [Location(sensor, lat, lon, since) for sensor, since in entries]
    selected = [
        (row["sensor"], row["since"])
        for row in build_site_document("site", PULI, locations, "UTC")["locations"]
        if (row["since"] or 0) <= time < (row["until"] or np.inf)
    ]
    expected = locate_sensors(locations, time).values()
    assert sorted(selected) == sorted((location.sensor, location.since) for location in expected)


@given(
    st.lists(st.tuples(st.integers(0, 400), st.sampled_from([0, 17, 18, 24])), max_size=6),
    st.integers(10, 400),
)
def test_exceedance_table_selects_valid_days_above_any_limit(days, limit_tenths):
    rows = [
        (day * DAY + hour * HOUR, mean_tenths / 10, 1)
        for day, (mean_tenths, hour_count) in enumerate(days)
        for hour in range(hour_count)
    ]
    hours = pl.DataFrame(rows, {"time": int, "mean_pm25": float, "sensors": int}, orient="row")
    document = build_daily_document(hours, (0, len(days) * DAY), "UTC")
    counts = np.frombuffer(document["exceedance_counts"], "<i4")
    rank_count = counts[limit_tenths] if limit_tenths < len(counts) else 0
    assert [row["rank"] in range(rank_count) for row in document["days"]] == [
        mean_tenths > limit_tenths and hour_count >= 18 for mean_tenths, hour_count in days
    ]


def test_stored_report_holds_analyzed_frames(store, stored_site, tmp_path):
    frames = sample_site.write_hours(store, stored_site.site).frames
    start, end = sample_site.GAP[0], sample_site.END + 3 * DAY
    write_stored_report(tmp_path / "r.html", store, stored_site.site, (start, end), end + DAY)
    documents = parse_documents((tmp_path / "r.html").read_text())
    # Hours that are missing at either end count against the network's uptime.
    assert (documents["status"]["first"], documents["status"]["end"]) == (start, end)
    cells = np.frombuffer(b64decode(documents[f"day-{sample_site.END // DAY - 1}"]["cells"]), "<i2")
    assert np.array_equal(cells.reshape(24, 10, 10), np.floor(frames.pm25[-24:] + 0.5))


def test_isolated_old_frame_is_excluded_from_history(store, stored_site, tmp_path):
    site, path, isolated_time = stored_site.site, tmp_path / "report.html", 946_684_800
    end = sample_site.TOWN.start + DAY
    sample_site.write_hours(store, site, end)
    isolated = sample_site.analyze_values(site, {"n03": 20}, isolated_time)
    write_analysis(store, site.name, site.area, isolated, isolated_time, isolated_time + HOUR)
    assert stored.read_status(store, site, end).first == sample_site.TOWN.start
    for period in [(None, None), (None, end), (0, end)]:
        write_stored_report(path, store, site, period, end)
        assert parse_documents(path.read_text())["status"]["first"] == sample_site.TOWN.start
        assert len(parse_documents(path.read_text())) < 12  # No document per empty day.
    write_stored_report(path, store, site, (isolated_time, isolated_time + DAY), end)
    assert parse_documents(path.read_text())["status"]["first"] == isolated_time


def test_report_command_writes_local_month(hazecut, stored_site, tmp_path):
    arguments = ["--config", stored_site.settings.path, "--site", sample_site.SITE]
    result = hazecut("report", "--month", "2026-01", *arguments)
    assert result.stderr == ""
    documents = parse_documents((tmp_path / "report.html").read_text())
    assert format_iso(documents["status"]["end"]) == "2026-01-31T16:00:00Z"
    assert documents["sensors"][0]["sensor"] == "n02"
    assert documents["types"]["types"][0]["name"] == sample_site.TYPE_NAME

    failed = hazecut("report", "--to", "2020-01-01", "--out", "old.html", *arguments, check=False)
    assert failed.returncode != 0
    assert "no frames" in failed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_frames_on_another_grid_are_rejected(hub, tmp_path):
    with pytest.raises(HazecutError, match="hazecut rebuild"):
        write_stored_report(tmp_path / "r", hub.store, replace(hub.site, cells=5), (None, None), 0)


def test_period_includes_last_day():
    start, end = parse_period("2025-10-26", "2025-10-26", None, "Europe/Warsaw")
    assert (format_iso(start), end - start) == ("2025-10-25T22:00:00Z", 25 * HOUR)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("01/02/2026", None, None), "write it like 2026-01-31"),
        ((None, None, "2026-13"), "write it like 2026-01"),
        ((None, "9999-12-31", None), "year"),
        (("2026-02-01", "2026-01-01", None), "is after"),
        (("2026-02-01", None, "2026-01"), "either"),
    ],
)
def test_invalid_period_error_names_cause(arguments, cause):
    with pytest.raises(HazecutError, match=cause):
        parse_period(*arguments, "UTC")
