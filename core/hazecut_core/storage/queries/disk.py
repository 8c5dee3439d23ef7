"""Estimate how long the disk of a hub's store will last."""

import shutil
from typing import NamedTuple
from urllib.parse import urlsplit

from hazecut_core.config.settings import Settings, Site
from hazecut_core.model.time import DAY
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import READING, SENSOR_HOUR

LOW_DISK_DAYS = 30

# Sizes on the embedded store, rounded up. A sensor-hour includes the node's health row.
_BYTES_PER_READING = 30
_BYTES_PER_SENSOR_HOUR = 300
_BYTES_PER_FRAME_CELL = 100
_LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")


class DiskEstimate(NamedTuple):
    free_bytes: int
    bytes_per_day: float

    @property
    def days_left(self) -> float:
        return self.free_bytes / self.bytes_per_day

    def format_summary(self) -> str:
        """Return such as "at about 2.1 MB a day, the disk lasts about 14 days"."""
        days = self.days_left
        duration = f"{days:.0f} days" if days < 730 else f"{days / 365.25:,.0f} years"
        rate = f"{self.bytes_per_day / 1e6:,.1f} MB"
        return f"at about {rate} a day, the disk lasts about {duration}"


def estimate_disk_life(settings: Settings, store: Store, now: float) -> DiskEstimate | None:
    """Extrapolate each site's last day before `now` (Unix seconds) to the data directory's disk.

    Return None without any closed hour, or if InfluxDB is on another machine.
    """
    hub = settings.hub
    if hub.store is not None and urlsplit(hub.store).hostname not in _LOOPBACK_HOSTS:
        return None
    bytes_per_day = sum(_estimate_daily_bytes(store, site, now) for site in settings.sites)
    return DiskEstimate(shutil.disk_usage(hub.data).free, bytes_per_day) if bytes_per_day else None


def _estimate_daily_bytes(store: Store, site: Site, now: float) -> float:
    if (last_hour := store.get_last_time(SENSOR_HOUR, site.name, now)) is None:
        return 0
    rows = store.read(SENSOR_HOUR, site.name, last_hour + 1 - DAY, last_hour + 1, fields=["count"])
    raw_days, first = site.retention.raw_days, store.get_first_time(READING, site.name) or now
    is_expiring = raw_days is not None and now - first >= raw_days * DAY
    reading_bytes = 0 if is_expiring else float(rows["count"].sum()) * _BYTES_PER_READING
    hourly_bytes = (reading_bytes + len(rows) * _BYTES_PER_SENSOR_HOUR) / rows["time"].n_unique()
    return 24 * (hourly_bytes + site.cells**2 * _BYTES_PER_FRAME_CELL)
