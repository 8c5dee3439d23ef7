"""Command-line options that select a period by local days."""

from typing import Annotated

import typer

FirstDay = Annotated[
    str | None, typer.Option("--from", metavar="DAY", help="The first day, such as 2026-01-05.")
]
LastDay = Annotated[
    str | None, typer.Option("--to", metavar="DAY", help="The last day, which is included.")
]
Month = Annotated[
    str | None, typer.Option("--month", metavar="MONTH", help="A whole month, such as 2026-01.")
]
