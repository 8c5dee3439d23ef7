"""Write files atomically: a reader sees the old content or the new, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yield an empty file with `mode`, which replaces `path` unless the block raises."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    temporary_path.touch(mode, exist_ok=False)
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_private_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, with mode 0600."""
    with write_atomically(path, 0o600) as temporary_path:
        temporary_path.write_bytes(content)
