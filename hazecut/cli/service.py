"""Process setup shared by the long-running commands."""

import gc
import logging
import os
import signal
import threading


def init_service() -> threading.Event:
    """Configure logging and the runtime. Return an event that SIGINT or SIGTERM sets."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for package in ("hazecut", "hazecut_broker", "hazecut_stream", "hazecut_batch", "hazecut_view"):
        logging.getLogger(package).setLevel(logging.INFO)
    # paho creates a reference cycle per message, so the default thresholds would trigger a
    # garbage collection every hundred messages.
    gc.set_threshold(20_000, 50, 50)
    # A service's tables are small, and idle Polars threads busy-wait on cores that the store needs.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    # Importing Polars installs a SIGINT handler that raises in any thread. Replace it below.
    import polars  # noqa: F401

    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    return stop
