"""The page: writing, opening and scrubbing a report, and a hub with years of history."""

import statistics
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import polars as pl
from playwright.sync_api import sync_playwright

from bench.datasets import KRAKOW_DIRECTORY
from bench.timing import measure_seconds, print_table
from hazecut_batch.types.pipeline import classify_episodes
from hazecut_core.analysis.aggregation import compute_hourly_means
from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak, split_episodes
from hazecut_core.analysis.pipeline import Pipeline
from hazecut_core.analysis.settings import AnalysisSettings
from hazecut_core.config.settings import Hub, Settings, Site
from hazecut_core.model.locations import Area
from hazecut_core.simulation import Town
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import NightlyRun, save_run
from hazecut_core.storage.queries.series import write_analysis
from hazecut_view.api.server import PageServer
from hazecut_view.report import write_report
from tests.support.grafana import PANELS, GrafanaClient
from tests.support.servers import Influx, find_program
from tests.view.conftest import CHROMIUM_FLAGS
from tests.view.sample_site import write_heartbeat

YEAR_HOURS = 8760
HUB_YEARS = 2
SITES = 100

# Drags the slider over the whole history, waiting each time until the new hour is painted.
SCRUB_SCRIPT = """async steps => {
    const slider = document.querySelector(".controls input");
    const started = performance.now();
    for (let step = 1; step <= steps; step++) {
        const drawn = new Promise(done => new MutationObserver(done).observe(
            document.querySelector(".headline"), {childList: true}));
        slider.value = +slider.min + (slider.max - slider.min) * step / (steps + 1);
        slider.dispatchEvent(new Event("input"));
        await drawn;
        await new Promise(requestAnimationFrame);
    }
    return (performance.now() - started) / steps / 1000;
}"""


def analyze_readings(area, locations, readings):
    analysis = Pipeline(area, locations, AnalysisSettings()).process_hours(
        compute_hourly_means(readings.lazy())
    )
    frames = analysis.frames
    starts = [boundary.time for boundary in analysis.boundaries]
    episodes = split_episodes(frames.time, *compute_mean_and_peak(frames), starts)
    typing = classify_episodes(frames, episodes, area, "UTC", count=6)
    report_arguments = {
        "area": area,
        "locations": locations,
        "analysis": analysis,
        "episodes": episodes,
    }
    return report_arguments | {"typing": typing, "name": "town", "timezone": "UTC"}


def analyze_simulated_town(years):
    town = Town(hours=years * YEAR_HOURS)
    return analyze_readings(town.area, town.locations, town.generate_readings())


def analyze_krakow():
    from hazecut_core.readers.files import read_files
    from hazecut_core.readers.options import ReadOptions
    from hazecut_core.readers.sensors.locations import read_locations

    locations = read_locations(KRAKOW_DIRECTORY / "sensor_locations.csv")
    readings = read_files(sorted(KRAKOW_DIRECTORY.glob("*-2017.csv")), ReadOptions())
    return analyze_readings(Area.fit_to_locations(locations), locations, readings.table)


def format_median_time(function):
    return f"{1000 * statistics.median(measure_seconds(function) for _ in range(3)):,.0f} ms"


def measure_page(browser, address):
    """Time opening `address`, scrubbing to a distant hour, and summarizing the whole history."""
    page = browser.new_page()

    def open_page():
        page.goto("about:blank")
        page.goto(address)
        page.wait_for_function("() => document.querySelector('.headline .reading')")

    def show_summary():
        page.get_by_label("Period").select_option("Everything")
        page.wait_for_function(
            "() => document.querySelector('.title').textContent.includes(' to ')"
        )

    open_time, step = format_median_time(open_page), page.evaluate(SCRUB_SCRIPT, 40)
    page.goto(f"{address}#summary")
    page.get_by_label("Period").select_option(index=2)
    page.wait_for_function("() => !document.querySelector('.title').textContent.includes(' to ')")
    times = [open_time, f"{1000 * step:.0f} ms", f"{1000 * measure_seconds(show_summary):,.0f} ms"]
    page.close()
    return times


def measure_report(browser, label, report_arguments, path):
    write_time = format_median_time(lambda: write_report(path, **report_arguments))
    return [
        label,
        f"{path.stat().st_size / 1e6:.1f} MB",
        write_time,
        *measure_page(browser, path.as_uri()),
    ]


@contextmanager
def serve_hub(directory, store_url, report_arguments):
    """One site with the history, and the rest with a heartbeat each."""
    sensors = directory / "sensors.csv"
    pl.DataFrame(report_arguments["locations"])["sensor", "lat", "lon"].write_csv(sensors)
    area, hours = report_arguments["area"], report_arguments["analysis"].frames.time
    sites = [Site(name=f"s{n}", centre=area.centre, sensors=sensors) for n in range(SITES)]
    settings = Settings(
        hub=Hub(data=directory, store=store_url, page="127.0.0.1:0"), sites=tuple(sites)
    )
    now = int(hours[-1]) + 3600
    with open_store(settings) as store:
        write_analysis(store, "s0", area, report_arguments["analysis"], int(hours[0]), now)
        save_run(store, "s0", NightlyRun(now, report_arguments["typing"], None))
        for site in sites:
            write_heartbeat(store, site.name, now)
        with PageServer(settings, store, lambda: now) as server:
            yield server.url, now


def measure_hub(browser, label, directory, store_url, report_arguments):
    with serve_hub(directory, store_url, report_arguments) as (url, now):
        health_time = format_median_time(lambda: urlopen(f"{url}healthz").read())
        row = [label, *measure_page(browser, url), health_time, "–"]
    if store_url:
        grafana = GrafanaClient(store_url, "s0", now)
        slowest = max(measure_seconds(partial(grafana.query_panel, title)) for title in PANELS)
        row[-1] = f"{1000 * slowest:.0f} ms"
    return row


def main():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        directory = Path(scratch)
        browser = playwright.chromium.launch(
            executable_path=find_program("chromium"), args=CHROMIUM_FLAGS
        )
        page_columns = ["Open", "Scrub, a step", "Summary of everything"]
        towns = {"Kraków, a year": analyze_krakow()} if KRAKOW_DIRECTORY.is_dir() else {}
        towns["Simulated, ten years"] = analyze_simulated_town(10)
        rows = [measure_report(browser, *town, directory / "report.html") for town in towns.items()]
        print_table(["Report", "Size", "Write", *page_columns], rows)

        history = analyze_simulated_town(HUB_YEARS)
        with Influx(directory / "influx") as influx:
            stores = {"SQLite": None, "InfluxDB": influx.make_database_url()}
            rows = [
                measure_hub(browser, name, directory, url, history) for name, url in stores.items()
            ]
        title = f"Live: {SITES} sites, one with {HUB_YEARS} years"
        print_table([title, *page_columns, "/healthz", "Slowest Grafana query"], rows)


if __name__ == "__main__":
    main()
