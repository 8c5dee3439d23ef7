"""Options shared by several commands."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("hazecut.toml")

Config = Annotated[Path, typer.Option("--config", metavar="FILE", help="The hub's settings.")]
SiteName = Annotated[
    str | None, typer.Option("--site", metavar="NAME", help="Needed if there are several sites.")
]
