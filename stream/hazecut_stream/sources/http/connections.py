"""Bound the number and idle time of connections, from accept on, so TLS handshakes count too."""

import math
import socket
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

# Keeps the process's descriptors under 1,024: the usual limit, and the maximum of `select`.
MAX_CONNECTIONS = 512
REQUEST_TIMEOUT_SECONDS = 10  # An ESP8266 needs several seconds for a TLS handshake.
_KEEPALIVE_SECONDS = 75


@dataclass(slots=True)
class _Connection:
    socket: socket.socket
    address: str
    deadline: float  # Monotonic. Infinite while its push awaits the write.
    is_authenticated: bool = False


class ConnectionTable:
    """Connections by file descriptor. Not thread-safe."""

    def __init__(self) -> None:
        self._connections: dict[int, _Connection] = {}

    def admit_connection(self, client: socket.socket, address: str) -> bool:
        """Track `client`, evicting another if the table is full. Return False if none can go."""
        self._connections.pop(client.fileno(), None)
        if len(self._connections) >= MAX_CONNECTIONS:
            self.close_expired()
        if len(self._connections) >= MAX_CONNECTIONS and not self._evict_connection():
            return False
        deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
        self._connections[client.fileno()] = _Connection(client, address, deadline)
        return True

    def mark_authenticated(self, descriptor: int, *, is_awaiting_write: bool) -> None:
        """Extend the deadline of `descriptor`, indefinitely if it `is_awaiting_write`."""
        if connection := self._connections.get(descriptor):
            connection.is_authenticated = True
            timeout = math.inf if is_awaiting_write else _KEEPALIVE_SECONDS
            connection.deadline = time.monotonic() + timeout

    def close_expired(self) -> None:
        now = time.monotonic()
        for descriptor, connection in list(self._connections.items()):
            if connection.deadline <= now or connection.socket.fileno() < 0:
                self._close_connection(descriptor)

    def _evict_connection(self) -> bool:
        """Close the oldest connection of the address with the most, unauthenticated ones first."""
        idle = {key: item for key, item in self._connections.items() if item.deadline < math.inf}
        if not idle:
            return False
        counts = Counter(connection.address for connection in idle.values())
        self._close_connection(
            min(idle, key=lambda key: (-counts[idle[key].address], idle[key].is_authenticated))
        )
        return True

    def _close_connection(self, descriptor: int) -> None:
        # The event loop owns the socket, and closes it on the end of file that this causes.
        with suppress(OSError):
            self._connections.pop(descriptor).socket.shutdown(socket.SHUT_RDWR)
