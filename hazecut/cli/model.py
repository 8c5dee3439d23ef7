"""`hazecut model`: export a pretrained CNN."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from hazecut.progress import show_progress
from hazecut_batch.cnn.models import DEFAULT_MODEL, get_model_path
from hazecut_core.errors import HazecutError

app = typer.Typer(help="The CNN behind type_cnn.", no_args_is_help=True, rich_markup_mode=None)

_SHORT_NAMES = {"resnet18": "timm/resnet18.a1_in1k"}


@app.command()
def fetch(
    name: Annotated[
        str, typer.Argument(help="vgg19, resnet18, or a timm model on Hugging Face: OWNER/MODEL.")
    ] = DEFAULT_MODEL,
    weights: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Download nothing: take Keras's .h5 file of VGG-19, or a timm model's directory.",
        ),
    ] = None,
) -> None:
    """Export a pretrained CNN to a .tflite file, which `analyze` and the batch then use."""
    name = name.removeprefix("hf://")
    source = _SHORT_NAMES.get(name, name)
    if source != DEFAULT_MODEL and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        raise HazecutError(f"the model must be vgg19, resnet18 or OWNER/MODEL, not {name!r}")
    if weights and not weights.exists():
        raise HazecutError(f"there are no weights at {weights} (--weights)")
    if not (find_spec("tensorflow") and find_spec("keras_hub")):
        raise HazecutError(
            "exporting a model needs TensorFlow: pip install '.[model]' in the checkout"
        )
    os.environ |= {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3"}
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # oneDNN logs a notice when enabled.
    path = get_model_path(name)
    with show_progress("Exporting"):
        from hazecut_batch.cnn.export import export_network, load_network

        export_network(load_network(source, weights), path)
    print(f"Wrote the model {path.stem} to {path} ({path.stat().st_size / 1e6:.0f} MB).")
