"""Run times of `node add`, `node revoke`, `backup` and `restore`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.timing import measure_seconds, print_table
from hazecut.provisioning.sensors_file import write_locations
from hazecut_broker.mosquitto.process import MosquittoProcess
from hazecut_core.config.loading import load_settings
from hazecut_core.model.time import DAY, truncate_to_hour
from hazecut_core.simulation import Town
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import READING
from tests.support.servers import Influx, find_free_port

NODES, DAYS = 32, 30


def time_command(directory: Path, *arguments: object) -> str:
    command = [sys.executable, "-m", "hazecut", *map(str, arguments)]
    seconds = measure_seconds(
        lambda: subprocess.run(command, cwd=directory, capture_output=True, check=True)
    )
    return f"{seconds:.1f} s"


def init_hub(directory: Path, *options: object) -> Path:
    directory.mkdir()
    ports = ["--tls-port", find_free_port(), "--broker-port", find_free_port()]
    site = ["--site", "puli", "--centre", "23.97,120.97"]
    time_command(directory, "init", ".", "--address", "127.0.0.1", *site, *ports, *options)
    return directory


def main() -> None:
    town = Town(1, DAYS * 24, NODES, start=truncate_to_hour(time.time()) - DAYS * DAY)
    readings = town.generate_readings(60).rename({"sensor": "node"})
    with tempfile.TemporaryDirectory() as name, Influx(Path(name, "influxd")) as influx:
        root = Path(name)
        hub, backup_path = init_hub(root / "hub"), root / "hub.zip"
        settings = load_settings(hub / "hazecut.toml")
        write_locations(root / "nodes.csv", town.locations)
        with MosquittoProcess(settings):
            rows = [
                (
                    f"`node add --from`, {NODES} nodes",
                    time_command(hub, "node", "add", "--from", "../nodes.csv"),
                ),
                ("`node add`, one node", time_command(hub, "node", "add", "spare")),
                (
                    "`node revoke`, until it is in force",
                    time_command(hub, "node", "revoke", "spare"),
                ),
            ]
        with open_store(settings) as store:
            store.write(READING, "puli", readings)
        influx_hub = init_hub(root / "moved", "--store", influx.make_database_url())
        rows += [
            (
                f"`backup` of {len(readings):,} readings, SQLite",
                time_command(hub, "backup", backup_path),
            ),
            (
                "`restore` into SQLite",
                time_command(init_hub(root / "again"), "restore", backup_path),
            ),
            ("`restore` into InfluxDB", time_command(influx_hub, "restore", backup_path)),
            ("`backup`, InfluxDB", time_command(influx_hub, "backup", backup_path)),
        ]
    print_table(["Command", "Measured"], rows)


if __name__ == "__main__":
    main()
