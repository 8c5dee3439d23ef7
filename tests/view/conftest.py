"""Fixtures: a populated hub, its page server, and Chromium."""

import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from hazecut_core.storage.factory import open_store
from hazecut_view.api.server import PageServer
from tests.support.programs import require_program
from tests.view import sample_site

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def stored_site(tmp_path_factory):
    """A hub directory with a populated store. Tests must not modify it."""
    settings = sample_site.write_settings(tmp_path_factory.mktemp("hub"))
    with open_store(settings) as store:
        analysis = sample_site.fill_store(store, settings)
    return SimpleNamespace(settings=settings, site=settings.sites[0], analysis=analysis)


@pytest.fixture
def hub(stored_site, tmp_path):
    """A writable copy of `stored_site` with a page server, whose clock returns `hub.now`."""
    shutil.copytree(stored_site.settings.path.parent, tmp_path, dirs_exist_ok=True)
    settings = sample_site.write_settings(tmp_path)
    hub = SimpleNamespace(settings=settings, site=settings.sites[0], now=sample_site.NOW)
    with (
        open_store(settings) as hub.store,
        PageServer(settings, hub.store, lambda: hub.now) as server,
    ):
        hub.url = server.url
        yield hub


# Module scope: Playwright's running event loop would conflict with other modules' tests.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require_program("chromium"), args=CHROMIUM_FLAGS
        )
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A tab in another time zone than the site's. Any entry in `page.problems` fails the test."""
    page = browser.new_page(timezone_id="America/Denver", viewport={"width": 1280, "height": 800})
    page.set_default_timeout(60_000)
    page.problems = problems = []
    local_prefixes = ("file:", "data:", "http://127.0.0.1:")
    page.on(
        "console",
        lambda message: message.type in ("error", "warning") and problems.append(message.text),
    )
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on(
        "request",
        lambda request: request.url.startswith(local_prefixes) or problems.append(request.url),
    )
    yield page
    remaining = list(problems)
    page.close()
    assert remaining == []
