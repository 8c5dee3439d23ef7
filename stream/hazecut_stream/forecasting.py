"""The thread that trains each site's model, and issues a forecast when an hour has closed."""

import logging
import time
from collections.abc import Callable, Mapping

from hazecut_core.analysis.forecast.features import CONTEXT_HOURS
from hazecut_core.analysis.forecast.model import Model, issue_forecast, train_model
from hazecut_core.analysis.forecast.records import Forecast
from hazecut_core.config.settings import Site
from hazecut_core.errors import RejectedError, UnavailableError
from hazecut_core.model.time import DAY, HOUR
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.forecasts import (
    delete_issues_after,
    read_current_forecast,
    read_history,
    write_forecast,
)
from hazecut_core.storage.tables import TOWN_HOUR
from hazecut_stream.state import HubState
from hazecut_stream.windowing.site_windows import SiteWindows
from hazecut_stream.worker import Worker

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_TRAINING_SECONDS = 2 * 365 * DAY
_MAX_REPLAY_WAIT_SECONDS = 120  # A backlog that keeps arriving must not suppress the forecast.


class ForecastWorker(Worker):
    def __init__(
        self,
        store: Store,
        windows_by_site: Mapping[str, SiteWindows],
        state: HubState,
        get_due_time: Callable[[], int],
        on_forecast: Callable[[Site, Forecast], None],
    ) -> None:
        """`get_due_time` returns the end of the last hour that should be closed, in Unix seconds.

        `on_forecast` is called in this thread, and again for the same forecast after a restart.
        """
        super().__init__("forecast", _POLL_SECONDS)
        self._store, self._windows_by_site, self._state = store, windows_by_site, state
        self._get_due_time, self._on_forecast = get_due_time, on_forecast
        # Each is by site. A version is an hour or a day, and the site's `replay_count`.
        self._handled_versions: dict[str, tuple[int, int]] = {}
        self._models: dict[str, tuple[tuple[int, int], Model]] = {}
        self._waiting_since: dict[str, float] = {}

    def run_step(self) -> bool:
        # Closing comes first: every site's boundaries are announced before any hour is saved.
        if not all(windows.is_saved for windows in self._windows_by_site.values()):
            return False
        due_time = self._get_due_time()
        for name, windows in self._windows_by_site.items():
            version = (due_time, windows.replay_count)
            if self._handled_versions.get(name) != version and self._is_ready(windows, due_time):
                try:
                    self._update_site(windows, due_time)
                except (UnavailableError, RejectedError):
                    raise
                except Exception:  # A defect here must not stop ingest or alerts.
                    log.exception("%s: forecast failed", name)
                self._handled_versions[name] = version
                del self._waiting_since[name]
                return True
        return False

    def _is_ready(self, windows: SiteWindows, due_time: int) -> bool:
        """Whether the hours before `due_time` are stored. Past hours get no back-dated forecast."""
        name = windows.site.name
        progress = self._state.get_progress(name)
        if progress is None or progress.closed_until != due_time:
            return False
        wait_seconds = time.monotonic() - self._waiting_since.setdefault(name, time.monotonic())
        return self._state.is_up_to_date(name) or wait_seconds > _MAX_REPLAY_WAIT_SECONDS

    def _update_site(self, windows: SiteWindows, issued_at: int) -> None:
        store, site = self._store, windows.site
        delete_issues_after(store, site.name, issued_at)
        forecast = read_current_forecast(store, site.name, issued_at)
        # Late readings may fill a gap, but they never change a forecast that was issued.
        if forecast is None or forecast.issued_at != issued_at or forecast.status == "no_data":
            model = self._get_model(windows, issued_at)
            history = read_history(store, site.name, issued_at - CONTEXT_HOURS * HOUR, issued_at)
            rows = issue_forecast(model, history, site.alerts.unhealthy)
            write_forecast(store, site.name, issued_at, site.alerts.unhealthy, rows)
            forecast = read_current_forecast(store, site.name, issued_at)
        if forecast is not None:
            self._on_forecast(site, forecast)

    def _get_model(self, windows: SiteWindows, issued_at: int) -> Model:
        """Return the cached model, after training it if the day or the history has changed."""
        name, version = windows.site.name, (issued_at // DAY, windows.replay_count)
        if name not in self._models or self._models[name][0] != version:
            first_time = self._store.get_first_time(TOWN_HOUR, name, issued_at - _TRAINING_SECONDS)
            start = int(min(first_time or issued_at, issued_at - HOUR))
            history = read_history(self._store, name, start, issued_at)
            self._models[name] = version, train_model(history)
        return self._models[name][1]
