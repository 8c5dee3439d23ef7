"""Execute site jobs in this process or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from hazecut_batch.cache import ArrayCache
from hazecut_batch.nightly.job import SiteJob, run_job
from hazecut_core.errors import HazecutError, UnavailableError
from hazecut_core.storage.queries.runs import NightlyRun

AwaitResult = Callable[[], tuple[NightlyRun, ArrayCache]]  # Blocks until the job ends.
SubmitJob = Callable[[SiteJob], AwaitResult]

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_CHECK_SECONDS = 30


@contextmanager
def open_executor(scheduler: str | None) -> Iterator[tuple[SubmitJob, int]]:
    """Yield a function that submits a job, and the maximum number of jobs in flight.

    `scheduler` is the address of a Dask scheduler, or None to execute in this process.
    """
    if scheduler is None:
        yield lambda job: partial(run_job, job), 1
        return
    with _connect_client(scheduler) as client:

        def submit_job(job: SiteJob) -> AwaitResult:
            # `partial` stops Dask from traversing the job's dataclasses for tasks.
            return partial(_await_result, client, client.submit(partial(run_job, job), pure=False))

        yield submit_job, 2 * max(1, sum(client.nthreads().values()))


def _connect_client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise HazecutError(
            f"batch.scheduler = {scheduler!r} needs Dask: pip install '.[dask]' in the checkout"
        ) from None
    try:
        return Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UnavailableError(f"cannot reach the Dask scheduler {scheduler}: {error}") from error


def _await_result(client: Any, future: Any) -> tuple[NightlyRun, ArrayCache]:
    """Dask reassigns a dead worker's job, but blocks indefinitely if no worker is left."""
    while True:
        with suppress(TimeoutError):
            result: tuple[NightlyRun, ArrayCache] = future.result(timeout=_WORKER_CHECK_SECONDS)
            return result
        if not client.nthreads():
            raise UnavailableError("the Dask cluster has no workers")
