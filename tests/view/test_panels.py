"""The Events, Patterns, Types and Summary tabs and the marks, live and in a report."""

import re
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.analysis.weather import compute_hourly_weather
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.explanation import Explanation
from hazecut_core.model.locations import Location
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import PULI, Town
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import load_run
from hazecut_core.storage.queries.weather import WEATHER_HOUR
from hazecut_view.api.server import PageServer
from hazecut_view.report import write_report
from hazecut_view.stored_report import write_stored_report
from tests.view import sample_site

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
TAIPEI = ZoneInfo("Asia/Taipei")
JANUARY_31 = int(datetime(2026, 1, 31, tzinfo=TAIPEI).timestamp())
ENGLISH_WORD = re.compile(r"[a-z]{3,}")


def write_weather(store, site):
    """The wind is 0.7 m/s from the east in hours above 30 µg/m³, else 5 m/s from the west."""
    frames = sample_site.analyze_town(site).frames
    is_polluted = frames.pm25.mean(axis=(1, 2)) > 30
    readings = pl.LazyFrame(
        {
            "time": frames.time,
            "sensor": "mast",
            "wind_speed": np.where(is_polluted, 0.7, 5),
            "wind_direction": np.where(is_polluted, 90.0, 270),
        }
    )
    store.write(
        WEATHER_HOUR, site.name, compute_hourly_weather(readings.with_columns(to_datetime()))
    )


@pytest.fixture(scope="module", params=["sqlite", "influx", "report"])
def town(request, tmp_path_factory):
    """A site that tests must not modify. The SQLite hub is shown at phone size."""
    directory = tmp_path_factory.mktemp("panels")
    path = sample_site.write_settings(directory).path
    if request.param == "influx":
        url = request.getfixturevalue("influx").make_database_url()
        path.write_text(path.read_text().replace("[hub]", f'[hub]\nstore = "{url}"'))
    settings, report = load_settings(path), directory / "report.html"
    site = settings.sites[0]
    with (
        open_store(settings) as store,
        PageServer(settings, store, lambda: sample_site.NOW) as server,
    ):
        write_weather(store, site)
        analysis = sample_site.fill_store(store, settings)
        is_live = request.param != "report"
        if not is_live:
            write_stored_report(report, store, site, (None, None), sample_site.NOW)
        yield SimpleNamespace(
            url=server.url if is_live else report.as_uri(),
            is_live=is_live,
            analysis=analysis,
            run=load_run(store, site.name),
            viewport=PHONE if request.param == "sqlite" else DESKTOP,
        )


def open_town(page, town, path):
    page.set_viewport_size(town.viewport)
    page.goto(town.url + path)


def write_constant_report(path, times, area=PULI):
    """Write a report named "data", of one sensor that reads 20 and one that never reports."""
    locations = [Location("a", *area.centre), Location("silent", *area.centre)]
    readings = pl.LazyFrame({"time": times, "pm25": 20.0, "sensor": "a"})
    means = compute_hourly_means(readings.with_columns(to_datetime()))
    analysis = Pipeline(area, locations, AnalysisSettings(checks=False)).process_hours(means)
    arguments = {"area": area, "locations": locations, "episodes": [], "typing": None}
    write_report(path, name="data", timezone=TAIPEI.key, analysis=analysis, **arguments)
    return path.as_uri()


def count_pdf_pages(page):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format="A4")))


def test_event_opens_by_keyboard_and_plays(page, town):
    events = town.run.explanation.events
    worst = events.row(0, named=True)
    open_town(page, town, "#events")
    rows = page.locator("#view section").first.locator("tbody tr")
    excesses = events["excess"].sort(descending=True)[:15]
    expect(rows.locator("td:nth-child(3)")).to_have_text([f"{int(x + 0.5):,}" for x in excesses])
    page.locator(".associations summary").first.press("Enter")
    expect(page.locator(".associations td").first).to_contain_text("common")
    significant = town.run.explanation.associations.filter("significant")
    expect(page.locator(".associations details")).to_have_count(significant["group"].n_unique())

    rows.first.get_by_role("link").press("Enter")
    expect(page.locator(".narrative")).to_have_text(worst["description"])
    expect(page.locator(".event-hour")).to_contain_text(f"{worst['peak_pm25']:.0f}\xa0µg/m³")
    phases = town.run.explanation.episodes.filter(event=worst["event"])["phase"]
    expect(page.locator("#view td:nth-child(5)")).to_contain_text(phases.to_list())
    page.get_by_role("button", name="Play").press("Space")
    slider = page.get_by_label("Hour of the event")
    page.wait_for_function(
        f"() => document.querySelector('.event-controls input').value != {worst['peak_time']}"
    )
    page.get_by_role("button", name="Pause").press("Space")
    slider.press("Home")
    slider.press("ArrowRight")
    expect(page).to_have_url(re.compile(f"#events/{worst['start'] + HOUR}"))
    page.reload()
    expect(slider).to_have_value(str(worst["start"] + HOUR))
    page.get_by_role("link", name="Open this hour on the map").press("Enter")
    expect(page.locator(".phase")).to_contain_text(f"Phase: {phases[0]}.")
    page.get_by_role("link", name="Part of an event").press("Enter")
    expect(page.locator(".narrative")).to_have_text(worst["description"])


def test_episode_in_progress_has_provisional_phase(page, hub):
    hub.now = sample_site.TOWN.end + 600
    newest = sample_site.write_hours(hub.store, hub.site, sample_site.TOWN.end).boundaries[-1]
    assert newest.time > sample_site.END  # It began after the nightly run.
    page.goto(hub.url)
    expect(page.locator(".phase")).to_have_text(re.compile(r"^Phase: \w+ \(provisional\)"))


def test_patterns_match_site_and_sensor_hours(page, town):
    def check_weekday_means(hours):
        weekday = pl.col("time").dt.convert_time_zone(TAIPEI.key).dt.weekday()
        means = hours.group_by(weekday).agg(pl.mean("value")).sort("time")["value"]
        titles = page.locator("[data-cycle=weekday] title").all_text_contents()
        assert [float(title[5:]) for title in titles] == pytest.approx(means.to_list(), abs=0.06)

    frames = town.analysis.frames
    open_town(page, town, "#patterns")
    expect(page.locator(".title")).to_have_text("PM2.5: Town mean")
    hours = pl.DataFrame({"time": frames.time, "value": frames.pm25.mean(axis=(1, 2))})
    check_weekday_means(hours.with_columns(to_datetime()))
    # 12 January 2026 is a Monday.
    start = JANUARY_31 - 19 * DAY
    mean = hours.filter(pl.col("time").is_between(start, start + DAY - 1))["value"].mean()
    monday = page.locator(".calendar tbody tr").nth(2).locator("td").first
    expect(monday).to_have_text(f"12{mean:.0f}")
    east, west = page.locator(".wind-bin").all()
    assert east.text_content().startswith("90°, 0.5–1 m/s")
    assert west.text_content().startswith("270°, 4–6 m/s")
    assert east.bounding_box()["x"] > west.bounding_box()["x"]

    sensor = sample_site.SENSORS["n00"]
    page.get_by_label("Series").select_option(sensor)
    expect(page.locator(".title")).to_have_text(f"PM2.5: {sensor}")
    page.reload()
    expect(page.locator(".title")).to_have_text(f"PM2.5: {sensor}")
    check_weekday_means(town.analysis.sensor_hours.filter(sensor=sensor, flag=""))
    page.go_back()
    expect(page.locator(".title")).to_have_text("PM2.5: Town mean")
    page.get_by_label("Series").select_option("n02")  # Its zeros are faults.
    expect(page.locator("#view")).to_contain_text("no usable hours")


def test_tabs_are_accessible_and_translated(page, town):
    axe, event = Axe(), town.run.explanation.events["start"][0]
    for route, selector in [
        ("events", ".associations"),
        (f"events?event={event}", ".narrative"),
        ("patterns", ".polar"),
        ("types", ".stations"),
        ("summary", ".tiles"),
    ]:
        open_town(page, town, f"?lang=zh-TW#{route}")
        expect(page.locator(selector)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), route
        for color_scheme in ("light", "dark") if town.viewport == PHONE else ("light",):
            page.emulate_media(color_scheme=color_scheme)
            results = axe.run(page, options={"resultTypes": ["violations"]}).response
            assert len(results["passes"]) > 10
            assert [
                (violation["id"], violation["nodes"][0]["html"])
                for violation in results["violations"]
                if violation["impact"] in ("serious", "critical")
            ] == []

    explanation, types = town.run.explanation, town.run.typing.types
    texts = [
        *explanation.events["description"],
        *explanation.associations["description"].drop_nulls(),
        *(text for each in types for text in (each.name, each.description)),
    ]
    translations = page.evaluate(
        "async texts => texts.map((await import('hazecut/generated.js')).translateGenerated)", texts
    )
    for text, translation in zip(texts, translations, strict=True):
        assert not ENGLISH_WORD.search(translation.replace(sample_site.TYPE_NAME, "")), translation
        assert set(re.findall(r"\d+", text)) <= set(re.findall(r"\d+", translation))


def test_summary_keeps_selection_and_reports_invalid_fields(page, town):
    open_town(page, town, "#summary")
    page.get_by_label("Period").select_option("February 2026")
    page.get_by_label("Daily limit").select_option("Japan's limit")
    page.reload()
    expect(page.locator(".tiles")).to_contain_text("Japan's limit of 35")
    if town.is_live:
        expect(page.locator(".title")).to_contain_text("1 Feb 2026 to ")
    else:
        expect(page.locator(".coverage")).to_contain_text("covers only 1 Feb 2026 to ")
        hours = (sample_site.END - JANUARY_31 - DAY) // HOUR
        expect(page.locator(".tiles b").last).to_have_text(f"{hours / 672:.0%}")
    for label, value, message in [
        ("µg/m³", "-3", "Enter a limit from 1"),
        ("From", "2031-01-01", "Choose days from"),
    ]:
        field = page.get_by_label(label, exact=True).and_(page.locator("input"))
        field.fill(value)
        field.blur()
        expect(page.locator(".sheet")).to_have_text(re.compile(f"^{message}"))


def test_print_fits_one_sheet_and_keeps_station_rows(page, hub):
    hub.now += DAY
    page.set_viewport_size({"width": 240, "height": 600})
    page.goto(f"{hub.url}#summary")
    page.get_by_label("Period").select_option("January 2026")
    expect(page.locator(".title")).to_contain_text("January")
    expect(page.locator("#notices")).to_contain_text("out of date")
    assert count_pdf_pages(page) == 1
    page.emulate_media(media="print")
    expect(page.locator("#notices")).to_be_hidden()
    page.goto(f"{hub.url}#types")
    table = page.locator(".stations .table")
    table.locator("tbody").evaluate("body => body.innerHTML = body.innerHTML.repeat(5)")
    assert table.evaluate(
        "table => table.clientHeight > 400 && table.scrollHeight <= table.clientHeight"
    )


def test_one_hour_is_not_a_month(page, tmp_path):
    times = range(JANUARY_31 - DAY, JANUARY_31 + DAY + HOUR, HOUR)
    page.goto(write_constant_report(tmp_path / "r.html", times) + "#summary")
    expect(page.locator(".tiles")).to_contain_text("from 1 sensor on average")
    expect(page.locator("main")).not_to_contain_text("February")
    expect(page.locator("tr").last).to_have_text(re.compile("^1 Feb 2026.*4%$"))
    page.get_by_label("Period").select_option("January 2026")
    expect(page.locator(".tiles > div").last).to_contain_text(
        "6%uptime: hours that have a frame48 of 744"
    )


def test_marks_are_per_area_and_shared_between_tabs(browser, tmp_path):
    times = range(JANUARY_31, JANUARY_31 + DAY, HOUR)
    url = write_constant_report(tmp_path / "a.html", times)
    other_url = write_constant_report(tmp_path / "b.html", times, replace(PULI, centre=(50, 20)))
    with browser.new_context() as context:
        first, second, other = (context.new_page() for _ in range(3))
        first.goto(url)
        second.goto(f"{url}#watch/{times[5]}")
        for tab in (first, second):
            tab.get_by_role("button", name="Mark a true boundary").click()
            expect(tab.get_by_role("button", name="Remove this mark")).to_be_visible()
        expect(first.get_by_role("button", name="Save 2 marks")).to_be_visible()
        second.keyboard.press("Space")
        expect(second.get_by_role("button", name="Pause")).to_be_visible()
        expect(second.get_by_role("button", name="Save 2 marks")).to_be_visible()

        first.evaluate(f"localStorage['hazecut marks 1 data'] = '[{times[9]}]'")
        other.goto(other_url)
        expect(other.get_by_role("button", name="Mark a true boundary")).to_be_visible()
        expect(other.get_by_text("List marks")).to_be_hidden()
        other.get_by_role("button", name="Import 1 older mark").click()
        expect(other.get_by_role("button", name="Save 1 mark")).to_be_visible()

        first.get_by_text("List marks").press("Enter")
        links = first.locator(".marks li a")
        expect(links).to_have_text(["31 Jan 2026, 00:00", "31 Jan 2026, 05:00"])
        first.get_by_role("button", name="Remove the mark at").first.press("Enter")
        first.get_by_role("button", name="Clear marks").press("Enter")
        expect(links).to_have_count(0)
        first.get_by_role("button", name="Undo clearing").press("Enter")
        expect(links).to_have_text(["31 Jan 2026, 05:00"])
        expect(other.get_by_role("button", name="Save 1 mark")).to_be_visible()


def test_report_shows_cnn_clusters_and_hot_spots(page, hub, stored_site, tmp_path):
    typing = load_run(hub.store, hub.site.name).typing
    episodes = typing.episodes.with_columns(type_cnn=pl.int_range(pl.len()).clip(0, 1) + 1)
    hot_spots = pl.DataFrame({"sensor": "n05", "ratio": 1.5, "day_share": 0.9, "days": 30})
    write_report(
        tmp_path / "r.html",
        name="town",
        area=hub.site.area,
        locations=sample_site.LOCATIONS,
        timezone=TAIPEI.key,
        analysis=stored_site.analysis,
        episodes=[],
        typing=replace(typing, episodes=episodes),
        explanation=Explanation(hot_spots=hot_spots),
        paper=True,
    )
    page.goto((tmp_path / "r.html").as_uri() + "#types")
    section = page.locator("section", has_text="Clusters by CNN")
    pixels = section.locator("canvas").first.evaluate(
        "canvas => [...canvas.getContext('2d').getImageData(0, 0, 10, 10).data]"
    )
    assert 1 + np.array(pixels[::4]) * 9 / 255 == pytest.approx(typing.geis[0].ravel(), abs=0.02)
    section.locator("summary").press("Enter")
    expect(section.get_by_role("link")).to_have_count(len(episodes))
    page.get_by_role("link", name="Events").click()
    expect(page.locator("tbody tr")).to_have_text("n051.50×90%30")
    page.get_by_role("link", name="n05").click()
    expect(page.locator(".title")).to_have_text("PM2.5: n05")


def test_paper_report_shows_each_clustering_with_members(page, hazecut, tmp_path):
    town = Town(seed=3, hours=10 * 24, sensors=12)
    town.generate_readings().write_parquet(tmp_path / "data.parquet")
    positions = [(each.sensor, each.lat, each.lon) for each in town.locations]
    pl.DataFrame(positions, ["sensor", "lat", "lon"], orient="row").write_csv(tmp_path / "s.csv")
    options = ["--paper", "--model", "none", "--name", "Old Town", "--out", "out"]
    hazecut("analyze", "data.parquet", "--sensors", "s.csv", *options)
    episodes = pl.read_csv(tmp_path / "out/episodes.csv")
    page.goto((tmp_path / "out/report.html").as_uri() + "#types")
    expect(page.locator("h1")).to_have_text("Old Town")
    for label in ("HV", "BoW"):
        sizes = episodes.group_by(cluster=f"type_{label.lower()}").len().sort("cluster").rows()
        section = page.locator("section", has_text=f"Clusters by {label}")
        expect(section.locator("h3")).to_contain_text([f"{n}: {size} GEI" for n, size in sizes])
        expect(section.locator("canvas")).to_have_count(sum(min(24, size) for _, size in sizes))
    expect(page.locator("section", has_text="Clusters by CNN")).to_contain_text("Not computed")
    expect(page.locator(".selection")).to_contain_text("highest SC is chosen")
