"""3 × 3 convolutions with a quarter of the multiplications: Winograd's F(4 × 4, 3 × 3).

LiteRT convolves directly. 8-bit quantization would also be faster, but it changes the clusters;
this rewrite changes only the rounding. `bench.winograd` measures the speedup.
"""

from functools import partial

import keras
import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_TILE_SIZE = 4
_MIN_CHANNELS = 128  # With fewer, gathering the tiles costs more than it saves.

# Along both axes, a tile's output is
# _OUTPUT_TRANSFORM · ((_KERNEL_TRANSFORM · kernel) × (_INPUT_TRANSFORM · patch)).
_INPUT_TRANSFORM = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_OUTPUT_TRANSFORM = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def apply_winograd(network: keras.Model) -> None:
    """Replace the eligible convolutions of `network`, for an export with a fixed batch size."""
    for layer in network.layers:
        if isinstance(layer, keras.Model):
            apply_winograd(layer)
        elif isinstance(layer, keras.layers.Conv2D) and _is_eligible(layer):
            layer.convolution_op = partial(_convolve_tiles, layer.kernel.numpy())


def _is_eligible(layer: keras.layers.Conv2D) -> bool:
    geometry = (layer.kernel_size, layer.strides, layer.dilation_rate, layer.padding, layer.groups)
    _, side, _, channel_count = layer.input.shape
    has_whole_tiles = side is not None and side % _TILE_SIZE == 0
    return (
        geometry == ((3, 3), (1, 1), (1, 1), "same", 1)
        and has_whole_tiles
        and channel_count >= _MIN_CHANNELS
    )


def _convolve_tiles(
    kernel: NDArray[np.float32], images: tf.Tensor, _kernel_tensor: object
) -> tf.Tensor:
    # All dimensions are explicit, because the converter infers -1 wrongly in these shapes.
    batch_size, side, _, channel_count = images.shape
    grid, filter_count = (batch_size, side // _TILE_SIZE, side // _TILE_SIZE), kernel.shape[-1]
    pixel_indices = np.arange(batch_size * (side + 2) ** 2, dtype=np.int32).reshape(
        batch_size, side + 2, side + 2
    )
    patch_indices = sliding_window_view(pixel_indices, (6, 6), axis=(1, 2))[
        :, ::_TILE_SIZE, ::_TILE_SIZE
    ].reshape(-1, 36)
    padded = tf.reshape(
        tf.pad(images, [[0, 0], [1, 1], [1, 1], [0, 0]]), (pixel_indices.size, channel_count)
    )
    inputs = tf.matmul(_expand_to_2d(_INPUT_TRANSFORM), tf.gather(padded, patch_indices))
    # A 1 × 1 convolution in 36 groups gives each of a patch's 36 terms its own weights.
    weights = _expand_to_2d(_KERNEL_TRANSFORM) @ kernel.reshape(
        9, channel_count, filter_count
    ).swapaxes(0, 1)
    weights = weights.reshape(1, 1, channel_count, 36 * filter_count)
    products = tf.nn.conv2d(tf.reshape(inputs, (*grid, 36 * channel_count)), weights, 1, "VALID")
    tiles = tf.matmul(
        _expand_to_2d(_OUTPUT_TRANSFORM),
        tf.reshape(products, (len(patch_indices), 36, filter_count)),
    )
    return tf.nn.depth_to_space(
        tf.reshape(tiles, (*grid, _TILE_SIZE**2 * filter_count)), _TILE_SIZE
    )


def _expand_to_2d(matrix: NDArray[np.number]) -> NDArray[np.float32]:
    return np.kron(matrix, matrix)[None].astype(np.float32)
