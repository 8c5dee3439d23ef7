"""Store the current conditions for Grafana, which cannot compute them from the readings."""

import polars as pl

from hazecut_core.analysis.air_quality.categories import CATEGORY_LABELS
from hazecut_core.analysis.air_quality.records import CurrentConditions
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.positions import round_position
from hazecut_core.model.time import DAY
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import Table, define_float_fields, define_text_fields

SNAPSHOT_SLOT_SECONDS = 300

# One row for each slot, rewritten during it. Only fresh, sound values are written.
CURRENT_SITE = Table(
    "current_site",
    (),
    define_float_fields("mean_pm25", "max_pm25") | define_text_fields("category"),
)
CURRENT_SENSOR = Table("current_sensor", ("sensor",), define_float_fields("pm25", "lat", "lon"))


def write_snapshot(store: Store, conditions: CurrentConditions, position_decimals: int) -> None:
    """Write `conditions` to the slot of their time."""
    slot = conditions.time // SNAPSHOT_SLOT_SECONDS * SNAPSHOT_SLOT_SECONDS
    if conditions.category != "unknown":
        row = {"time": slot, "category": CATEGORY_LABELS[conditions.category]}
        row |= {"mean_pm25": conditions.mean_pm25, "max_pm25": conditions.max_pm25}
        store.write(CURRENT_SITE, conditions.site, pl.DataFrame([row]).with_columns(to_datetime()))
    sensors = [
        (slot, each.sensor, each.pm25, *round_position(each.lat, each.lon, position_decimals))
        for each in conditions.sensors
        if not each.is_faulty
    ]
    rows = pl.DataFrame(
        sensors, {"time": int, "sensor": str, **CURRENT_SENSOR.fields}, orient="row"
    )
    store.write(CURRENT_SENSOR, conditions.site, rows.with_columns(to_datetime()))


def delete_old_snapshots(store: Store, site: str, now: float) -> None:
    """Delete the snapshots of `site` from more than a day before `now` (Unix seconds)."""
    for table in (CURRENT_SITE, CURRENT_SENSOR):
        store.delete_rows(table, site, None, now - DAY)
