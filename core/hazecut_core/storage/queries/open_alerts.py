"""Write and read the open alerts, which the page and `hazecut now` show."""

from collections.abc import Sequence

import msgspec
import polars as pl

from hazecut_core.analysis.air_quality.records import OpenAlert
from hazecut_core.model.columns import to_datetime
from hazecut_core.model.time import DAY, truncate_to_hour
from hazecut_core.storage.base import Store
from hazecut_core.storage.tables import Table, define_text_fields

# One row for each hour, rewritten on a change. `alerts` is a JSON list of `OpenAlert`.
OPEN_ALERT = Table("open_alert", (), define_text_fields("alerts"))


class OpenAlertWriter:
    """Writes only when a site's alerts or the hour have changed, so it may be called often."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last_written: dict[str, tuple[int, tuple[OpenAlert, ...]]] = {}

    def write(self, site_name: str, alerts: Sequence[OpenAlert], now: float) -> None:
        state = truncate_to_hour(now), tuple(alerts)
        if self._last_written.get(site_name) != state:
            row = pl.DataFrame({"time": state[0], "alerts": msgspec.json.encode(alerts).decode()})
            self._store.write(OPEN_ALERT, site_name, row.with_columns(to_datetime()))
            self._last_written[site_name] = state


def read_open_alerts(store: Store, site_name: str, now: float) -> list[OpenAlert]:
    """Return the alerts open at `now` (Unix seconds). They expire a day after the last write."""
    rows = store.read(OPEN_ALERT, site_name, now - DAY, now + 1)
    return msgspec.json.decode(rows["alerts"][-1], type=list[OpenAlert]) if len(rows) else []
