"""Write an account's bundle: an archive for a node, a TOML file for a device or subscriber."""

import hashlib
import io
import tarfile
import tempfile
import time
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from hazecut.provisioning.device_instructions import build_device_access, format_instructions
from hazecut.provisioning.node_program import write_node_program
from hazecut.provisioning.toml import format_toml_lines
from hazecut_broker.accounts import Account, AccountKind
from hazecut_broker.certificates import build_ca_certificate
from hazecut_broker.mosquitto.config import require_hub_address
from hazecut_core.atomic_files import write_atomically, write_private_file
from hazecut_core.config.settings import Settings, Site
from hazecut_core.errors import HazecutError
from hazecut_edge.findings import NodeError
from hazecut_edge.settings import load_settings as load_node_settings


@dataclass(frozen=True)
class HardwareSettings:
    """A node's sensor settings. The field names are the keys of `node.toml`."""

    port: str = "/dev/serial0"
    model: str = "PMS7003"
    interval: int = 60
    warm_up: int = 30
    sleep: bool = False


class BundleWriter:
    """Write bundles to `output_directory`, by default `bundles/<site>` beside the settings.

    The constructor validates `hardware` with the node's own settings loader. Only a device can
    be enrolled with no hub address. `make` selects the instructions for a device.
    """

    def __init__(
        self,
        settings: Settings,
        site: Site,
        output_directory: Path | None,
        hardware: HardwareSettings,
        kind: AccountKind = "node",
        make: str | None = None,
    ) -> None:
        self._settings, self._make = settings, make
        self._output_directory = output_directory or settings.path.parent / "bundles" / site.name
        self.instructions: list[str] = []  # For the last device written.
        if kind == "device" and settings.hub.address is None:
            self.address = ""
            return
        self.address = address = require_hub_address(settings)
        host = f"[{address}]" if ":" in address else address
        self._broker_url = f"mqtts://{host}:{settings.hub.tls_port}"
        self._hardware = asdict(hardware)
        try:
            placeholders = {"broker": self._broker_url, "site": "-", "node": "-", "data": "-"}
            load_node_settings(None, self._hardware | placeholders)
        except NodeError as error:
            raise HazecutError(str(error)) from None

    def write_bundle(self, account: Account, password: str) -> Path:
        """Write the bundle of `account`, which contains `password`, and return its path."""
        if account.kind == "device":
            return self._write_device_file(account, password)
        login = {"broker": self._broker_url, "username": account.username, "password": password}
        if account.kind == "node":
            return self._write_archive(account, login)
        return self._write_toml(account, {**login, "subscribe": account.read_topics})

    def _write_device_file(self, account: Account, password: str) -> Path:
        access = build_device_access(self._settings, account, password)
        self.instructions = format_instructions(access, self._make)
        values: dict[str, object] = {
            "broker": access.broker_url,
            "username": account.username,
            "password": password,
            "publish": (*account.topics, *account.write_topics)[0],
        }
        if access.push_urls:
            values["push"] = access.push_urls[0]
        comments = "".join(f"\n# {line}" for line in self.instructions)
        return self._write_toml(account, values, f"{comments}\n")

    def _write_toml(self, account: Account, values: dict[str, object], comments: str = "") -> Path:
        path = self._output_directory / f"{account.name}.toml"
        write_private_file(self._output_directory / "ca.pem", self._ca_certificate)
        write_private_file(path, (format_toml_lines(values | {"ca": "ca.pem"}) + comments).encode())
        return path

    def _write_archive(self, account: Account, login: dict[str, str]) -> Path:
        # One spool per account: a renamed node must not upload the previous name's readings.
        spool_name = f"spool-{hashlib.sha256(account.username.encode()).hexdigest()[:8]}"
        identity = {"site": account.site, "node": account.name, "data": spool_name, "ca": "ca.pem"}
        node_settings = format_toml_lines(identity | login | self._hardware).encode()
        path = self._output_directory / f"{account.name}.tar.gz"
        with (
            write_atomically(path, 0o600) as temporary_path,
            tarfile.open(
                temporary_path, "w:gz", compresslevel=0
            ) as archive,  # The program is zipped.
        ):
            for name, content in (self._common_files | {"node.toml": node_settings}).items():
                member = tarfile.TarInfo(f"hazecut-node/{name}")
                member.size, member.mtime = len(content), int(time.time())
                member.mode = 0o700 if content.startswith(b"#!") else 0o600
                archive.addfile(member, io.BytesIO(content))
        return path

    @cached_property
    def _ca_certificate(self) -> bytes:
        return build_ca_certificate(self._settings.hub.data)

    @cached_property
    def _common_files(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as directory:
            program = Path(directory, "hazecut-node.pyz")
            write_node_program(program)
            package_files = [
                files(__package__) / name for name in ("install.sh", "hazecut-node.service")
            ]
            contents = {file.name: file.read_bytes() for file in [program, *package_files]}
        return contents | {"ca.pem": self._ca_certificate}
