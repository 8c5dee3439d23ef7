"""VGG-19 on a year's GEIs: the exported file on LiteRT against Keras's `predict`.

Needs the `model` extra. The weights are seeded, which changes no timing.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from bench.datasets import load_krakow, require_data
from bench.seeded_vgg import write_seeded_weights
from bench.timing import print_table
from bench.types import compute_frames_and_episodes
from hazecut_batch.clustering.kmeans import fit_kmeans
from hazecut_batch.cnn.export import export_network, load_network
from hazecut_batch.cnn.scoring import render_image, score_geis
from hazecut_batch.types.grouping import RESTARTS
from hazecut_batch.types.paper_features import select_top_classes
from hazecut_core.analysis.episodes.segmentation import compute_episode_means


def _time_call(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--geis", type=int, help="take only this many, spread over the year")
    gei_count = parser.parse_args().geis
    require_data()
    frames, episodes = compute_frames_and_episodes(load_krakow())
    geis = compute_episode_means(frames.time, frames.level, episodes)
    if gei_count:
        geis = geis[np.linspace(0, len(geis) - 1, gei_count).astype(int)]
    images = np.stack([render_image(gei) for gei in geis])[..., None]

    with tempfile.TemporaryDirectory() as directory:
        weights, model = Path(directory, "seeded.weights.h5"), Path(directory, "seeded.tflite")
        write_seeded_weights(weights)
        export_network(load_network("vgg19", weights), model)
        network = load_network("vgg19", weights)
        network.predict(images[:2], verbose=0)  # Warm-up: excludes loading and tracing.
        # Keras runs half before and half after LiteRT, to cancel drift in CPU speed.
        halves = np.array_split(images, 2)
        first, first_seconds = _time_call(network.predict, halves[0], verbose=0)
        (litert_softmax, distinct), litert_seconds = _time_call(score_geis, model, geis, {})
        second, second_seconds = _time_call(network.predict, halves[1], verbose=0)
        keras_softmax = np.concatenate([first, second])

    counts = f"{len(geis)}, {len(distinct)} distinct"
    speed = f"{(first_seconds + second_seconds) / litert_seconds:.2f}×"
    print_table(
        ["GEIs", "Keras `predict`", "LiteRT, loading included", "Speed"],
        [
            [
                counts,
                f"{first_seconds:.0f} s + {second_seconds:.0f} s",
                f"{litert_seconds:.0f} s",
                speed,
            ]
        ],
    )
    min_rand_index = min(
        adjusted_rand_score(
            *(
                fit_kmeans(select_top_classes(softmax), k, 0, restarts=RESTARTS)
                for softmax in (litert_softmax, keras_softmax)
            )
        )
        for k in range(2, 10)
    )
    print(
        f"Softmax differs by {np.abs(litert_softmax - keras_softmax).max():.0e} at most. ", end=""
    )
    print(f"The lowest adjusted Rand index of their clusters, k = 2 to 9, is {min_rand_index:.3f}.")


if __name__ == "__main__":
    main()
