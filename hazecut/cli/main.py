"""The entry point of `hazecut`, which registers every command."""

import io
import os
import sys
from typing import Annotated

import typer

import hazecut
from hazecut.cli import (
    alerts,
    analyze,
    backup,
    batch,
    broker,
    calibrate,
    demo,
    doctor,
    edge,
    evaluate,
    export,
    forecast,
    hub,
    import_,
    init,
    model,
    node,
    now,
    read,
    report,
    stations,
)
from hazecut_core.errors import HazecutError

app = typer.Typer(
    help="Air quality from sensor to dashboard: hourly frames, episodes, alerts and types.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"hazecut {hazecut.__version__}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


app.command("demo")(demo.start_demo)
app.command("edge", context_settings=edge.PASS_THROUGH_SETTINGS)(edge.run_agent)
app.command("init")(init.init_hub)
app.command("up")(hub.start_hub)
app.add_typer(node.app, name="node")
app.command("doctor")(doctor.run_doctor)
app.command("now")(now.show_current_conditions)
app.command("backup")(backup.create_backup)
app.command("restore")(backup.restore_hub)
app.command("broker")(broker.run_broker)
app.command("stream")(hub.start_processor)
app.command("batch")(batch.run_batch_command)
app.command("stations")(stations.stations)
app.add_typer(model.app, name="model")
app.command("rebuild")(hub.rebuild_sites)
app.command("analyze")(analyze.analyze)
app.command("forecast")(forecast.run_forecast)
app.command("calibrate")(calibrate.calibrate)
app.command("evaluate")(evaluate.evaluate)
app.command("read")(read.read)
app.command("import")(import_.import_files)
app.command("export")(export.export_history)
app.command("report")(report.create_report)
app.add_typer(alerts.app, name="alerts")


def main() -> None:
    """Run the command in `sys.argv`. An expected error prints one line and exits with status 1."""
    # The matrices are small, and idle OpenBLAS threads busy-wait between operations.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII locale cannot encode every summary.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="hazecut")
    except (HazecutError, OSError) as error:
        sys.exit(f"hazecut: {error}")
