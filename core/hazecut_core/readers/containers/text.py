"""Decode users' files, whose encoding is unknown."""

import io
from pathlib import Path
from typing import IO

import chardet

from hazecut_core.errors import HazecutError

SAMPLE_BYTES = 32_000_000


def open_text(stream: IO[bytes], name: str, encoding: str | None = None) -> io.TextIOWrapper:
    """Wrap `stream` as text with universal newlines. A sample that is all ASCII means UTF-8.

    An undecodable byte becomes U+FFFD, so that it affects only its own cell. The reader then
    counts that cell as unreadable, or refuses the file if the cell is a sensor's name.
    """
    if encoding is None:
        detected = chardet.detect(
            stream.read(SAMPLE_BYTES + 1),
            max_bytes=SAMPLE_BYTES,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=False,
            compat_names=False,
        )["encoding"]
        encoding = "utf-8" if detected == "ascii" else detected
        stream.seek(0)
    if encoding is None:
        raise HazecutError(f"{name} does not look like text; if it is, give --encoding")
    try:
        return io.TextIOWrapper(stream, encoding, errors="replace")
    except LookupError:
        raise HazecutError(
            f"--encoding {encoding!r} is not a known encoding; try utf-8 or cp1252"
        ) from None


def read_text(path: Path) -> str:
    """Return the text of the user-edited file at `path`."""
    return open_text(io.BytesIO(path.read_bytes()), str(path)).read()
