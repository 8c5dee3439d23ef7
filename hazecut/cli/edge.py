"""`hazecut edge`."""

import os
import sys

import typer

# The agent has its own parser, which also handles --help.
PASS_THROUGH_SETTINGS = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": [],
}


def run_agent(context: typer.Context) -> None:
    """Run the node agent: sensor to spool to hub."""
    # A new interpreter keeps the hub's modules out of the long-running agent's memory.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "hazecut_edge", *context.args])
