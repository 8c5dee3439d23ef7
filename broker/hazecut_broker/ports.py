"""Loopback addresses and listening sockets."""

import os
import re
import socket

from hazecut_core.errors import HazecutError

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    return re.fullmatch(r"localhost|::1|127(\.\d+){3}", host) is not None


def open_listener(host: str, port: int, setting: str) -> socket.socket:
    """Listen on `host` and `port`. A failure names `setting`, the port's key under [hub]."""
    try:
        return socket.create_server((host, port), backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise HazecutError(
            f"the broker cannot listen on port {port} ({cause}); "
            f"stop the process that uses it, or set another {setting} under [hub]"
        ) from None
