"""Start the demo's broker, store, page, processor and nodes."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from hazecut.demo.devices import DEVICE_COUNT, WEATHER_STATION, SimulatedDevices
from hazecut.demo.fleet import EmulatedFleet
from hazecut.demo.history import HISTORY_DAYS, SITE, create_town, create_town_hub, import_history
from hazecut.demo.live import SECONDS_PER_HOUR, LiveSimulation, SimulatedClock
from hazecut.demo.screen import Screen
from hazecut.hub import create_processor, run_nightly_scheduler
from hazecut.progress import show_progress
from hazecut.provisioning.sensors_file import append_locations
from hazecut_broker.embedded.server import EmbeddedBroker
from hazecut_broker.ports import LOOPBACK
from hazecut_core.config.settings import Settings
from hazecut_core.model.time import HOUR, truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.factory import open_store
from hazecut_edge.settings import BrokerAddress
from hazecut_view.api.server import PageServer


def run_demo(
    directory: Path, hours: int | None, store_url: str | None, page: str, stop: threading.Event
) -> None:
    """Simulate the last `hours` or, if None, run from now until `stop` is set.

    The hub is created in `directory`, on InfluxDB if `store_url` is given. `page` is HOST:PORT.
    """
    start = truncate_to_hour(time.time()) - (hours or 0) * HOUR
    town, clock = create_town(start), SimulatedClock(start)
    names = [location.sensor for location in town.locations]
    settings = create_town_hub(directory, town, store_url)
    append_locations(settings.sites[0], [WEATHER_STATION])
    with ExitStack() as resources:
        broker = resources.enter_context(EmbeddedBroker(0))
        settings = replace(settings, hub=replace(settings.hub, broker_port=broker.port, page=page))
        store = resources.enter_context(open_store(settings))
        server = resources.enter_context(PageServer(settings, store, clock, simulated=True))
        screen = Screen(settings.sites[0].timezone)
        screen.print_line(
            f"A simulated town with {len(names)} emulated sensors. Nothing here is measured.\n"
            f"{DEVICE_COUNT} of them send other makers' formats, as does a weather station."
        )
        with show_progress(f"Importing {HISTORY_DAYS} days of history"):
            classification = import_history(settings, store, town, start).typing
        screen.print_line(
            f"History: {HISTORY_DAYS} days, {len(classification.episodes)} episodes, "
            f"{len(classification.types)} types.\nThe page is at {server.url}"
        )
        if hours is None:
            resources.enter_context(run_nightly_scheduler(settings, store, clock))
            screen.print_line(
                f"An hour passes every {SECONDS_PER_HOUR:g} seconds. Ctrl-C ends the demo."
            )
        # Stop the processor before the nodes, so that it does not record them as offline.
        with _run_processor(settings, store, clock) as check_hub, screen:
            address = BrokerAddress(LOOPBACK, broker.port)
            node_names, device_names = names[:-DEVICE_COUNT], names[-DEVICE_COUNT:]
            fleet = resources.enter_context(
                EmulatedFleet(node_names, SITE, address, start, check_hub)
            )
            devices = resources.enter_context(SimulatedDevices(device_names, SITE, address))
            simulation = LiveSimulation(town, fleet, devices, store, clock)
            simulation.run(hours, screen, stop)
        screen.print_line(simulation.format_summary())


@contextmanager
def _run_processor(
    settings: Settings, store: Store, clock: SimulatedClock
) -> Iterator[Callable[[], None]]:
    """Run the stream processor in a thread. Yield a function that re-raises its error, if any."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(create_processor(settings, store, clock=clock).run, stop)
        try:
            yield lambda: future.result() if future.done() else None
        finally:
            stop.set()
        future.result()
