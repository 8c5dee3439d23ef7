"""Convert pretrained weights to a `.tflite` file. Only the export needs TensorFlow."""

import contextlib
import io
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from hazecut_batch.cnn.models import DEFAULT_MODEL
from hazecut_batch.cnn.scoring import BATCH_SIZE, IMAGE_SIZE, INPUT_NAME
from hazecut_batch.cnn.winograd import apply_winograd
from hazecut_core.atomic_files import write_atomically
from hazecut_core.errors import HazecutError

_OTHER_SOURCES_HINT = (
    "Other sources of VGG-19: `hazecut model fetch timm/vgg19.tv_in1k` (Hugging Face), or --weights"
)


def load_network(name: str, weights: Path | None = None) -> keras.Model:
    """Build the model from a gray image in 0…1 to softmax, including the weights' preprocessing.

    `name` is "vgg19" or a timm model on Hugging Face. `weights` replaces the download with a
    Keras `.h5` file or a timm model's directory.
    """
    is_keras_vgg19 = name == DEFAULT_MODEL and not (weights and weights.is_dir())
    image = keras.Input((IMAGE_SIZE, IMAGE_SIZE, 1))
    rgb = keras.ops.concatenate([image * 255] * 3, axis=-1)
    try:
        softmax = (
            _apply_keras_vgg19(rgb, weights)
            if is_keras_vgg19
            else _apply_timm_model(rgb, name, weights)
        )
    # Keras reports a failed download as a bare Exception.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        hint = f" {_OTHER_SOURCES_HINT}" if is_keras_vgg19 and not weights else ""
        raise HazecutError(f"cannot load {weights or name}: {cause}{hint}") from error
    network = keras.Model(image, softmax)
    # Initializers set all biases to zero; trained biases are nonzero.
    if not any(np.any(variable.numpy()) for variable in network.weights if variable.name == "bias"):
        raise HazecutError(f"the weights in {weights or name} were never trained")
    return network


def export_network(network: keras.Model, path: Path) -> None:
    """Write `network` to the `.tflite` file `path`. This modifies `network`; do not reuse it."""
    apply_winograd(network)
    images = keras.Input((IMAGE_SIZE, IMAGE_SIZE, 1), batch_size=BATCH_SIZE, name=INPUT_NAME)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(images, network(images)))
    with contextlib.redirect_stdout(io.StringIO()):  # Keras prints every tensor.
        content = converter.convert()
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def _apply_keras_vgg19(rgb: keras.KerasTensor, weights: Path | None) -> keras.KerasTensor:
    classifier = keras.applications.VGG19(weights=str(weights or "imagenet"))
    return classifier(keras.applications.vgg19.preprocess_input(rgb))


def _apply_timm_model(
    rgb: keras.KerasTensor, name: str, weights_directory: Path | None
) -> keras.KerasTensor:
    import keras_hub

    preset = str(weights_directory.resolve()) if weights_directory else f"hf://{name}"
    classifier = keras_hub.models.ImageClassifier.from_preset(preset)
    converter = classifier.preprocessor.image_converter
    scaled = keras.layers.Rescaling(converter.scale, converter.offset)(rgb)
    return keras.layers.Softmax()(classifier(scaled))
