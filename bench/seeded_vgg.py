"""VGG-19's whole graph with seeded weights, for timing it and for comparing runtimes.

Its output means nothing about air, so it is never written where hazecut looks for models.
"""

from pathlib import Path

import keras
import numpy as np

# Keras feeds VGG-19 pixels of about ±128, which would saturate the softmax of untrained weights.
_PIXEL_SCALE = 1 / 48


def write_seeded_weights(path: Path) -> None:
    rng = np.random.default_rng(0)
    network = keras.applications.VGG19(weights=None)
    for index, layer in enumerate(layer for layer in network.layers if layer.weights):
        shape = layer.kernel.shape
        std = np.sqrt(2 / np.prod(shape[:-1])) * (1 if index else _PIXEL_SCALE)
        layer.kernel.assign(rng.standard_normal(shape, np.float32) * np.float32(std))
        layer.bias.assign(rng.normal(0, 0.01, shape[-1]))
    network.save_weights(path)
