"""A loopback TCP proxy that simulates a network partition."""

import socket
import threading
from contextlib import suppress

from tests.support.servers import find_free_port


class TcpProxy:
    """After `kill` it silently discards traffic. `start` resets its connections and resumes."""

    def __init__(self, target_port):
        self.port, self._target_port = find_free_port(), target_port
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._sockets, self.running = [], True
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def kill(self):
        self.running = False

    def start(self):
        sockets, self._sockets = self._sockets, []
        _close_sockets(*sockets)
        self.running = True

    def __enter__(self):
        return self

    def __exit__(self, *error):
        _close_sockets(self._listener, *self._sockets)

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    upstream = socket.create_connection(("127.0.0.1", self._target_port))
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, upstream]
                for pair in ((client, upstream), (upstream, client)):
                    threading.Thread(target=self._copy_stream, args=pair, daemon=True).start()

    def _copy_stream(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if self.running:
                    sink.sendall(data)
        _close_sockets(source, sink)


def _close_sockets(*sockets):
    for open_socket in sockets:
        with suppress(OSError):
            open_socket.shutdown(socket.SHUT_RDWR)
        open_socket.close()
