"""Messages a second from Mosquitto into InfluxDB, for each family of devices.

The rate is per second of the stream processor's CPU time, read from /proc, so that other work on
the machine affects it little.
"""

import argparse
import json
import os
import time
from functools import partial
from pathlib import Path

from bench import load
from bench.ingest import NODES, build_hazecut_command, query_rows, start_servers
from bench.timing import format_ratio, format_spread, measure_interleaved, print_table
from tests.support.device_payloads import build_samples
from tests.support.servers import Process, wait_until

NATIVE = "hazecut"


def read_cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def generate_messages(family, count):
    """Yield (topic, payload). Stated times are a second apart, so that no past hour is replayed."""
    first_time = int(time.time()) - count // NODES
    if family == NATIVE:
        for index, (node, reading) in enumerate(load.generate_readings(count, NODES, 0)):
            reading["time"] = first_time + index // NODES
            yield f"hazecut/town/{node}/readings", json.dumps(reading).encode()
        return
    for step in range(count // NODES):
        sample = build_samples(first_time + step)[family]
        for node in range(NODES):
            yield f"hazecut/town/n{node:03}/{sample.topic or 'readings'}", sample.payload


def measure_rate(family, count, build_command=build_hazecut_command):
    packets = load.encode_packets(generate_messages(family, count))
    with start_servers() as (directory, broker, influx):

        def count_stored():
            rows = query_rows(influx, "SELECT count(pm25), count(humidity) FROM reading")
            return max(value or 0 for value in rows[0][1:]) if rows else 0

        command, ready_text = build_command(directory, broker, influx)
        with Process(command, directory / "log") as process:
            wait_until(lambda: ready_text in process.log.read_text())
            time.sleep(1)
            started = read_cpu_seconds(process.process.pid)
            load.Publisher(broker.port).send_packets(packets)
            wait_until(lambda: count_stored() == count, 600, poll_interval=0.3)
            return count / (read_cpu_seconds(process.process.pid) - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--count", type=int, default=50_000)
    options = parser.parse_args()
    families = [NATIVE, *build_samples(0)]
    measures = {family: partial(measure_rate, family, options.count) for family in families}
    rates = measure_interleaved(measures, options.rounds)
    print_table(
        ["Format", "Messages per CPU second", "Ratio to hazecut's"],
        [
            [family, format_spread(values, ",.0f"), format_ratio(values, rates[NATIVE])]
            for family, values in rates.items()
        ],
    )


if __name__ == "__main__":
    main()
