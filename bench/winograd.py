"""VGG-19 on LiteRT: CPU time of the export with Winograd's convolutions against the plain graph.

Needs the `model` extra. The weights are seeded, which changes no timing.
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from bench.seeded_vgg import write_seeded_weights
from bench.timing import format_ratio, format_spread, measure_interleaved, print_table
from hazecut_batch.cnn import export

ROUNDS = 8


def load_interpreter(model_path, thread_count):
    interpreter = Interpreter(str(model_path), num_threads=thread_count)
    interpreter.allocate_tensors()
    details = interpreter.get_input_details()[0]
    images = np.random.default_rng(0).random(details["shape"], np.float32)
    interpreter.set_tensor(details["index"], images)
    interpreter.invoke()  # Warm-up.
    return interpreter


def measure_cpu_seconds(interpreter):
    started = time.process_time()
    interpreter.invoke()
    return time.process_time() - started


def measure_row(model_paths, thread_count):
    measures = {
        name: partial(measure_cpu_seconds, load_interpreter(path, thread_count))
        for name, path in model_paths.items()
    }
    plain, winograd = measure_interleaved(measures, ROUNDS).values()
    times = (format_spread(seconds, unit=" s") for seconds in (plain, winograd))
    return [thread_count, *times, format_ratio(plain, winograd)]


def main():
    with tempfile.TemporaryDirectory() as directory:
        weights = Path(directory, "seeded.weights.h5")
        write_seeded_weights(weights)
        paths = {name: Path(directory, f"{name}.tflite") for name in ("plain", "winograd")}
        with patch.object(export, "apply_winograd"):
            export.export_network(export.load_network("vgg19", weights), paths["plain"])
        export.export_network(export.load_network("vgg19", weights), paths["winograd"])
        print_table(
            ["Threads", "Plain graph", "Winograd", "Speedup"],
            [measure_row(paths, thread_count) for thread_count in (1, 2)],
        )


if __name__ == "__main__":
    main()
