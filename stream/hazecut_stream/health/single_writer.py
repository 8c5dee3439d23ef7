"""One writer per site: a file lock within a data directory, and heartbeats across directories."""

import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hazecut_core.errors import HazecutError
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.heartbeat import Heartbeat, read_heartbeat
from hazecut_stream.digest import compute_digest

HEARTBEAT_SECONDS = 4

_MAX_HEARTBEAT_AGE_SECONDS = 600
_POLL_SECONDS = 0.5


class SiteLockedError(HazecutError):
    def __init__(self, site: str, data_directory: Path | None = None) -> None:
        origin = f"from {data_directory}" if data_directory else "to this store"
        super().__init__(
            f"another stream processor is writing site {site!r} {origin}: stop it first"
        )


def compute_writer_id(data_directory: Path) -> str:
    """Return the id of a processor on this host that uses `data_directory`."""
    return compute_digest(socket.gethostname(), str(data_directory.resolve()))


@contextmanager
def lock_sites(data_directory: Path, sites: Iterable[str]) -> Iterator[None]:
    """Hold the file lock of each of `sites`, or raise `SiteLockedError`."""
    lock_directory = data_directory / "locks"
    lock_directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for site in sites:
            lock = FileLock(lock_directory / f"{compute_digest(site)}.lock", timeout=0)
            try:
                stack.enter_context(lock)
            except Timeout:
                raise SiteLockedError(site, data_directory) from None
        yield


def check_single_writer(store: Store, sites: Iterable[str], writer_id: str, now: float) -> None:
    """Raise `SiteLockedError` if a processor other than `writer_id` is writing one of `sites`.

    A heartbeat near `now` (Unix seconds) may be from a crashed processor or a restored backup, so
    this waits for up to 10 seconds to see whether it changes.
    """
    initial_heartbeats = {
        site: heartbeat
        for site in sites
        if (heartbeat := _find_foreign_heartbeat(store, site, writer_id, now))
    }
    deadline = time.monotonic() + 2.5 * HEARTBEAT_SECONDS
    while initial_heartbeats and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        for site, initial in initial_heartbeats.items():
            if _find_foreign_heartbeat(store, site, writer_id, now) not in (initial, None):
                raise SiteLockedError(site)


def check_writer_priority(store: Store, site: str, writer_id: str, now: float) -> None:
    """Raise `SiteLockedError` if a processor with an id below `writer_id` is writing `site`.

    Two that start together both pass `check_single_writer`. This stops exactly one of them.
    """
    heartbeat = _find_foreign_heartbeat(store, site, writer_id, now)
    if heartbeat and heartbeat.writer < writer_id:
        raise SiteLockedError(site)


def _find_foreign_heartbeat(
    store: Store, site: str, writer_id: str, now: float
) -> Heartbeat | None:
    heartbeat = read_heartbeat(store, site)
    if heartbeat is None or heartbeat.writer in ("", writer_id):
        return None
    return heartbeat if abs(now - heartbeat.updated) < _MAX_HEARTBEAT_AGE_SECONDS else None
