"""A file cache of arrays, each keyed by a digest of all its inputs.

An entry is therefore never stale, and a lost file costs only recomputation.
"""

import hashlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from hazecut_core.atomic_files import write_atomically
from hazecut_core.errors import check_version

ArrayCache = dict[str, NDArray[Any]]

_FORMAT_VERSION = 1


def compute_digest(*parts: bytes) -> str:
    """Return 32 hexadecimal digits of the SHA-256 of the concatenated `parts`."""
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


def load_cache(path: Path) -> ArrayCache:
    """Load the cache at `path`. A missing or corrupt file yields an empty cache."""
    try:
        with path.open("rb") as file, np.load(file) as archive:
            check_version(str(path), int(archive["version"]), _FORMAT_VERSION)
            return dict(zip(archive["keys"].tolist(), archive["arrays"], strict=True))
    except (FileNotFoundError, BadZipFile, EOFError, ValueError):
        return {}


def save_cache(path: Path, cache: ArrayCache) -> None:
    """Atomically replace `path` with `cache`, whose arrays must have one shape."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, version=_FORMAT_VERSION, keys=list(cache), arrays=list(cache.values()))
