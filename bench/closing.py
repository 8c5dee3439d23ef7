"""10,000 nodes in 100 sites: the time from an hour's closing to its boundary on MQTT.

Every site's PM2.5 has just risen, so all 100 have a boundary at once. The hour holds a reading a
minute from each node, and the nodes keep publishing while it closes. The hub's clock is offset
so that the hour ends soon, and runs at the normal rate.
"""

import logging
import multiprocessing
import os
import threading
import time
from contextlib import suppress

import numpy as np
import polars as pl
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from bench import load
from bench.ingest import start_servers
from bench.timing import print_table, read_memory_kib
from hazecut.cli.service import init_service
from hazecut.hub import create_processor
from hazecut_core.config.loading import load_settings
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import Town
from hazecut_core.storage.factory import open_store
from hazecut_stream.rebuild import update_derived_data
from hazecut_stream.state import HubState
from hazecut_stream.windowing.revision import add_readings
from tests.support.hub import write_settings
from tests.support.servers import wait_until

SITES, NODES, HOURS = 100, 100, 30
END = 1_800_000_000
LEAD_SECONDS = 15


def generate_history(locations, seed):
    """Constant hourly PM2.5, then a last hour of minute readings at three times that level."""
    times = np.r_[np.arange(END - HOURS * HOUR, END - HOUR, HOUR), np.arange(END - HOUR, END, 60)]
    level = np.where(times < END - HOUR, 10.0, 30.0)[:, None]
    pm25 = level * np.random.default_rng(seed).lognormal(0, 0.05, (len(times), len(locations)))
    sensors = [location.sensor for location in locations] * len(times)
    rows = {"time": times.repeat(len(locations)), "sensor": sensors, "pm25": pm25.ravel().round(1)}
    return pl.DataFrame(rows).with_columns(to_datetime())


def run_processor(path, clock_offset, stop, usage):
    init_service()
    logging.disable(logging.INFO)
    settings = load_settings(path)
    with open_store(settings) as store:
        create_processor(settings, store, clock=lambda: time.time() + clock_offset).run(stop)
    usage.put((read_memory_kib("self", "VmHWM") / 1024, time.process_time()))


def publish_until_stopped(publisher, nodes, clock_offset, stop):
    (_, reading), started = load.generate_readings(1, 1, END)[0], time.monotonic()
    for number in range(10**9):
        if stop.wait(max(0, started + number * 60 / len(nodes) - time.monotonic())):
            return
        site, node = nodes[number % len(nodes)]
        payload = reading | {"time": int(time.time() + clock_offset), "seq": number, "pm25": 30}
        publisher.send_packets(load.encode_packets([(f"hazecut/{site}/{node}/readings", payload)]))


def main():
    locations = Town(hours=1, sensors=NODES).locations
    names = [f"site{number}" for number in range(SITES)]
    with start_servers() as (directory, broker, influx):
        settings = write_settings(
            directory, locations, names, broker=broker.url, store=influx.make_database_url()
        )
        with open_store(settings) as store:
            for seed, site in enumerate(settings.sites):
                add_readings(
                    store, HubState(settings.hub.data), site.name, generate_history(locations, seed)
                )
                update_derived_data(settings, store, site, lambda: END)

        arrivals = []
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda *_: arrivals.append(time.time())
        client.connect("127.0.0.1", broker.port)
        client.subscribe("hazecut/+/boundaries", 1)
        client.loop_start()

        os.environ["POLARS_MAX_THREADS"] = "1"  # The child imports Polars before it can set this.
        spawn = multiprocessing.get_context("spawn")
        stop, usage, started = spawn.Event(), spawn.Queue(), time.time()
        clock_offset = END - LEAD_SECONDS - started
        spawn.Process(target=run_processor, args=(settings.path, clock_offset, stop, usage)).start()
        nodes = [(site, location.sensor) for location in locations for site in names]
        arguments = (load.Publisher(broker.port), nodes, clock_offset, stop)
        threading.Thread(target=publish_until_stopped, args=arguments).start()
        closing_time = END + settings.hub.grace_seconds - clock_offset
        time.sleep(closing_time + 15 - time.time())
        with suppress(TimeoutError):  # The hub must stop first. The count is checked below.
            wait_until(lambda: len(arrivals) >= SITES, 120)
        run_seconds = time.time() - started
        stop.set()
        megabytes, cpu_seconds = usage.get()

    delays = np.array(arrivals) - closing_time
    assert len(delays) == SITES and delays.min() > 0, delays
    figures = [f"{delay:.2f} s" for delay in np.percentile(delays, [50, 99, 100])]
    cpu_share = cpu_seconds / run_seconds
    print_table(
        ["Nodes", "Sites", "Median", "p99", "Last", "Peak memory", "Share of a core"],
        [[f"{SITES * NODES:,}", SITES, *figures, f"{megabytes:.0f} MB", f"{cpu_share:.0%}"]],
    )


if __name__ == "__main__":
    main()
