"""The page in Chromium, live and as a report."""

import csv
import re
import time
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.errors import UnavailableError
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR, truncate_to_hour
from hazecut_core.readers.lists.labels import read_labels
from hazecut_core.simulation import PULI
from hazecut_core.storage.queries.open_alerts import OpenAlertWriter
from hazecut_core.storage.queries.runs import load_run
from hazecut_core.storage.tables import NODE_HEALTH
from hazecut_view.report import write_report
from hazecut_view.stored_report import write_stored_report
from tests.view import sample_site

TAIPEI = ZoneInfo("Asia/Taipei")


@pytest.fixture(params=["live", "report"])
def address(request, hub, tmp_path):
    if request.param == "live":
        return hub.url
    write_stored_report(tmp_path / "report.html", hub.store, hub.site, (None, None), hub.now)
    return (tmp_path / "report.html").as_uri()


def format_local_time(timestamp):
    local_time = datetime.fromtimestamp(timestamp, TAIPEI)
    return f"{local_time.day} {local_time:%b %Y, %H:%M}"


def wait_for_hour(page, hour):
    weekday = f"{datetime.fromtimestamp(hour, TAIPEI):%a}"
    expect(page.locator(".headline h2")).to_contain_text(f"{weekday} {format_local_time(hour)}–")


def open_view(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("nav [aria-current]")).to_have_text(name)


def get_table_rows(table):
    return table.evaluate(
        "t => [...t.tBodies[0].rows].map(r => [...r.cells].map(c => c.textContent))"
    )


def write_sensor_report(path, times, values, timezone):
    """Write a report of one sensor with checks disabled, so that every cell holds its value."""
    locations = [Location("a", *PULI.centre)]
    readings = pl.DataFrame({"time": times, "pm25": values}, {"time": int, "pm25": float})
    means = compute_hourly_means(readings.with_columns(to_datetime(), sensor=pl.lit("a")).lazy())
    analysis = Pipeline(PULI, locations, AnalysisSettings(checks=False)).process_hours(means)
    arguments = {
        "area": PULI,
        "locations": locations,
        "analysis": analysis,
        "episodes": [],
        "typing": None,
    }
    write_report(path, name="one", timezone=timezone, **arguments)
    return path.as_uri()


def test_player_navigates_by_button_key_and_pointer(page, address, stored_site):
    frames, boundaries = stored_site.analysis.frames, stored_site.analysis.boundaries
    page.goto(f"{address}#watch/{frames.time[100]}")
    wait_for_hour(page, frames.time[100])
    level = frames.pm25[100][frames.support[100] >= 2].max()
    expect(page.locator(".headline .reading b")).to_have_text(str(round(level)))
    expect(page.locator(".headline")).to_contain_text(
        f"Town mean {round(frames.pm25[100].mean())}\xa0"
    )
    box = page.locator(".surface canvas").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 0.81, box["y"] + box["height"] * 0.11)
    expect(page.locator(".readout")).to_contain_text(f"About {round(frames.pm25[100, 1, 8])}\xa0")
    expect(page.locator(".marker .sensor")).to_have_count(int(frames.sensors[100]))
    expect(page.locator(".marker:has(.flagged) title")).to_have_text(["n02: left out (zero)"])

    later_boundaries = [
        boundary.time for boundary in boundaries if boundary.time > frames.time[100]
    ]
    page.get_by_role("button", name="Next boundary").click()
    wait_for_hour(page, later_boundaries[0])
    for key, hour in [
        ("n", later_boundaries[1]),
        ("ArrowRight", later_boundaries[1] + HOUR),
        ("p", later_boundaries[1]),
        ("Shift+ArrowLeft", later_boundaries[1] - DAY),
        ("End", frames.time[-1]),
        ("Home", frames.time[0]),
    ]:
        page.keyboard.press(key)
        wait_for_hour(page, hour)

    page.get_by_role("button", name="Play").click()
    page.wait_for_function(
        f"() => document.querySelector('.controls input').value > {frames.time[2]}"
    )
    page.get_by_role("button", name="Pause").click()
    page.get_by_label("Hour, in the whole history").fill(str(frames.time[0]))
    wait_for_hour(page, frames.time[0])
    timeline = page.get_by_role("slider", name="Timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] - 2, "y": 80})
    wait_for_hour(page, frames.time[7 * 24 - 1])


def test_gap_renders_as_no_data(page, address):
    page.goto(f"{address}#watch/{sample_site.GAP[0]}")
    expect(page.locator(".headline .reading")).to_have_text("No data")
    expect(page.locator(".area.no-data")).to_be_visible()
    expect(page.locator(".surface canvas")).to_be_hidden()
    assert page.locator(".gaps").get_attribute("d").count("M") == 3


def test_views_escape_names_and_fit_narrow_viewport(page, address, hub):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(address)
    expect(page.locator("h1")).to_have_text(sample_site.SITE)
    health = "Nodes" if address == hub.url else "Sensors"
    image = sample_site.SENSORS["n00"]
    for view, name in [
        ("Types", sample_site.TYPE_NAME),
        ("Summary", "Air quality"),
        (health, image),
        ("Watch", image),
    ]:
        open_view(page, view)
        expect(page.locator("main")).to_contain_text(name)
        expect(page.locator("img, u, h1 b, h3 i")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view


def test_type_gallery_links_to_episodes(page, address, hub):
    run = load_run(hub.store, sample_site.SITE)
    page.goto(f"{address}#types")
    expect(page.locator(".card > p")).to_have_text(
        [episode_type.description for episode_type in run.typing.types]
    )
    expect(page.locator(".station")).to_have_count(len(run.stations.stations))
    chosen_indices = run.typing.indices.filter("chosen")
    expect(page.locator("mark")).to_have_count(3 * len(chosen_indices))

    starts = run.typing.episodes.filter(type=1)["start"].reverse()
    page.locator(".card summary").first.click()
    expect(page.locator(".card a")).to_have_text([format_local_time(start) for start in starts])
    page.locator(".card a").first.click()
    wait_for_hour(page, starts[0])
    expect(page.locator(".headline h3")).to_have_text(f"Type 1: {sample_site.TYPE_NAME}")


def test_month_summary_matches_frames(page, address, stored_site):
    frames = stored_site.analysis.frames
    hours = pl.DataFrame({"time": frames.time, "pm25": frames.pm25.mean(axis=(1, 2))})
    hours = hours.with_columns(day=to_datetime().dt.convert_time_zone("Asia/Taipei").dt.date())
    hours = hours.filter(pl.col("day").dt.month() == 1)
    days = (
        hours.group_by("day")
        .agg(pl.col("pm25").mean().round(1), pl.len())
        .filter(pl.col("len") >= 18)
    )

    page.goto(f"{address}#summary")
    page.get_by_label("Period").select_option("January 2026")
    expect(page.locator(".title")).to_have_text("Air quality, January 2026")
    exceedances = [str((days["pm25"] > limit).sum()) for limit in (15, 30)]
    expect(page.locator(".tiles b")).to_have_text(
        [f"{hours['pm25'].mean():.1f}", *exceedances, "99%"]
    )
    expect(page.locator(".tiles")).to_contain_text("Taiwan's limit of 30")
    expect(page.locator(".tiles")).to_contain_text("30 of 31 days had enough data")
    page.get_by_label("Daily limit").select_option("Japan's limit")
    expect(page.locator(".tiles b").nth(2)).to_have_text(str((days["pm25"] > 35).sum()))
    page.get_by_label("µg/m³", exact=True).fill("22.45")
    page.get_by_label("From").fill("2026-01-10")
    page.get_by_label("To", exact=True).fill("2026-01-20")
    expect(page.locator(".title")).to_have_text("Air quality, 10 Jan 2026 to 20 Jan 2026")
    selected = days.filter(pl.col("day").dt.day().is_between(10, 20))["pm25"]
    assert 0 < (selected > 22.45).sum() < len(selected)
    expect(page.locator(".tiles")).to_contain_text(
        f"{(selected > 22.45).sum()}days over the limit of 22.45"
    )
    page.get_by_label("Period").select_option("January 2026")
    expect(page.locator(".title")).to_have_text("Air quality, January 2026")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_daily_means_use_local_days_across_dst_change(page, tmp_path):
    zone = ZoneInfo("Europe/Warsaw")
    start = int(datetime(2025, 10, 25, tzinfo=zone).timestamp())
    values = [15] * 24 + [40] * 25 + [90] * 17
    times = range(start, start + len(values) * HOUR, HOUR)
    page.goto(write_sensor_report(tmp_path / "r.html", times, values, zone.key) + "#summary")
    expect(page.locator("rect title")).to_have_text(
        [
            "25 Oct 2025: 15.0 µg/m³ over 24 hours",
            "26 Oct 2025: 40.0 µg/m³ over 25 hours",
            "27 Oct 2025: 90.0 µg/m³ over 17 hours",
        ]
    )
    # A day at the limit is not over it, and one with too few hours does not count.
    expect(page.locator(".tiles b").nth(1)).to_have_text("1")


def test_empty_report_shows_notice_in_every_view(page, tmp_path):
    page.goto(write_sensor_report(tmp_path / "r.html", [], [], "UTC"))
    for view in ["Watch", "Types", "Summary", "Sensors"]:
        open_view(page, view)
        expect(page.locator("main")).to_contain_text("There are no")


def test_report_renders_in_narrow_sandboxed_frame(page, tmp_path):
    report = write_sensor_report(tmp_path / "r.html", [sample_site.END], [12], "UTC")
    preview = tmp_path / "preview.html"
    preview.write_text(f'<iframe sandbox="allow-scripts" width="1" src="{report}"></iframe>')
    page.goto(preview.as_uri())
    expect(page.frame_locator("iframe").locator(".reading b")).to_have_text("12")


def test_marks_persist_and_download_as_labels(page, address, tmp_path):
    first = sample_site.TOWN.start + 50 * HOUR
    page.goto(f"{address}#watch/{first}")
    wait_for_hour(page, first)
    for key in ["m", "ArrowLeft", "m", "m", "ArrowLeft", "m"]:
        page.keyboard.press(key)
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save 2 marks").click()
    download.value.save_as(tmp_path / "labels.csv")
    starts = read_labels(tmp_path / "labels.csv")["start"]
    assert starts.dt.epoch("s").to_list() == [first - 2 * HOUR, first]


def test_ramp_lightness_decreases_with_color_blindness(page, hub):
    page.goto(hub.url)
    colors = page.evaluate(
        "async values => values.map((await import('hazecut/colors.js')).getPm25Color)",
        [0, 10, 20, 36, 55, 80, 150, 300, 600],
    )
    light = (np.array([list(bytes.fromhex(color[1:])) for color in colors]) / 255) ** 2.2
    # Luminance from red, green and blue: normal vision, then two color deficiencies.
    for weights in [(0.21, 0.72, 0.07), (0.11, 0.78, 0.11), (0.29, 0.68, 0.03)]:
        lightness = np.cbrt(light @ weights) * 116
        assert np.diff(lightness).max() < -4
        assert lightness[5] - lightness[7] > 20


def test_polling_loads_new_frames_and_boundaries(page, hub):
    page.clock.install()
    page.goto(hub.url)
    wait_for_hour(page, sample_site.END - HOUR)
    expect(page.locator(".now")).to_have_text("Now")
    expect(page.locator(".headline h3")).to_have_text(f"Type 1: {sample_site.TYPE_NAME}")

    hub.now += 5 * HOUR
    page.clock.fast_forward(3000)
    expect(page.locator("#notices")).to_contain_text(
        f"ended on {format_local_time(sample_site.END)}, 5 hours ago"
    )
    expect(page.locator("#current .reading")).to_have_text("No data")

    newest = sample_site.write_hours(hub.store, hub.site, sample_site.TOWN.end).boundaries[-1]
    assert newest.time > sample_site.END
    hub.now = sample_site.TOWN.end + 600
    page.clock.fast_forward(3000)
    wait_for_hour(page, sample_site.TOWN.end - HOUR)
    expect(page.locator(".headline")).to_contain_text(
        f"Began on {format_local_time(newest.time)} with a {newest.kind}"
    )
    expect(page.locator("#notices")).to_be_empty()


def test_store_outage_shows_notice_until_recovery(page, hub, monkeypatch):
    def raise_unavailable(*arguments, **options):
        raise UnavailableError("the disk is gone")

    page.clock.install()
    page.goto(hub.url)
    expect(page.locator(".now")).to_be_visible()
    monkeypatch.setattr(hub.store, "get_last_time", raise_unavailable)
    page.clock.fast_forward(3000)
    expect(page.locator("#notices")).to_contain_text("the disk is gone")
    expect(page.locator(".now")).to_be_hidden()
    monkeypatch.undo()
    page.clock.fast_forward(3000)
    expect(page.locator("#notices")).to_be_empty()
    expect(page.locator(".now")).to_be_visible()
    page.problems[:] = [line for line in page.problems if "503" not in line]


def test_nodes_view_matches_node_list_and_switches_site(page, hub, hazecut):
    hub.now = time.time()
    sample_site.write_readings(hub.store, sample_site.SITE, {"n03": 41.2}, hub.now)
    health = {"node": "n03", "last_reading": hub.now, "trouble": 0, "summary": "ok", "backlog": 0}
    silent = health | {"node": "n05", "last_reading": hub.now - 5 * HOUR}
    rows = pl.DataFrame([health, silent]).with_columns(
        time=truncate_to_hour(hub.now), updated=hub.now
    )
    hub.store.write(NODE_HEALTH, sample_site.SITE, rows.with_columns(to_datetime()))
    page.goto(f"{hub.url}#health")
    expect(page.locator("#view h2")).to_contain_text("need attention")
    table_rows = get_table_rows(page.locator("table"))
    assert table_rows[0][:5] == ["n05", "silent", "–", "", "5 hours ago"]
    assert ["n03", "ok", "41", "", "just now"] in [row[:5] for row in table_rows]
    output = hazecut("node", "list", "--csv", "--site", sample_site.SITE).stdout
    states = [row["state"] for row in csv.DictReader(output.lstrip("\ufeff").splitlines())]
    assert [row[1] for row in table_rows] == states
    page.get_by_label("Site").select_option(sample_site.OTHER_SITE)
    expect(page.locator("h1")).to_have_text(sample_site.OTHER_SITE)
    expect(page.locator("#view h2")).to_have_text("Nodes that need attention: 12 of 12")


def test_current_conditions_update_on_each_poll(page, hub):
    def send_readings(values):
        hub.now += 60
        sample_site.write_readings(hub.store, sample_site.OTHER_SITE, values, hub.now)
        page.clock.fast_forward(2000)

    page.clock.install()
    page.goto(f"{hub.url}?site={quote(sample_site.OTHER_SITE, safe='')}")
    tile = page.locator("#current .reading")
    expect(tile).to_have_text("No data")
    expect(page.locator("main")).to_contain_text("no frames yet")
    send_readings({"n03": 35.6})
    expect(tile).to_contain_text("36Unhealthy")

    baseline = {location.sensor: 12 for location in sample_site.LOCATIONS}
    send_readings(baseline | {"n03": 400})
    expect(page.locator("#current .outlier")).to_contain_text("400\xa0µg/m³. This is a single")
    send_readings(baseline | {"n03": 400})
    expect(page.locator("#current .outlier")).to_contain_text("far above its neighbours")
    expect(tile).to_contain_text("12Low")

    alert = OpenAlert("id", "unhealthy", int(hub.now), "<u>the air is unhealthy")
    OpenAlertWriter(hub.store).write(sample_site.OTHER_SITE, [alert], hub.now)
    send_readings(baseline)
    expect(page.locator(".open-alert")).to_contain_text(alert.title)
    expect(tile).to_contain_text("12Raised")

    hub.now += 901
    page.clock.fast_forward(2000)
    expect(tile).to_have_text("No data")


def test_report_shows_local_sensor_value(page, stored_site, tmp_path):
    site, path = stored_site.site, tmp_path / "report.html"
    values = {location.sensor: 15.6 for location in sample_site.LOCATIONS} | {"n03": 400}
    analysis = sample_site.analyze_values(site, values, sample_site.END)
    arguments = {
        "area": site.area,
        "locations": sample_site.LOCATIONS,
        "episodes": [],
        "typing": None,
    }
    write_report(path, name="one", timezone="UTC", analysis=analysis, **arguments)
    page.goto(path.as_uri())
    expect(page.locator(".marker:has(.local)")).to_contain_text("n03: 400\xa0µg/m³ (local")
    expect(page.locator(".outlier")).to_contain_text("n03 read 400")
    expect(page.locator(".reading")).to_contain_text("16Raised")
    expect(page.locator("#current")).to_be_hidden()
