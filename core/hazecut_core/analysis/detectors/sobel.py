"""The paper's four 3 × 3 edge filters."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_FILTERS = np.array(
    [
        [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]],
        [[-1, -2, -1], [0, 0, 0], [1, 2, 1]],
        [[0, 1, 2], [-1, 0, 1], [-2, -1, 0]],
        [[-2, -1, 0], [-1, 0, 1], [0, 1, 2]],
    ],
    np.float64,
)


def compute_edge_responses(maps: NDArray[Any]) -> NDArray[np.float64]:
    """Return maps × (rows − 2) × (columns − 2) × 4 absolute responses; signed ones would cancel."""
    patches = sliding_window_view(maps, (3, 3), axis=(1, 2))
    responses: NDArray[np.float64] = np.tensordot(patches, _FILTERS, axes=((3, 4), (1, 2)))
    return np.abs(responses)
