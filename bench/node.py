"""A node's memory and CPU, and the time that a month's backlog takes to be stored.

Each node is the bundle that `hazecut node add` writes, run on a Python with no packages. It reads
an emulated sensor at the real one's fastest rate and talks TLS to `hazecut up`, with Mosquitto and
InfluxDB. One node has the bundle's bytecode; the other must compile, as a node does whose Python
is not the hub's version.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path

from bench.timing import print_table, read_memory_kib
from hazecut_core.model.time import DAY
from hazecut_core.storage.influx import InfluxStore
from hazecut_core.storage.tables import READING
from hazecut_edge.emulator import Emulator
from hazecut_edge.sensor.plantower import COUNTS, MASSES
from hazecut_edge.settings import load_settings
from hazecut_edge.spool.queue import Spool
from tests.support.servers import Influx, Process, find_free_port, is_listening, wait_until

HAZECUT = [sys.executable, "-m", "hazecut"]
SITE = "bench"
BACKLOG = 30 * DAY // 60
STEADY_SECONDS = 60


def start_hub(directory: Path, store: str) -> Process:
    port = find_free_port()
    subprocess.run(
        [
            *(*HAZECUT, "init", directory, f"--site={SITE}", "--centre=23.97,120.97"),
            *("--address=127.0.0.1", f"--tls-port={port}", f"--broker-port={find_free_port()}"),
            *(f"--store={store}", "--page=127.0.0.1:0"),
        ],
        check=True,
        capture_output=True,
    )
    hub = Process(
        [*HAZECUT, "up", f"--config={directory}/hazecut.toml"], directory / "hub.log"
    ).start()
    wait_until(lambda: is_listening(port) and "page is at" in hub.log.read_text())
    return hub


def unpack_bundle(directory: Path, name: str, port: str, has_bytecode: bool) -> Path:
    add_arguments = [
        "node",
        "add",
        name,
        "--lat=23.97",
        "--lon=120.97",
        f"--port={port}",
        "--warm-up=0",
    ]
    subprocess.run(
        [*HAZECUT, *add_arguments, "--out=."], cwd=directory, check=True, capture_output=True
    )
    with tarfile.open(directory / f"{name}.tar.gz") as archive:
        archive.extractall(directory / name, filter="data")
    program = directory / name / "hazecut-node" / "hazecut-node.pyz"
    if not has_bytecode:
        with zipfile.ZipFile(program) as original:
            sources = {
                entry: original.read(entry)
                for entry in original.namelist()
                if entry.endswith(".py")
            }
        with zipfile.ZipFile(program, "w") as stripped:
            for entry, content in sources.items():
                stripped.writestr(entry, content)
    return program


def measure_backlog_upload(program: Path, node: Process) -> float:
    """Return the seconds from starting the agent until the hub has confirmed its backlog."""
    data_directory = load_settings(program.with_name("node.toml"), {}).data
    end = int(time.time()) // 60 * 60 - 60
    values = dict.fromkeys(MASSES + COUNTS, 123.45)
    Spool(data_directory).add_timed_readings(
        (timestamp, values) for timestamp in range(end - 60 * BACKLOG, end, 60)
    )
    started = time.perf_counter()
    node.start()
    wait_until(
        lambda: min(Spool(data_directory).unconfirmed, default=BACKLOG) >= BACKLOG, timeout=300
    )
    return time.perf_counter() - started


def read_cpu_seconds(node: Process) -> float:
    fields = Path(f"/proc/{node.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def format_memory(node: Process, key: str) -> str:
    return f"{read_memory_kib(node.process.pid, key) * 1024 / 1e6:.1f} MB"


def main() -> None:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Influx(directory / "influx")).make_database_url()
        stack.callback(start_hub(directory / "hub", url).stop)
        store = stack.enter_context(InfluxStore(url))
        nodes, backlogs = {}, {}
        for name in ("bytecode", "source"):
            sensor = stack.enter_context(Emulator({"pm25": 35}, period=0.2))
            program = unpack_bundle(directory / "hub", name, sensor.port, name == "bytecode")
            command = [sys.executable, "-IS", program, "--config", program.with_name("node.toml")]
            nodes[name] = Process(command, directory / f"{name}.log")
            stack.callback(nodes[name].stop)
            backlogs[name] = measure_backlog_upload(program, nodes[name])
            if len(store.read(READING, SITE, fields=["pm25"], tags={"node": name})) < BACKLOG:
                sys.exit("the store lacks readings that were confirmed")
        before = {name: read_cpu_seconds(node) for name, node in nodes.items()}
        time.sleep(STEADY_SECONDS)
        print_table(
            ["Node runs from", "Memory", "Peak memory", "Of one core", f"{BACKLOG:,} stored in"],
            [
                [
                    *(name, format_memory(node, "VmRSS"), format_memory(node, "VmHWM")),
                    f"{(read_cpu_seconds(node) - before[name]) / STEADY_SECONDS:.2%}",
                    f"{backlogs[name]:.1f} s",
                ]
                for name, node in nodes.items()
            ],
        )


if __name__ == "__main__":
    main()
