"""Show progress on standard error if it is a terminal. Rich is imported only in that case."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")


def track_progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under a progress bar titled `label`. Give `total` if `items` has no length."""
    if not sys.stderr.isatty():
        yield from items
        return
    with _create_display() as display:
        yield from display.track(items, total, description=label)


@contextmanager
def show_progress(label: str) -> Iterator[None]:
    """Show `label` and the elapsed time while the block runs."""
    if not sys.stderr.isatty():
        yield
        return
    with _create_display() as display:
        display.add_task(label, total=None)
        yield


def _create_display() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # Standard output can be a pipe while standard error is a terminal.
    )
