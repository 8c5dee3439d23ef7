"""Runs Mosquitto as an unprivileged child process that restarts on exit and ends with the hub."""

import logging
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

from hazecut_broker.accounts import lock_accounts
from hazecut_broker.login import is_login_accepted
from hazecut_broker.mosquitto.config import (
    find_unprivileged_user,
    get_mosquitto_directory,
    reload_mosquitto_config,
    require_hub_address,
    write_mosquitto_files,
)
from hazecut_broker.ports import LOOPBACK, is_loopback, open_listener
from hazecut_core.config.login import BrokerLogin
from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError, UnavailableError

log = logging.getLogger(__name__)

# Standard input is a pipe from the hub, so EOF signals any exit of the hub, even SIGKILL.
_LAUNCH_SCRIPT = 'exec 3<&0; (read -r _ <&3; kill $$ 2>/dev/null) & exec sh run.sh "$0"'


def find_mosquitto() -> str:
    # Debian puts it in /usr/sbin, which is not on an ordinary user's path.
    search_path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    if (program := shutil.which("mosquitto", path=search_path)) is None:
        raise HazecutError(
            "a hub with an address needs Mosquitto 2, which is not installed "
            "(on Debian: sudo apt install mosquitto)"
        )
    return program


class MosquittoProcess:
    """A context manager that runs Mosquitto."""

    def __init__(
        self, settings: Settings, create_session: Callable[[], None] | None = None
    ) -> None:
        """Without saved state, Mosquitto accepts no device until `create_session` has returned.

        Until the stream processor has a session, it would acknowledge readings and drop them.
        """
        self._settings, self._create_session = settings, create_session
        self._program = find_mosquitto()
        self._stop_event = threading.Event()
        self._supervisor = threading.Thread(target=self._restart_on_exit, daemon=True)

    @property
    def pid(self) -> int:
        return self._process.pid

    def __enter__(self) -> Self:
        settings = self._settings
        hub, address = settings.hub, require_hub_address(settings)
        has_saved_state = (get_mosquitto_directory(settings) / "mosquitto.db").exists()
        create_session = None if has_saved_state else self._create_session
        with lock_accounts(hub.data), ExitStack() as on_failure:
            probe_login = write_mosquitto_files(settings, include_accounts=create_session is None)
            with open_listener(probe_login.host, probe_login.port, "broker_port"):
                host = LOOPBACK if is_loopback(address) else ""
                with open_listener(host, hub.tls_port, "tls_port"):
                    if hub.insecure_mqtt_port:
                        open_listener(host, hub.insecure_mqtt_port, "insecure_mqtt_port").close()
            self._process = self._start_process()
            on_failure.callback(self._stop_process)
            self._wait_until_ready(probe_login)
            if create_session is not None:
                create_session()
                reload_mosquitto_config(settings)
            on_failure.pop_all()
        self._supervisor.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_event.set()
        self._supervisor.join()
        self._stop_process()

    def _wait_until_ready(self, probe_login: BrokerLogin) -> None:
        while self._process.poll() is None:
            with suppress(UnavailableError):
                if is_login_accepted(probe_login):
                    return
            time.sleep(0.05)
        raise HazecutError(
            f"Mosquitto did not start (exit status {self._process.returncode}); see its log above"
        )

    def _stop_process(self) -> None:
        self._process.terminate()
        self._process.communicate()

    def _start_process(self) -> subprocess.Popen[bytes]:
        user = find_unprivileged_user()
        return subprocess.Popen(
            ["sh", "-c", _LAUNCH_SCRIPT, self._program],
            cwd=get_mosquitto_directory(self._settings),
            env={"PATH": os.defpath},  # The hub's environment may hold secrets.
            stdin=subprocess.PIPE,
            user=user.pw_uid if user else None,
            group=user.pw_gid if user else None,
            extra_groups=[] if user else None,
            start_new_session=True,  # Ctrl-C stops the hub, which stops its broker last.
        )

    def _restart_on_exit(self) -> None:
        while not self._stop_event.wait(1):
            if (status := self._process.poll()) is not None:
                log.error("Mosquitto exited with status %d; restarting it", status)
                self._process.communicate()
                self._process = self._start_process()
