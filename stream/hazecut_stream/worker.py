"""The base of the threads that call the store, so that the ingest loop never does."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from hazecut_core.errors import RejectedError, UnavailableError

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
_PAUSE_POLL_SECONDS = 0.05


class Worker(ABC):
    """Repeats `run_step` in a thread for the duration of a `with` block."""

    def __init__(self, name: str, poll_seconds: float) -> None:
        self._thread = threading.Thread(target=self._run_steps, name=name)
        self._poll_seconds = poll_seconds
        self._stop_event = threading.Event()
        self._failure: Exception | None = None
        self.should_pause: Callable[[], bool] = lambda: False  # Checked before each step.

    @abstractmethod
    def run_step(self) -> bool:
        """Run one task, and return False if there was none. A store error causes a retry."""

    def flush(self) -> None:  # noqa: B027
        """Write pending state. Called once, after the thread has stopped."""

    def raise_if_failed(self) -> None:
        """Raise the exception that ended the thread, if there is one."""
        if self._failure is not None:
            raise self._failure

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_event.set()
        self._thread.join()
        with suppress(UnavailableError):
            self.flush()

    def _run_steps(self) -> None:
        delay_seconds, is_retrying = 0.0, False
        while not self._stop_event.wait(delay_seconds):
            if self.should_pause():
                delay_seconds = _PAUSE_POLL_SECONDS
                continue
            try:
                delay_seconds, is_retrying = 0 if self.run_step() else self._poll_seconds, False
            except (UnavailableError, RejectedError) as error:
                if not is_retrying:
                    log.warning("%s; %s will retry", error, self._thread.name)
                delay_seconds, is_retrying = RETRY_SECONDS, True
            except Exception as error:
                self._failure = error
                return
