"""Wire the hub: broker, stream processor, nightly scheduler and page."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from hazecut.maintenance import maintain_store
from hazecut.sources import create_extra_sources
from hazecut_batch.scheduler import run_scheduler
from hazecut_broker.accounts import read_accounts
from hazecut_broker.factory import create_managed_broker
from hazecut_broker.login import build_hub_login
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import UnavailableError
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.factory import open_store
from hazecut_stream.digest import compute_digest
from hazecut_stream.health.single_writer import lock_sites
from hazecut_stream.processor import Processor
from hazecut_stream.session import create_session
from hazecut_stream.state import HubState
from hazecut_view.api.server import PageServer

log = logging.getLogger(__name__)


def run_stream(settings: Settings, sites: Sequence[Site] | None, stop: threading.Event) -> None:
    """Run only the stream processor, for `sites` or with None for all, until `stop`."""

    def run_components(store: Store, on_started: Callable[[], None]) -> None:
        create_processor(settings, store, sites).run(stop, on_started)

    _retry_until_available(settings, run_components, stop)


def run_hub(settings: Settings, stop: threading.Event) -> None:
    """Run the broker, the stream processor, the nightly batch and the page, until `stop`."""
    get_accounts = partial(read_accounts, settings.hub.data)

    def run_components(store: Store, on_started: Callable[[], None]) -> None:
        with (
            PageServer(settings, store, time.time, get_accounts=get_accounts) as page,
            run_nightly_scheduler(settings, store, time.time),
        ):
            log.info("the page is at %s", page.url)
            create_processor(settings, store).run(stop, on_started)

    # Fail with `SiteLockedError`, not with a port in use, if a hub is already running.
    with lock_sites(settings.hub.data, [site.name for site in settings.sites]):
        pass
    login = build_hub_login(settings)
    with create_managed_broker(settings, partial(create_session, settings, login, get_accounts)):
        _retry_until_available(settings, run_components, stop)


def create_processor(
    settings: Settings, store: Store, sites: Sequence[Site] | None = None, clock: Clock = time.time
) -> Processor:
    """Create the processor of `sites` (default: all), with the hub's login and accounts."""
    get_accounts = partial(read_accounts, settings.hub.data)
    sources = create_extra_sources(settings, store, sites or settings.sites, clock)
    return Processor(
        settings, store, build_hub_login(settings), sites, clock, get_accounts, sources
    )


@contextmanager
def run_nightly_scheduler(settings: Settings, store: Store, clock: Clock) -> Iterator[None]:
    """Run the nightly scheduler in a thread for the duration of the `with` block."""
    stop = threading.Event()
    with closing(HubState(settings.hub.data)) as state:
        on_finished = partial(maintain_store, settings, store, stop=stop)
        arguments = (settings, store, clock, stop, state.is_up_to_date, on_finished)
        thread = threading.Thread(target=run_scheduler, args=arguments)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def _retry_until_available(
    settings: Settings,
    run_components: Callable[[Store, Callable[[], None]], None],
    stop: threading.Event,
) -> None:
    """Retry on an outage of servers that were reached before. A new address may be a typo."""
    servers_hash = compute_digest(settings.hub.broker, settings.hub.store)
    logged_error = ""
    with closing(HubState(settings.hub.data)) as state:
        while not stop.is_set():
            try:
                with open_store(settings) as store:
                    run_components(store, partial(state.record_servers, servers_hash))
            except UnavailableError as error:
                if not state.has_reached_servers(servers_hash):
                    raise
                if str(error) != logged_error:
                    log.warning("%s; trying again", logged_error := str(error))
                stop.wait(0.5)
