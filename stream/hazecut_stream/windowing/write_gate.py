"""Serialise writes of readings with the closing of hours.

Each write either completes before its hour is read for closing, or marks that hour as dirty.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from hazecut_stream.state import HubState
from hazecut_stream.windowing.revision import mark_hours_dirty
from hazecut_stream.windowing.site_windows import SiteWindows


class WriteGate:
    def __init__(self, state: HubState, windows_by_site: Mapping[str, SiteWindows]) -> None:
        self._state, self._windows_by_site = state, windows_by_site
        self.lock = threading.Lock()  # Held across store calls: the ingest loop must not take it.

    @contextmanager
    def track_write(self, hours: Mapping[str, Sequence[int]]) -> Iterator[None]:
        """Enclose a write of readings to `hours`, their starts in Unix seconds by site."""
        with self.lock:
            closed_hours = {
                site: [hour for hour in starts if hour < self._windows_by_site[site].closed_until]
                for site, starts in hours.items()
            }
            try:
                with mark_hours_dirty(self._state, closed_hours):
                    yield
            finally:  # A write that fails may have stored some rows.
                for site, starts in hours.items():
                    self._windows_by_site[site].invalidate_prefetch(starts)
