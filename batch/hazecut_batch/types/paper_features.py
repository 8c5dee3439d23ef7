"""The Puli paper's three feature sets of a GEI: HV, BoW and CNN."""

import numpy as np

from hazecut_batch.clustering.kmeans import Rows
from hazecut_batch.cnn.scoring import Softmax
from hazecut_core.analysis.detectors.sobel import compute_edge_responses
from hazecut_core.analysis.levels import LEVEL_COUNT
from hazecut_core.model.results import CellMap

CNN_CLASSES = 20


def compute_histogram_vectors(geis: CellMap) -> Rows:
    """HV: count the cells at each level in each of `geis`."""
    levels = np.floor(geis + 0.5)[..., None] == np.arange(1, LEVEL_COUNT + 1)
    return np.asarray(levels.sum(axis=(1, 2)), np.float64)


def compute_bags_of_words(geis: CellMap) -> Rows:
    """BoW: sum four edge filters' responses over each quadrant of each of `geis`."""
    # Quadrants overlap where the grid is odd, or too small for a filter to fit in a half.
    side = max(3, (geis.shape[1] + 1) // 2)
    halves = (slice(None, side), slice(-side, None))
    quadrants = (geis[:, rows, columns] for rows in halves for columns in halves)
    return np.hstack([compute_edge_responses(quadrant).sum(axis=(1, 2)) for quadrant in quadrants])


def select_top_classes(softmax: Softmax) -> Rows:
    """CNN: select the columns of `softmax` (GEIs × classes) with the largest sums."""
    values = softmax.astype(np.float64)
    return values[:, np.sort(values.sum(axis=0).argsort()[-CNN_CLASSES:])]
