"""`hazecut demo`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from hazecut.cli.service import init_service


def start_demo(
    hours: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=8760, help="Run so many at full speed, then exit."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the hub in this new directory.")
    ] = None,
    store: Annotated[
        str | None, typer.Option(metavar="URL", help="Fill this InfluxDB database, not SQLite.")
    ] = None,
    page: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Of the page. Port 0 picks a free one.")
    ] = "127.0.0.1:0",
) -> None:
    """Run a simulated town through the whole live path, sped up."""
    stop = init_service()

    from tempfile import TemporaryDirectory

    from hazecut.demo.runner import run_demo

    logging.disable(logging.INFO)  # Log lines would interleave with the demo's screen.
    with TemporaryDirectory(prefix="hazecut-demo-") as temporary_directory:
        run_demo(data or Path(temporary_directory), hours, store, page, stop)
    if data:
        print(f"The hub is kept. Other commands take it with --config {data / 'hazecut.toml'}")
