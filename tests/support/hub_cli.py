"""Run `hazecut` commands against a hub's directory."""

import io
import sys
import tarfile
import tomllib
from contextlib import contextmanager
from urllib.parse import urlsplit

import polars as pl
from typer.testing import CliRunner

from hazecut.cli.main import app
from hazecut_core.config.loading import load_settings
from hazecut_core.config.sensors_file import load_site_locations
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import READING
from tests.support.clients import build_tls_login
from tests.support.servers import Process, find_free_port, wait_until


def run_command(*arguments):
    """Run a command in-process, for speed, and return its output. `HazecutError` propagates."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


class HubCli:
    """A hub in `directory`. Calling the instance runs a command with the hub's `--config`."""

    def __init__(self, directory, site="puli"):
        self.directory, self.site = directory, site
        self.config = directory / "hazecut.toml"

    def init_hub(self, *options):
        ports = ["--tls-port", find_free_port(), "--broker-port", find_free_port()]
        site_options = [
            "--site",
            self.site,
            "--centre",
            "23.97,120.97",
            "--timezone",
            "Asia/Taipei",
        ]
        page = ["--page", f"127.0.0.1:{find_free_port()}"]
        run_command(
            "init", self.directory, "--address", "127.0.0.1", *site_options, *ports, *page, *options
        )
        return self

    def __call__(self, *arguments):
        return run_command(*arguments, "--config", self.config)

    def add_node(self, name, *options):
        return self("node", "add", "--lat", 23.97, "--lon", 120.96, *options, name)

    @property
    def settings(self):
        return load_settings(self.config)

    @property
    def locations(self):
        return load_site_locations(self.settings.get_site(self.site))

    def list_nodes(self):
        table = pl.read_csv(io.StringIO(self("node", "list", "--csv")), infer_schema=False)
        return {row["name"]: row for row in table.to_dicts()}

    def read_rows(self, table=READING):
        with open_store(self.settings) as store:
            return store.read(table, self.site)

    def unpack_bundle(self, name, directory):
        with tarfile.open(self.directory / "bundles" / self.site / f"{name}.tar.gz") as archive:
            archive.extractall(directory, filter="data")
        return directory / "hazecut-node"

    def read_device_login(self, name):
        directory = self.directory / "bundles" / self.site
        credentials = tomllib.loads((directory / f"{name}.toml").read_text("utf-8"))
        port, ca_certificate = (
            urlsplit(credentials["broker"]).port,
            (directory / credentials["ca"]).read_bytes(),
        )
        return build_tls_login(
            port, ca_certificate, credentials["username"], credentials["password"]
        )

    def create_process(self, *arguments):
        arguments = [sys.executable, "-m", "hazecut", *arguments, "--config", self.config]
        return Process(arguments, self.directory / f"{arguments[3]}.log")

    @contextmanager
    def run_hub(self):
        hub = self.create_process("up")
        hub.log.write_text("")
        with hub:
            wait_until(lambda: "receiving from" in hub.log.read_text() or not hub.running)
            assert hub.running, hub.log.read_text()
            try:
                yield hub
            finally:
                hub.stop()


def create_isolated_node_process(program, settings, *options):
    """Return a process that runs the zipapp `program` without access to site-packages."""
    arguments = [sys.executable, "-I", "-S", program, "--config", settings, *options]
    return Process(arguments, settings.with_suffix(".log"))
