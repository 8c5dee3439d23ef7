"""Read a site's daily means from the store, with a cache of unchanged days."""

from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from hazecut_batch.stations.daily_means import (
    POLLUTANTS,
    compute_daily_totals,
    convert_totals_to_means,
)
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.atomic_files import write_atomically
from hazecut_core.config.settings import Site
from hazecut_core.model.columns import to_datetime, to_epoch_seconds
from hazecut_core.model.quantities import AVERAGED_QUANTITIES
from hazecut_core.model.time import HOUR, truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.chunks import iter_chunks
from hazecut_core.storage.tables import SENSOR_HOUR, TOWN_HOUR

HISTORY_DAYS = 365

_CACHE_VERSION = 3  # Part of every key, so that a cache of another version matches no day.
# `sensor_hour` stores the corrected PM2.5 as `value`.
_POLLUTANT_FIELDS = tuple(
    "value" if name == "pm25" else name for name in POLLUTANTS if name in AVERAGED_QUANTITIES
)
_FIELDS = (*_POLLUTANT_FIELDS, "flag")
# These flags may exclude a sensor from the map, but do not indicate a fault.
USABLE_FLAGS = [
    flag.label
    for flag in (Flag.NONE, Flag.NO_POSITION, Flag.OUTSIDE_AREA, Flag.LOCAL, Flag.TOO_FEW_SENSORS)
]


def load_daily_means(store: Store, site: Site, now: float, cache_path: Path) -> pl.DataFrame:
    """Load `site`'s last `HISTORY_DAYS` complete days on record before `now` (Unix seconds).

    Values are corrected, and hours flagged as faulty are excluded. Only days that are new or
    were revised since `cache_path` was written are read from `store`.
    """
    days = _list_days(store, site, now)
    totals = [
        _compute_usable_totals(store.read(SENSOR_HOUR, site.name, 0, 0, fields=_FIELDS), site)
    ]
    uncached_days = days
    with suppress(FileNotFoundError, pl.exceptions.PolarsError):
        # A cache written for fewer pollutants lacks a column: that raises, and it is not used.
        cache = pl.read_parquet(cache_path.read_bytes(), columns=[*totals[0].columns, "key"])
        cached_totals = cache.join(days, on=("day", "key"), how="semi")
        uncached_days = days.join(cached_totals, on="day", how="anti", maintain_order="left")
        totals.append(cached_totals.drop("key"))
    range_id = (pl.col("start") != pl.col("end").shift()).fill_null(False).cum_sum().alias("range")
    for _, start, end in (
        uncached_days.group_by(range_id).agg(pl.min("start"), pl.max("end")).rows()
    ):
        chunks = iter_chunks(store, SENSOR_HOUR, site.name, start, end, fields=_FIELDS)
        totals += [_compute_usable_totals(chunk, site) for chunk in chunks]
    all_totals = pl.concat(totals)
    with write_atomically(cache_path) as temporary_path:
        all_totals.join(days.select("day", "key"), on="day").write_parquet(temporary_path)
    return convert_totals_to_means(all_totals)


def _list_days(store: Store, site: Site, now: float) -> pl.DataFrame:
    """List `day`, `start`, `end` and cache `key`. A gap has no checksum, so its key is null."""
    zone = ZoneInfo(site.timezone)
    latest = min(now, (store.get_last_time(SENSOR_HOUR, site.name) or now) + HOUR)
    midnight = datetime.combine(datetime.fromtimestamp(latest, zone), time(), zone)
    start, end = (midnight - timedelta(days=HISTORY_DAYS)).timestamp(), int(midnight.timestamp())
    town_hours = store.read(TOWN_HOUR, site.name, start, end, fields=("checksum",))
    checksum = pl.col("checksum").cast(pl.Int64).cast(pl.String)
    return (
        pl.select(time=pl.int_range(truncate_to_hour(start + HOUR - 1), end, HOUR))
        .with_columns(to_datetime())
        .join(town_hours, on="time", how="left", maintain_order="left")
        .group_by(day=pl.col("time").dt.convert_time_zone(site.timezone).dt.date())
        .agg(
            start=to_epoch_seconds().min(),
            end=to_epoch_seconds().max() + HOUR,
            key=f"{_CACHE_VERSION} " + checksum.str.join(" ", ignore_nulls=False),
        )
        .sort("day")
    )


def _compute_usable_totals(sensor_hours: pl.DataFrame, site: Site) -> pl.DataFrame:
    # Masked, not dropped, so that a sensor with no valid hour is still reported as left out.
    is_usable = pl.col("flag").fill_null("").is_in(USABLE_FLAGS)
    masked = sensor_hours.with_columns(pl.when(is_usable).then(pl.col(_POLLUTANT_FIELDS)))
    return compute_daily_totals(masked.rename({"value": "pm25"}), site.timezone)
