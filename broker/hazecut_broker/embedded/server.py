"""The embedded broker's loopback listener and event loop thread.

It acknowledges a reading only once the reading is on disk, and keeps it there until the stream
processor has stored it. amqtt and Mosquitto both acknowledge from memory, and offer no hook.
"""

import asyncio
import socket
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Self

from hazecut_broker.accounts import Accounts
from hazecut_broker.embedded.connection import ClientConnection
from hazecut_broker.embedded.reading_queue import ReadingQueue
from hazecut_broker.embedded.routing import Router
from hazecut_broker.ports import LOOPBACK, open_listener


class EmbeddedBroker:
    def __init__(
        self,
        port: int,
        queue_path: Path | None = None,
        sites: Collection[str] = (),
        get_accounts: Callable[[], Accounts] = dict,
    ) -> None:
        """Serve on `port`, or a free one if it is 0, while entered.

        The readings of `sites` are queued in `queue_path`. Without it, nothing is kept.
        `get_accounts` gives the own topics of devices.
        """
        self.port = port
        self._queue_path, self._sites, self._get_accounts = queue_path, sites, get_accounts

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            listener = resources.enter_context(open_listener(LOOPBACK, self.port, "broker_port"))
            self.port = listener.getsockname()[1]
            queue = None
            if self._queue_path is not None:
                queue = ReadingQueue(self._queue_path, self._sites, self._get_accounts)
                resources.enter_context(closing(queue))
            self._loop = asyncio.new_event_loop()
            self._stop = asyncio.Event()
            self._thread = threading.Thread(
                target=self._run_loop, args=[listener, Router(queue)], name="broker", daemon=True
            )
            self._thread.start()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        with self._resources:
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def _run_loop(self, listener: socket.socket, router: Router) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve_clients(listener, router))

    async def _serve_clients(self, listener: socket.socket, router: Router) -> None:
        connections: dict[object, ClientConnection] = {}
        create_connection = partial(ClientConnection, router, connections)
        server = await self._loop.create_server(create_connection, sock=listener, backlog=1024)
        await self._stop.wait()
        server.close()
        for connection in list(connections.values()):
            connection.close()
