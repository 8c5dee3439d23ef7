"""The page as a resident uses it, at phone and desktop size and on both stores."""

import math
import re
from types import SimpleNamespace
from urllib.request import urlopen

import msgspec
import pytest
from axe_playwright_python.sync_playwright import Axe
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect

from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.factory import open_store
from hazecut_view.api.server import PageServer
from hazecut_view.stored_report import write_stored_report
from tests.support.programs import require_program
from tests.support.servers import find_free_port
from tests.view import resident_site
from tests.view.resident_site import LOCATIONS, NOW, TOWN

PHONE, DESKTOP = {"width": 390, "height": 750}, {"width": 1280, "height": 800}
MARKET = next(location for location in LOCATIONS if location.sensor == "n01")


@pytest.fixture(scope="module", params=[("sqlite", PHONE), ("influx", DESKTOP)], ids=str)
def town(request, tmp_path_factory):
    """A hub that tests must not modify. Each store is paired with one `viewport`."""
    store_name, viewport = request.param
    store_url = store_name == "influx" and request.getfixturevalue("influx").make_database_url()
    with resident_site.serve_tiles() as (tile_url, tile_requests):
        directory = tmp_path_factory.mktemp("town")
        settings = resident_site.write_settings(directory, tile_url=tile_url, store=store_url)
        with open_store(settings) as store, PageServer(settings, store, lambda: NOW) as server:
            analysis = resident_site.fill_store(store, settings.sites[0])
            yield SimpleNamespace(
                url=server.url,
                site=settings.sites[0],
                store=store,
                analysis=analysis,
                tile_requests=tile_requests,
                viewport=viewport,
            )


@pytest.fixture
def page(page, town):
    page.set_viewport_size(town.viewport)
    return page


def read_now(town):
    with urlopen(f"{town.url}api/v1/sites/puli/now") as response:
        return msgspec.json.decode(response.read())


def click_marker(page, label):
    shape = page.locator(".marker", has_text=f"{label}:").locator(".sensor, .flagged")
    shape.scroll_into_view_if_needed()
    box = shape.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_first_screen_shows_conditions_advice_alert_and_forecast(page, town):
    now = read_now(town)
    page.goto(town.url)
    for selector, text in {
        "#current .reading": f"{round(now['level_pm25'])}{now['headline']['label']}",
        ".advice": now["headline"]["advice"],
        ".aqi": f"PM2.5 sub-index: {now['aqi']['display']}, {now['aqi']['category']}",
        ".trend": "Rising",
        ".open-alert": "the air is unhealthy",
        ".forecast > p": "Unhealthy air is likely from 10:00",
        ".forecast svg": "chance of unhealthy air 80%",
    }.items():
        expect(page.locator(selector)).to_contain_text(text)
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#current")).to_contain_text("Some values are calibrated")
    page.get_by_text("How good is this forecast?").click()
    expect(page.locator(".forecast tbody")).to_contain_text("1 hour")
    expect(page.locator("footer a")).to_contain_text("Open-Meteo")


def test_map_requests_only_visible_tiles_and_aligns_sensors_with_them(page, town):
    town.tile_requests.clear()
    page.goto(town.url)
    expect(page.locator(".marker .name", has_text="Market")).to_be_visible()
    credit = page.get_by_role("link", name="© OpenStreetMap contributors")
    expect(credit).to_have_attribute("href", "https://www.openstreetmap.org/copyright")
    page.wait_for_function("() => [...document.images].every(image => image.complete)")
    assert len(town.tile_requests) == page.locator(".surface img").count() <= 25
    for _, headers in town.tile_requests:
        assert (headers["Referer"], headers["Cache-Control"]) == (town.url, None)

    zoom = int(town.tile_requests[0][0].split("/")[1])
    lat, lon = math.radians(round(MARKET.lat, 3)), round(MARKET.lon, 3)
    x = (lon + 180) / 360 * 2**zoom
    y = (1 - math.log(math.tan(lat) + 1 / math.cos(lat)) / math.pi) / 2 * 2**zoom
    tile = page.locator(f'img[src$="/{zoom}/{int(x)}/{int(y)}.png"]').bounding_box()
    marker = page.locator(".marker", has_text="Market:").locator(".sensor").bounding_box()
    for axis, length, position in [("x", "width", x), ("y", "height", y)]:
        expected = tile[axis] + position % 1 * tile[length]
        assert marker[axis] + marker[length] / 2 == pytest.approx(expected, abs=2)

    page.get_by_role("button", name="Zoom in").click()
    expect(page.locator(".surface img").first).to_have_attribute("src", re.compile(f"/{zoom + 1}/"))


def test_report_fetches_nothing_and_keeps_scale_names_and_history(page, town, tmp_path):
    path, urls = tmp_path / "report.html", []
    write_stored_report(path, town.store, town.site, (None, None), NOW)
    page.on("request", lambda request: urls.append(request.url))
    page.goto(path.as_uri())
    expect(page.locator(".scale-bar")).to_have_text(re.compile(r"\d kmN↑"))
    expect(page.locator(".marker .name", has_text="埔里國中")).to_be_visible()
    click_marker(page, "Market")
    row = town.analysis.sensor_hours.filter(sensor="n01").row(23, named=True)
    expected = f"{round(row['value'])}.0 µg/m³, raw {round(row['pm25'])}.0"
    expect(page.locator(".history .row")).to_contain_text(expected)
    assert [url for url in urls if not url.startswith("data:")] == [path.as_uri()]
    assert str(round(MARKET.lat, 5)) not in path.read_text()


def test_location_is_remembered_and_never_sent(page, town):
    urls = []
    page.context.grant_permissions(["geolocation"])
    page.context.set_geolocation({"latitude": MARKET.lat + 0.001, "longitude": MARKET.lon})
    page.goto(town.url)
    expect(page.locator(".surface img").first).to_be_attached()
    page.wait_for_function("() => [...document.images].every(image => image.complete)")
    page.on("request", lambda request: urls.append(request.url))
    page.get_by_role("button", name="My location").click()
    expect(page.locator(".saved-location")).to_contain_text("48\xa0µg/m³ at Market")
    assert [url for url in [*urls, page.url] if ".png" in url or "23." in url] == []
    page.reload()
    expect(page.locator(".saved-pin")).to_be_visible()
    page.get_by_role("button", name="Forget").click()
    expect(page.locator(".saved-pin")).to_have_count(0)
    page.context.set_geolocation({"latitude": 50, "longitude": 20})
    page.reload()
    page.get_by_role("button", name="My location").click()
    expect(page.locator(".readout")).to_contain_text("outside the mapped area")


def test_sensor_shows_raw_with_calibrated_and_explains_flags(page, town):
    page.goto(town.url)
    click_marker(page, "Market")
    panel = page.get_by_role("complementary", name="Sensor")
    expect(panel).to_contain_text("Now 48\xa0µg/m³ calibrated; raw 60")
    last_hour = town.analysis.sensor_hours.filter(sensor="n01").row(-1, named=True)
    for period, point_count in [("Week", 7 * 24), ("Year", 9 * 24), ("Day", 24), ("Hour", 30)]:
        panel.get_by_role("button", name=period).click()
        expect(panel.locator("input")).to_have_attribute("max", str(point_count - 1))
        raw = 60 if period == "Hour" else last_hour["pm25"]
        value, shown_raw = re.findall(r"\d+\.\d", panel.locator(".row").inner_text())
        expected = [raw * resident_site.CALIBRATED_SLOPE, raw]
        assert [float(value), float(shown_raw)] == pytest.approx(expected, abs=0.06)
    page.goto(f"{town.url}?site=puli#watch?sensor=n02")
    expect(panel).to_contain_text("zero (24 hours) It read exactly zero")
    assert panel.locator(".history .flagged").get_attribute("d").count("M") == 24
    page.get_by_label("Find a sensor").select_option(resident_site.LONG_ID)
    expect(panel.locator("h2")).to_have_text(resident_site.LONG_ID)
    expect(panel.locator(".history .calibrated")).to_be_attached()


def test_address_restores_site_hour_sensor_and_period(page, town):
    page.goto(f"{town.url}?site=Puli")
    expect(page.locator(".caption")).to_contain_text("Sensors now")
    page.keyboard.press("Shift+ArrowLeft")
    route = f"{town.url}?site=puli#watch/{TOWN.end - DAY}"
    expect(page).to_have_url(route)
    page.get_by_label("Length of the timeline").select_option("All")
    page.get_by_label("Find a sensor").select_option("Market")
    page.get_by_role("button", name="Week").click()
    expect(page).to_have_url(f"{route}?timeline=all&sensor=n01&period=week")
    heading = page.locator(".headline h2").inner_text()
    page.get_by_role("link", name="Nodes").click()
    expect(page.locator("#view table")).to_be_visible()
    for restore in (page.go_back, page.reload):
        restore()
        expect(page.locator(".headline h2")).to_have_text(heading)
        expect(page.locator(".sensor-panel h2")).to_contain_text("Market")
        expect(page.get_by_role("button", pressed=True)).to_have_text("Week")
        expect(page.get_by_label("Length of the timeline")).to_have_value("all")

    page.goto(f"{town.url}?site=nowhere")
    page.get_by_role("link", name="yuchi").click()
    expect(page.locator("h1")).to_have_text("yuchi")


def test_map_and_history_work_by_keyboard(page, town):
    page.goto(town.url)
    expect(page.locator(".marker").first).to_be_attached()
    focused_names = []
    for _ in range(30):
        page.keyboard.press("Tab")
        focused_names.append(page.evaluate("document.activeElement.ariaLabel"))
    assert {"Zoom in", "My location", "Find a sensor", "Play", "Timeline"} <= set(focused_names)

    page.get_by_role("application").focus()
    positions = [page.locator(".area").get_attribute("x")]
    for key in ["+", "ArrowRight"]:
        page.keyboard.press(key)
        expect(page.locator(".area")).not_to_have_attribute("x", positions[-1])
        positions.append(page.locator(".area").get_attribute("x"))
    page.keyboard.press("Enter")
    readout = page.locator(".readout output")
    expect(readout).to_contain_text("About")
    with page.expect_response("**/api/status*"):
        page.get_by_role("button", name="Zoom out").press("Enter")
    expect(readout).to_contain_text("About")  # It outlasts a poll and a redraw.
    page.get_by_role("button", name="Remember this place").press("Enter")
    expect(page.locator(".saved-location")).to_contain_text("Your place")

    page.get_by_label("Find a sensor").press("M")
    page.get_by_label("Value in the sensor's history").press("Home")
    expect(page.locator(".history .row")).to_contain_text("08:00")
    page.keyboard.press("Escape")
    expect(page.locator(".sensor-panel")).to_be_hidden()
    expect(page.get_by_label("Find a sensor")).to_be_focused()


def test_map_pans_by_drag_and_zooms_by_pinch(page, town):
    page.goto(town.url)
    area, surface = page.locator(".area"), page.get_by_role("application")
    surface.scroll_into_view_if_needed()
    box, left = surface.bounding_box(), float(area.get_attribute("x"))
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 50, y, steps=2)
    page.mouse.up()
    page.evaluate("new Promise(requestAnimationFrame)")
    assert float(area.get_attribute("x")) == pytest.approx(left + 50)
    expect(page.locator(".readout")).to_be_hidden()

    width, session = float(area.get_attribute("width")), page.context.new_cdp_session(page)
    for event_type, offset in [("touchStart", 40), ("touchMove", 60), ("touchMove", 80)]:
        points = [{"x": x + sign * offset, "y": y, "id": sign + 1} for sign in (-1, 1)]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    page.wait_for_function(
        "width => document.querySelector('.area').width.baseVal.value > 1.9 * width", arg=width
    )


def test_long_name_keeps_node_state_on_screen(page, town):
    page.goto(f"{town.url}#health")
    row = page.locator("tr", has_text=resident_site.LONG_ID)
    row.locator("a").scroll_into_view_if_needed()
    expect(row.locator("td").nth(1)).to_be_in_viewport(ratio=0.9)


def test_language_selector_translates_page_advice_and_alerts(page, town):
    page.goto(f"{town.url}#watch/{TOWN.end - HOUR}?sensor=n02")
    page.get_by_label("Language").select_option("繁體中文")
    expect(page.locator("html")).to_have_attribute("lang", "zh-TW")
    expect(page.locator(".open-alert")).to_contain_text("空氣不健康")
    expect(page.locator(".sensor-panel")).to_contain_text("讀數恰為零")
    expect(page.locator("footer")).to_contain_text("語言模型")
    for selector in ["#current", ".headline", ".sensor-panel", "nav"]:
        assert re.findall("[a-z]{3,}", page.locator(selector).inner_text()) == []


def test_embedded_view_fits_a_small_frame(page, town, tmp_path):
    website = tmp_path / "website.html"
    website.write_text(f'<iframe src="{town.url}?embed" width="340" height="400"></iframe>')
    page.goto(website.as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.locator(".advice")).to_have_text(read_now(town)["headline"]["advice"])
    link = frame.get_by_role("link", name="Map and forecast")
    expect(link).to_have_attribute("href", f"{town.url}?site=puli")
    expect(frame.get_by_role("link", name="Open-Meteo")).to_be_in_viewport()
    expect(frame.locator("nav, .street-map")).to_have_count(0)


def test_axe_finds_no_serious_violation(page, town):
    axe = Axe()
    for path, selector in [
        ("#watch?sensor=n02", ".history"),
        ("#health", "#view table"),
        ("?embed", ".reading"),
    ]:
        page.goto(town.url + path)
        expect(page.locator(selector)).to_be_visible()
        for color_scheme in ("light", "dark"):
            page.emulate_media(color_scheme=color_scheme)
            results = axe.run(page, options={}).response
            assert len(results["passes"]) > 10
            assert [
                (violation["id"], [node["html"] for node in violation["nodes"]])
                for violation in results["violations"]
                if violation["impact"] in ("serious", "critical")
            ] == []


@pytest.mark.parametrize("town", [("sqlite", PHONE)], indirect=True, ids=str)
def test_page_works_in_firefox(town, tmp_path):
    # Playwright drives only its own patched Firefox, so Debian's is driven through Marionette.
    # The proxy is a closed loopback port, so Firefox's own services reach no outside host.
    proxy = {"type": 1, "http": "127.0.0.1", "http_port": 9, "ssl": "127.0.0.1", "ssl_port": 9}
    firefox = Marionette(
        bin=require_program("firefox-esr"),
        port=find_free_port(),
        headless=True,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "gecko.log"),
        prefs={f"network.proxy.{name}": value for name, value in proxy.items()},
    )

    def get_text(selector):
        return firefox.find_element("css selector", selector).text

    try:
        firefox.start_session({"timeouts": {"implicit": 60_000}})
        firefox.navigate(f"{town.url}#watch?sensor=n01")
        assert "raw" in get_text(".history .row")
        assert get_text(".advice") == read_now(town)["headline"]["advice"]
        assert len(firefox.find_elements("css selector", ".marker")) == len(LOCATIONS)
        firefox.find_element("link text", "Nodes").click()
        assert "Market" in get_text("#view table")
        assert get_text("#notices") == ""
    finally:
        firefox.cleanup()
