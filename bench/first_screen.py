"""The live page's first screen on a throttled phone, with 1,000 sensors and five years of history.

The throttling is Lighthouse's mobile preset: 150 ms of latency, 1.6 Mbit/s and a CPU slowed four
times. Every load has an empty cache, and no tile server is set.
"""

import statistics
import tempfile
from pathlib import Path

import polars as pl
from playwright.sync_api import sync_playwright

from bench.page import YEAR_HOURS, analyze_readings, analyze_simulated_town
from bench.timing import print_table
from hazecut_core.config.settings import Hub, Settings, Site
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.forecasts import write_forecast
from hazecut_core.storage.queries.runs import NightlyRun, save_run
from hazecut_core.storage.queries.series import write_analysis
from hazecut_core.storage.tables import SENSOR_HOUR
from hazecut_view.api.server import PageServer
from tests.support.servers import find_program
from tests.view.conftest import CHROMIUM_FLAGS
from tests.view.resident_site import build_forecast_rows
from tests.view.sample_site import write_heartbeat, write_readings

SENSOR_COUNT = 1000
HISTORY_YEARS = 5
LOAD_COUNT = 5
NETWORK = {"offline": False, "latency": 150, "downloadThroughput": 2e5, "uploadThroughput": 94e3}
CPU_SLOWDOWN = 4

# Records the time of the frame after each selector first matches.
TIMING_SCRIPT = """window.paintTimes = {};
const pending = new Set([".forecast svg", ".marker"]);
new MutationObserver(() => pending.forEach(selector => {
    if (document.querySelector(selector) && pending.delete(selector))
        requestAnimationFrame(() => setTimeout(() => paintTimes[selector] = performance.now()));
})).observe(document, {childList: true, subtree: true});"""
BYTES_SCRIPT = """time => performance.getEntries()
    .filter(entry => entry.transferSize && entry.startTime < time)
    .reduce((total, entry) => total + entry.transferSize, 0)"""


def fill_store(store, site, town):
    """Write the frames of all years, and two days of sensor-hours for every sensor of `town`.

    The page reads sensor-hours by day, so earlier ones come from a smaller town, to save time.
    """
    history = analyze_simulated_town(HISTORY_YEARS)
    start = int(history["analysis"].frames.time[0])
    now = start + HISTORY_YEARS * YEAR_HOURS * HOUR
    write_analysis(store, site.name, site.area, history["analysis"], start, now)
    save_run(store, site.name, NightlyRun(now, history["typing"], None))
    recent = analyze_readings(town.area, town.locations, town.generate_readings())["analysis"]
    shifted_time = pl.col("time") + pl.duration(seconds=now - town.end, time_unit="ms")
    store.write(SENSOR_HOUR, site.name, recent.sensor_hours.with_columns(time=shifted_time))
    values = dict(recent.sensor_hours["sensor", "pm25"].rows())
    for minutes_ago in range(30):
        write_readings(store, site.name, values, now - 60 * minutes_ago)
    write_heartbeat(store, site.name, now)
    write_forecast(store, site.name, now, 36.0, build_forecast_rows(now))
    return now


def measure_load(browser, url):
    """Return the milliseconds and bytes until the first screen, and then until the map."""
    with browser.new_context(viewport={"width": 390, "height": 750}, is_mobile=True) as context:
        page = context.new_page()
        session = context.new_cdp_session(page)
        session.send("Network.enable")
        session.send("Network.emulateNetworkConditions", NETWORK)
        session.send("Emulation.setCPUThrottlingRate", {"rate": CPU_SLOWDOWN})
        page.add_init_script(TIMING_SCRIPT)
        page.goto(url)
        page.wait_for_function("() => paintTimes['.marker']", polling=500)
        times = page.evaluate("Object.values(paintTimes)")
        return [value for time in times for value in (time, page.evaluate(BYTES_SCRIPT, time))]


def main():
    town = Town(sensors=SENSOR_COUNT, hours=2 * DAY // HOUR)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        sensors = Path(scratch, "sensors.csv")
        pl.DataFrame(town.locations)["sensor", "lat", "lon"].write_csv(sensors)
        site = Site(name="town", centre=town.area.centre, sensors=sensors, index="tw")
        settings = Settings(hub=Hub(data=Path(scratch), page="127.0.0.1:0"), sites=(site,))
        browser = playwright.chromium.launch(
            executable_path=find_program("chromium"), args=CHROMIUM_FLAGS
        )
        with open_store(settings) as store:
            now = fill_store(store, site, town)
            with PageServer(settings, store, lambda: now) as server:
                loads = [measure_load(browser, server.url) for _ in range(LOAD_COUNT)]
    medians = [statistics.median(column) for column in zip(*loads, strict=True)]
    rows = [
        [label, f"{medians[index]:,.0f} ms", f"{medians[index + 1] / 1000:.0f} kB"]
        for label, index in [("First screen", 0), ("With the map and timeline", 2)]
    ]
    print_table([f"Median of {LOAD_COUNT} loads", "Painted after", "Transferred"], rows)


if __name__ == "__main__":
    main()
