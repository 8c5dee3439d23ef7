"""CPU time of current conditions for 10,000 nodes in 100 sites, each node reporting every minute.

Every site is recomputed every five seconds, which is how soon a reading must show.
"""

import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from bench.timing import print_table
from hazecut_core.analysis.air_quality.conditions import compute_current_conditions
from hazecut_core.analysis.air_quality.flags import index_last_hours
from hazecut_core.analysis.air_quality.samples import SampleBuffer
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.locations import Location
from hazecut_core.model.time import HOUR
from hazecut_core.storage.queries.current_conditions import CurrentConditionsReader
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_core.storage.tables import READING, SENSOR_HOUR

SITE_COUNT, NODES_PER_SITE = 100, 100
READING_INTERVAL, REFRESH_SECONDS = 60, 5
START = 1_800_000_000 + HOUR // 2
MEASURED_SECONDS = 60
NAMES = np.array([f"n{index:03}" for index in range(NODES_PER_SITE)])


def build_readings(generator, start, end):
    """The nodes report at evenly spread seconds. The first is local smoke."""
    times, nodes = np.meshgrid(np.arange(start, end), np.arange(NODES_PER_SITE), indexing="ij")
    is_due = times % READING_INTERVAL == nodes % READING_INTERVAL
    times, nodes = times[is_due], nodes[is_due]
    pm25 = np.where(nodes == 0, 300, 25) * generator.lognormal(0, 0.1, len(nodes))
    columns = {"time": times, "node": NAMES[nodes], "pm25": pm25.round(1)}
    return pl.DataFrame(columns).with_columns(to_datetime())


def build_sites(generator):
    sites = []
    for index in range(SITE_COUNT):
        site = Site(name=f"s{index}", centre=(22 + index / 50, 121))
        coordinates = site.centre + generator.uniform(-0.035, 0.035, (NODES_PER_SITE, 2))
        rows = zip(NAMES.tolist(), coordinates.tolist(), strict=True)
        sites.append((site, [Location(name, lat, lon) for name, (lat, lon) in rows]))
    return sites


def measure_cpu_share(sites, batches, store_batch, compute):
    """Return the share of one core that `compute` uses. `store_batch` is not timed."""
    cpu_seconds = 0.0
    for now, batch in batches:
        for site, _ in sites:
            store_batch(site, batch)
        started = time.process_time()
        for site, locations in sites:
            conditions = compute(site, locations, batch, now)
            msgspec.json.encode(conditions.to_document())
        cpu_seconds += time.process_time() - started
        assert len(conditions.sensors) == NODES_PER_SITE
        assert conditions.sensors[0].flag == "local"
    return cpu_seconds / MEASURED_SECONDS


def main():
    generator = np.random.default_rng(0)
    sites = build_sites(generator)
    history = build_readings(generator, START - HOUR, START)
    hour = {"time": START - 3 * HOUR // 2, "sensor": NAMES, "pm25": 25.0, "flag": ""}
    sensor_hours = pl.DataFrame(hour).with_columns(to_datetime())
    last_hours = index_last_hours(sensor_hours)
    batches = [
        (start + REFRESH_SECONDS, build_readings(generator, start, start + REFRESH_SECONDS))
        for start in range(START, START + MEASURED_SECONDS, REFRESH_SECONDS)
    ]
    buffers = {site.name: SampleBuffer(site.analysis) for site, _ in sites}

    def compute_from_memory(site, locations, batch, now):
        buffer = buffers[site.name]
        buffer.add_readings(batch)
        return compute_current_conditions(
            site, locations, buffer.samples, now, last_hours=last_hours
        )

    with (
        tempfile.TemporaryDirectory() as directory,
        SqliteStore(Path(directory) / "store.sqlite") as store,
    ):
        for site, locations in sites:
            compute_from_memory(site, locations, history, START)
            store.write(READING, site.name, history)
            store.write(SENSOR_HOUR, site.name, sensor_hours)
        readers = {site.name: CurrentConditionsReader(store, site) for site, _ in sites}
        shares = {
            "Memory": measure_cpu_share(sites, batches, lambda *_: None, compute_from_memory),
            "SQLite": measure_cpu_share(
                sites,
                batches,
                lambda site, batch: store.write(READING, site.name, batch),
                lambda site, locations, _, now: readers[site.name].read(locations, now),
            ),
        }
    print_table(
        ["Readings from", "CPU time for one site", f"All {SITE_COUNT} sites, of one core"],
        [
            [name, f"{1000 * share * REFRESH_SECONDS / SITE_COUNT:.1f} ms", f"{share:.1%}"]
            for name, share in shares.items()
        ],
    )


if __name__ == "__main__":
    main()
