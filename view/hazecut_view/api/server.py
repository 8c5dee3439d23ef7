"""Run the HTTP application on uvicorn in a background thread."""

import re
import socket
import threading
from collections.abc import Callable
from ipaddress import ip_address
from typing import Self

import uvicorn

from hazecut_core.config.settings import Settings
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.node_health import NodeAccounts
from hazecut_view.api.app import create_app
from hazecut_view.api.context import HubContext
from hazecut_view.api.guards import IDLE_TIMEOUT_SECONDS, IdleTimeoutProtocol

_SHUTDOWN_TIMEOUT_SECONDS = 1


class PageServer:
    """Listens on `settings.hub.page` from construction, and serves while it is entered.

    `simulated` labels the page and relaxes the heartbeat timeout. `get_accounts` returns the
    broker's node accounts.
    """

    def __init__(
        self,
        settings: Settings,
        store: Store,
        clock: Clock,
        simulated: bool = False,
        get_accounts: Callable[[], NodeAccounts] = dict,
    ) -> None:
        context = HubContext(settings, store, clock, simulated, get_accounts)
        listener = _open_listener(settings.hub.page)
        self._host, self._port = listener.getsockname()[:2]
        config = uvicorn.Config(
            create_app(context, is_loopback_only=ip_address(self._host).is_loopback),
            http=IdleTimeoutProtocol,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            timeout_keep_alive=IDLE_TIMEOUT_SECONDS,
            headers=[("X-Content-Type-Options", "nosniff")],
            # Every open page polls every two seconds, and any client can provoke a warning.
            access_log=False,
            log_level="error",
            log_config=None,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="page", daemon=True
        )

    @property
    def url(self) -> str:
        host = "localhost" if ip_address(self._host).is_unspecified else self._host
        return f"http://[{host}]:{self._port}/" if ":" in host else f"http://{host}:{self._port}/"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._server.should_exit = True
        # The listener closes first. A request that is blocked on the store must not delay exit.
        self._thread.join(_SHUTDOWN_TIMEOUT_SECONDS)


def _open_listener(address: str) -> socket.socket:
    match = re.fullmatch(r"\[?(.+?)\]?:(\d{1,5})", address)
    if match is None or int(match[2]) > 65535:
        raise HazecutError(f'page is {address!r}; write a host and port, like "127.0.0.1:8080"')
    family = socket.AF_INET6 if ":" in match[1] else socket.AF_INET
    # asyncio disables Nagle's algorithm only on sockets whose protocol is explicitly TCP.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((match[1], int(match[2])))
        listener.listen()
    except OSError as error:
        listener.close()
        raise HazecutError(
            f"cannot serve the page on {address}: {error.strerror}; set page under [hub]"
        ) from None
    return listener
