"""Real Mosquitto and InfluxDB servers, each on free loopback ports with its own directory."""

import getpass
import os
import random
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request
import uuid
from pathlib import Path


def find_program(name):
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


def find_free_port():
    # Below the ephemeral range, so that no outgoing connection takes it while a server restarts.
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def wait_until(condition, timeout=90, poll_interval=0.05):
    """Poll `condition()` and return its first true value; raise after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {timeout} s: {condition}")
        time.sleep(poll_interval)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A program that can be stopped, killed and started again. Its output goes to `log`."""

    def __init__(self, command, log):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self.process = None

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def stop(self):
        if self.running:
            self.process.terminate()
            try:
                self.process.wait(60)
            finally:
                self.kill()

    def kill(self):
        if self.running:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()


class Server(Process):
    port: int

    def start(self):
        super().start()
        wait_until(lambda: not self.running or is_listening(self.port))
        assert self.running, self.log.read_text()
        return self


class Mosquitto(Server):
    """Default settings with anonymous access on loopback, plus the lines in `settings`."""

    def __init__(self, directory, *settings):
        directory.mkdir(parents=True, exist_ok=True)
        self.port = find_free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = directory / "mosquitto.conf"
        lines = [f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        self.config.write_text("\n".join([*lines, f"user {getpass.getuser()}", *settings, ""]))
        super().__init__(
            [find_program("mosquitto"), "-c", self.config], directory / "mosquitto.log"
        )


class Influx(Server):
    def __init__(self, directory, auth=False):
        directory.mkdir(parents=True, exist_ok=True)
        self.port = find_free_port()
        self.address = f"http://127.0.0.1:{self.port}"
        config = directory / "influxdb.conf"
        config.write_text(f"""
            reporting-enabled = false
            bind-address = "127.0.0.1:{find_free_port()}"
            [meta]
            dir = "{directory}/meta"
            [data]
            dir = "{directory}/data"
            wal-dir = "{directory}/wal"
            query-log-enabled = false
            [monitor]
            store-enabled = false
            [http]
            bind-address = "127.0.0.1:{self.port}"
            auth-enabled = {str(auth).lower()}
            log-enabled = false
        """)
        super().__init__([find_program("influxd"), "-config", config], directory / "influxdb.log")

    def make_database_url(self):
        """Return the URL of a database that does not exist yet."""
        return f"{self.address}/hazecut_{uuid.uuid4().hex[:12]}"

    def send_post(self, path, body=b"", **parameters):
        url = f"{self.address}/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url, body) as response:
            return response.read()
