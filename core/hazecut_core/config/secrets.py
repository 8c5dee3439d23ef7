"""Read a hub's secrets from the environment, or else from files with mode 0600."""

import os
import secrets
from pathlib import Path

from hazecut_core.atomic_files import write_private_file


def read_secret(data_directory: Path, name: str) -> str | None:
    """Return `$HAZECUT_<NAME>`, else the file `secrets/<name>` in `data_directory`, else None."""
    path = data_directory / "secrets" / name
    if value := os.environ.get(f"HAZECUT_{name.upper()}"):
        return value
    return path.read_text().strip() if path.exists() else None


def ensure_secret(data_directory: Path, name: str) -> str:
    """Return the secret `name`; if it is missing, generate it and save it in `data_directory`."""
    if (secret := read_secret(data_directory, name)) is None:
        secret = secrets.token_hex(24)
        (data_directory / "secrets").mkdir(0o700, parents=True, exist_ok=True)
        write_private_file(data_directory / "secrets" / name, secret.encode())
    return secret
