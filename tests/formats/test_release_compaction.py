"""A store of release 0.1.0 is archived by the first nightly run, and returns its space."""

import sqlite3
from contextlib import closing

from polars.testing import assert_frame_equal

from hazecut.maintenance import maintain_store
from hazecut_core.config.loading import load_settings
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.tables import READING


def test_released_store_shrinks_and_keeps_every_reading(release_directory):
    path = release_directory / "hub/data/store.sqlite"
    with closing(sqlite3.connect(path)) as connection, connection:
        # Repeat each reading for 30 minutes, so that readings fill the file as on a real hub.
        connection.execute(
            "WITH RECURSIVE m(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM m WHERE n < 29) "
            "INSERT OR IGNORE INTO reading (site, time, node, pm25) "
            "SELECT site, time + n * 60000, node, pm25 + n FROM reading, m"
        )
        (row_count,) = connection.execute("SELECT count(*) FROM reading").fetchone()
    released_size = path.stat().st_size
    settings = load_settings(release_directory / "hub/hazecut.toml")
    with open_store(settings) as store:
        expected = store.read(READING, "town")
        assert len(expected) == row_count
        maintain_store(settings, store, settings.sites, expected["time"].max().timestamp() + 86_400)
        assert_frame_equal(store.read(READING, "town"), expected)
        assert sum(each.stat().st_size for each in path.parent.glob("store.*")) < released_size / 2
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("SELECT count(*) FROM reading").fetchone() == (0,)
