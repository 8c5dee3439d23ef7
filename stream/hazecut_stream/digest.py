"""Short, stable digests for lock file names and ids."""

import hashlib


def compute_digest(*parts: object) -> str:
    """Return 12 hex digits from the `repr` of `parts`. Stored ids depend on this exact result."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
