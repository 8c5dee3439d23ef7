"""Linux and systemd interfaces: clocks, boot id, directory lock and watchdog."""

import ctypes
import fcntl
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from hazecut_edge.clock import ClockSample

# The threshold that systemd uses. The kernel's STA_UNSYNC flag can stay set under chrony.
_MAX_SYNCHRONIZED_ERROR_MICROSECONDS = 16_000_000
_libc = ctypes.CDLL(None)


class _Timex(ctypes.Structure):
    _fields_ = (
        ("modes", ctypes.c_uint),  # Zero, so that the call only reads.
        ("offset", ctypes.c_long),
        ("freq", ctypes.c_long),
        ("maxerror", ctypes.c_long),
        ("padding", ctypes.c_char * 256),
    )


def read_clock() -> ClockSample:
    state = _Timex()
    is_synchronized = (
        _libc.adjtimex(ctypes.byref(state)) >= 0
        and state.maxerror < _MAX_SYNCHRONIZED_ERROR_MICROSECONDS
    )
    return ClockSample(time.clock_gettime(time.CLOCK_BOOTTIME), time.time(), is_synchronized)


def read_boot_id() -> bytes:
    return bytes.fromhex(Path("/proc/sys/kernel/random/boot_id").read_text().replace("-", ""))


def release_memory() -> None:
    """Return to the kernel the heap freed after compiling the source, which glibc would keep."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)


def lock_directory(directory: Path) -> int | None:
    """Lock `directory` until the returned descriptor is closed; None if it is already locked."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class Watchdog:
    """Sends systemd the ready notification and keep-alives, if NOTIFY_SOCKET is set."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._period = int(os.environ.get("WATCHDOG_USEC", "0")) / 1e6 / 4
        self._next_keepalive_at = 0.0
        self._notify_systemd(b"READY=1")

    def send_keepalive(self, now: float) -> None:
        """Notify systemd if a keep-alive is due at `now`, in monotonic seconds."""
        if self._period and now >= self._next_keepalive_at:
            self._next_keepalive_at = now + self._period
            self._notify_systemd(b"WATCHDOG=1")

    def _notify_systemd(self, message: bytes) -> None:
        if self._address:
            with (
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket,
                suppress(OSError),
            ):
                notify_socket.sendto(message, socket.MSG_DONTWAIT, self._address)
