"""Read labelled episode boundaries."""

from pathlib import Path

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.readers.headers import ROLE_PATTERNS
from hazecut_core.readers.lists.reader import parse_list_times, read_list
from hazecut_core.readers.options import ReadOptions

_COLUMNS = {
    "start": ("start(time)?(utc)?", *ROLE_PATTERNS["time"], "boundary"),
    "settled": ("settled",),
    "end": ("end(time)?(utc)?",),
}


def read_labels(path: Path, options: ReadOptions | None = None) -> pl.DataFrame:
    """Return `start` and `settled` of each labelled transition in `path`, sorted.

    The file lists boundaries (`time`) or whole episodes (`start`, `end`), of which the first
    follows no transition. `settled` defaults to `start`.
    """
    options = options or ReadOptions()
    rows = read_list(path, _COLUMNS, ["start"], options)
    rows = rows.filter(pl.col("start").cast(pl.String).str.contains(r"\d"))
    start = parse_list_times(rows, "start", options)
    settled = (
        parse_list_times(rows, "settled", options).fill_null(start) if "settled" in rows else start
    )
    if len(invalid := settled.filter(settled < start)):
        raise HazecutError(f"{path}: `settled` is {invalid[0]}, which is before its `start`")
    labels = pl.DataFrame({"start": start, "settled": settled}).unique().sort("start", "settled")
    return labels.slice(1) if "end" in rows else labels
