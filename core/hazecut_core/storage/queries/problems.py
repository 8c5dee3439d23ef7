"""List the problems of a hub's storage, stream processor and nightly run."""

import shutil
import time
from pathlib import Path

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import DAY, HOUR, format_iso
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.heartbeat import read_heartbeat
from hazecut_core.storage.queries.runs import get_last_run_time
from hazecut_core.storage.tables import Table, define_float_fields

HEARTBEAT_TIMEOUT = 300
NIGHTLY_TIMEOUT = DAY + 6 * HOUR
_MIN_FREE_BYTES = 1024 * 1024

# A single row, which each health check overwrites.
_WRITE_PROBE = Table("write_probe", (), define_float_fields("checked"), never_expires=True)


def list_storage_problems(store: Store, site: str, data_directory: Path) -> list[str]:
    """Return one sentence if `data_directory` is full, and one if `store` fails a write to `site`.

    The heartbeat cannot report either, because it is itself a write.
    """
    problems = []
    if data_directory.exists() and shutil.disk_usage(data_directory).free < _MIN_FREE_BYTES:
        problems.append("The disk of the hub's data directory is full.")
    row = pl.DataFrame({"time": 0, "checked": time.time()}).with_columns(to_datetime())
    try:
        store.write(_WRITE_PROBE, site, row)
    except HazecutError as error:
        problems.append(f"The store accepts no writes: {error}.")
    return problems


def list_hub_problems(
    store: Store, site: str, now: float, started: float, timeout: float = HEARTBEAT_TIMEOUT
) -> list[str]:
    """Return one sentence for each problem of `site` at `now` (Unix seconds).

    A heartbeat older than `timeout` seconds is a stall. The first nightly run is timed from
    `started` (Unix seconds).
    """
    problems = []
    heartbeat = read_heartbeat(store, site, now)
    if heartbeat is None:
        problems.append("The stream processor has not run yet.")
    elif now - heartbeat.updated > timeout:
        stall_time = format_iso(heartbeat.updated)
        problems.append(f"The stream processor has been stalled since {stall_time}.")
    elif heartbeat.problem:
        problems.append(f"The stream processor reports a problem: {heartbeat.problem}.")
    last_nightly_time = get_last_run_time(store, site) or started
    if now - last_nightly_time > NIGHTLY_TIMEOUT:
        problems.append(f"No nightly run has finished since {format_iso(last_nightly_time)}.")
    return problems
