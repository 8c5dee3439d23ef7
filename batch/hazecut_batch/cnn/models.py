"""Locate exported model files."""

import os
from pathlib import Path

from hazecut_core.errors import HazecutError

DEFAULT_MODEL = "vgg19"


def get_model_directory() -> Path:
    """Return `$HAZECUT_MODELS`, or the default directory of exported models."""
    return Path(os.environ.get("HAZECUT_MODELS") or "~/.local/share/hazecut/models").expanduser()


def get_model_path(name: str) -> Path:
    """Return the export path of the model `name`, without any `OWNER/` prefix."""
    return get_model_directory() / f"{name.rpartition('/')[2]}.tflite"


def find_model(choice: str | None, base_directory: Path = Path()) -> Path | None:
    """Resolve `choice`: a model's name, a `.tflite` path from `base_directory`, or "none".

    If `choice` is None, return VGG-19, else the most recently fetched model, else None.
    """
    if choice == "none":
        return None
    if choice is None:
        model_paths = get_model_directory().glob(
            "[!.]*.tflite"
        )  # Skips an export's temporary file.
        return max(
            model_paths,
            key=lambda file: (file.stem == DEFAULT_MODEL, file.stat().st_mtime),
            default=None,
        )
    path = base_directory / choice if choice.endswith(".tflite") else get_model_path(choice)
    if not path.is_file():
        raise HazecutError(f"there is no model at {path}: `hazecut model fetch` makes one")
    return path
