"""Read the log of a site's alerts from alerts.sqlite, whether or not a hub is running."""

import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from hazecut_core.storage.database import translate_database_errors

ALERTS_FILE_NAME = "alerts.sqlite"

_QUERY = """
SELECT raised_at, topic, payload FROM alert
WHERE site = :site AND raised_at >= coalesce(:start, raised_at)
    AND (:end IS NULL OR raised_at < :end)
ORDER BY raised_at, rowid LIMIT :limit
"""


class PastAlert(msgspec.Struct, frozen=True):
    """Times are Unix seconds. `facts` holds the other fields of the MQTT payload."""

    id: str
    site: str
    kind: str
    time: int
    raised_at: int
    title: str
    message: str
    facts: dict[str, Any]


def read_past_alerts(
    data_directory: Path,
    site_name: str,
    start: float | None = None,
    end: float | None = None,
    limit: int = 1000,
) -> list[PastAlert]:
    """Return the first `limit` alerts raised from `start` until `end`, oldest first."""
    path = data_directory.absolute() / ALERTS_FILE_NAME
    if not path.exists():
        return []
    uri = f"{path.as_uri()}?mode=ro"
    parameters = {"site": site_name, "start": start, "end": end, "limit": limit}
    with translate_database_errors(path), closing(sqlite3.connect(uri, uri=True)) as connection:
        return [_decode_alert(*row) for row in connection.execute(_QUERY, parameters)]


def _decode_alert(raised_at: int, topic: str, payload: str) -> PastAlert:
    facts = msgspec.json.decode(payload)
    header = {name: facts.pop(name) for name in ("id", "site", "kind", "title", "message")}
    time = int(datetime.fromisoformat(facts.pop("time")).timestamp())
    del facts["raised_at"]
    if topic.endswith("/boundaries"):
        facts["change"], header["kind"] = header["kind"], "boundary"
    return PastAlert(**header, time=time, raised_at=raised_at, facts=facts)
