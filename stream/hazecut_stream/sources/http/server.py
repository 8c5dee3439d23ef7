"""The HTTP push source: aiohttp's server, on an event loop in a thread of its own."""

import asyncio
import logging
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from itertools import count

from aiohttp import web
from aiohttp.http import HttpProcessingError

from hazecut_core.config.ingest import Listener
from hazecut_core.errors import HazecutError
from hazecut_stream.sources.http.connections import ConnectionTable
from hazecut_stream.sources.http.handler import Authenticator, PushHandler
from hazecut_stream.sources.message import Message

log = logging.getLogger(__name__)

_ACCEPT_BATCH_SIZE = 16
_EXPIRY_CHECK_SECONDS = 0.5
_SHUTDOWN_SECONDS = 0.5
_LINGER_SECONDS = 2  # To discard a refused body, so that the client can read the reply.


def _is_server_fault(record: logging.LogRecord) -> bool:
    """aiohttp's parse errors quote the request, which can hold a password."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | OSError)


_protocol_log = log.getChild("protocol")
_protocol_log.addFilter(_is_server_fault)


class PushServer:
    """A `Source`. `get_tls_context` is called for each connection to a listener with TLS."""

    problem = ""

    def __init__(
        self,
        listeners: Sequence[Listener],
        authenticate: Authenticator,
        get_tls_context: Callable[[], ssl.SSLContext],
    ) -> None:
        self._listeners, self._get_tls_context = listeners, get_tls_context
        self._table = ConnectionTable()
        self._handler = PushHandler(authenticate, self._table)
        self._stop_event = asyncio.Event()
        self._exit_stack = ExitStack()

    def connect(self) -> None:
        """Listen, or raise `HazecutError` if a port or the certificate is unusable."""
        if any(listener.has_tls for listener in self._listeners):
            self._get_tls_context()
        with ExitStack() as stack:
            sockets = [stack.enter_context(_open_socket(listener)) for listener in self._listeners]
            runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
            loop = runner.get_loop()
            thread = threading.Thread(target=self._run_loop, args=(runner, sockets), name="push")
            thread.start()
            stack.callback(thread.join)
            stack.callback(loop.call_soon_threadsafe, self._stop_event.set)
            self._exit_stack = stack.pop_all()
        for listener in self._listeners:
            security = "with TLS" if listener.has_tls else "without TLS"
            log.info("accepting HTTP push on %s:%d, %s", listener.host, listener.port, security)

    def poll(self, timeout: float, *, is_paused: bool) -> list[Message]:
        messages = self._handler.messages
        return [] if is_paused else [messages.popleft() for _ in range(len(messages))]

    def close(self) -> None:
        self._exit_stack.close()

    def _run_loop(self, runner: asyncio.Runner, sockets: list[socket.socket]) -> None:
        with runner:
            runner.run(self._serve_requests(sockets))

    async def _serve_requests(self, sockets: list[socket.socket]) -> None:
        server = web.Server(
            self._handler.handle_request,
            access_log=None,
            logger=_protocol_log,
            lingering_time=_LINGER_SECONDS,
        )
        tasks = [
            asyncio.create_task(self._accept_connections(server, listening, listener.has_tls))
            for listening, listener in zip(sockets, self._listeners, strict=True)
        ]
        while not self._stop_event.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop_event.wait(), _EXPIRY_CHECK_SECONDS)
            self._table.close_expired()
        for task in tasks:
            task.cancel()
        server.pre_shutdown()
        await server.shutdown(_SHUTDOWN_SECONDS)

    async def _accept_connections(
        self, server: web.Server, listening: socket.socket, has_tls: bool
    ) -> None:
        loop, handshakes = asyncio.get_running_loop(), set()
        for accept_count in count():
            try:
                client, (address, *_) = await loop.sock_accept(listening)
            except OSError:  # Out of descriptors, or reset before the accept.
                await asyncio.sleep(0.05)
                continue
            if self._table.admit_connection(client, address):
                task = asyncio.create_task(self._start_connection(server, client, has_tls))
                handshakes.add(task)
                task.add_done_callback(handshakes.discard)
            else:
                client.close()
            if accept_count % _ACCEPT_BATCH_SIZE == 0:
                await asyncio.sleep(0)  # `sock_accept` does not yield while clients are queued.

    async def _start_connection(
        self, server: web.Server, client: socket.socket, has_tls: bool
    ) -> None:
        context = self._get_tls_context() if has_tls else None
        try:
            await asyncio.get_running_loop().connect_accepted_socket(server, client, ssl=context)
        except OSError as error:
            log.debug("TLS handshake failed: %s", error)


def _open_socket(listener: Listener) -> socket.socket:
    family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
    try:
        listening = socket.create_server(
            (listener.host, listener.port),
            family=family,
            backlog=1024,
            dualstack_ipv6=listener.host == "::",
        )
    except OSError as error:
        raise HazecutError(
            f"HTTP push cannot listen on {listener.host}:{listener.port} ({error.strerror}); "
            "stop the process that uses it, or change ingest or ingest_plain under [hub]"
        ) from None
    listening.setblocking(False)
    return listening
