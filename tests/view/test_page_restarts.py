"""An open tab, while its hub hangs, stops, or restarts with other settings."""

from urllib.parse import urlsplit

from msgspec.structs import replace
from playwright.sync_api import expect

from hazecut_core.model.time import HOUR
from hazecut_view.api.server import PageServer
from hazecut_view.documents.stored import read_status
from tests.view import sample_site


def test_tab_keeps_its_site_and_follows_timezone_across_restart(page, hub):
    sample_site.write_readings(hub.store, sample_site.SITE, {"n03": 41}, hub.now)
    with PageServer(hub.settings, hub.store, lambda: hub.now) as server:
        page.goto(f"{server.url}#health")
        expect(page.locator("#view")).to_contain_text("just now")
    expect(page.locator("#notices")).to_contain_text("The hub does not answer")
    expect(page.locator("#view")).to_have_text("The state of the nodes is not known at present.")

    site, other_site = hub.settings.sites
    settings = replace(
        hub.settings,
        hub=replace(hub.settings.hub, page=urlsplit(server.url).netloc),
        sites=(other_site, replace(site, timezone="Asia/Tokyo")),
    )
    with PageServer(settings, hub.store, lambda: hub.now):
        expect(page.locator("footer")).to_contain_text("Asia/Tokyo")
        page.get_by_role("link", name="Watch").click()
        expect(page.locator("#current h2")).to_contain_text("09:10")
        expect(page.locator("#current .reading b")).to_have_text("41")
        page.reload()
        expect(page.locator("h1")).to_have_text(sample_site.SITE)
        page.goto("about:blank")
    page.problems[:] = [line for line in page.problems if "net::ERR_" not in line]


def test_conditions_are_withdrawn_while_hub_hangs(page, hub):
    page.clock.install()
    page.goto(hub.url)
    expect(page.locator(".marker").first).to_be_attached()
    expect(page.locator(".now")).to_be_visible()
    with page.expect_request("**/now"):
        page.route("**/now", lambda route: None)
    page.clock.fast_forward(8000)
    expect(page.locator("#notices")).to_have_text("The hub does not answer.", timeout=5000)
    expect(page.locator(".now")).to_have_count(0)
    expect(page.locator(".caption")).to_have_text("No data")
    page.unroute_all(behavior="ignoreErrors")


def test_status_ignores_frames_that_end_in_the_future(hub):
    now = sample_site.END - 5.5 * HOUR
    assert read_status(hub.store, hub.site, now).end == sample_site.END - 6 * HOUR
