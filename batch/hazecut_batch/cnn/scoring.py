"""Compute the softmax values of GEIs with an exported model."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazecut_batch.cache import ArrayCache, compute_digest
from hazecut_core.analysis.levels import LEVEL_COUNT
from hazecut_core.errors import HazecutError
from hazecut_core.model.results import CellMap

IMAGE_SIZE = 224
BATCH_SIZE = 4  # The dense layers are memory-bound, so a batch amortizes reading their weights.
_MIN_GEIS_FOR_TWO_INTERPRETERS = 100
# The name of the input tensor. Increment its version when the meaning of the input changes.
INPUT_NAME = "gei_v1"

Softmax = NDArray[np.float32]


def render_image(gei: CellMap) -> NDArray[np.float32]:
    """Upscale `gei` by nearest neighbor, as in the paper: level 1 is 0 (black), level 10 is 1."""
    rows, columns = (
        ((np.arange(IMAGE_SIZE) + 0.5) * size / IMAGE_SIZE).astype(int) for size in gei.shape
    )
    return np.asarray((gei[np.ix_(rows, columns)] - 1) / (LEVEL_COUNT - 1), np.float32)


def score_geis(model_path: Path, geis: CellMap, cache: ArrayCache) -> tuple[Softmax, ArrayCache]:
    """Return one softmax row per map of `geis`, and the `cache` for the next call.

    The model at `model_path` runs only on GEIs that are not in `cache`.
    """
    file_status = model_path.stat()  # Hashing the file would take longer than a night's scoring.
    model_version = repr((model_path.name, file_status.st_size, file_status.st_mtime_ns)).encode()
    keys = [compute_digest(model_version, gei.tobytes()) for gei in geis]
    uncached = {key: gei for key, gei in zip(keys, geis, strict=True) if key not in cache}
    if uncached:
        cache = cache | dict(
            zip(uncached, _run_model(model_path, list(uncached.values())), strict=True)
        )
    return np.array([cache[key] for key in keys]), {key: cache[key] for key in keys}


def _run_model(model_path: Path, geis: list[CellMap]) -> list[Softmax]:
    # Some operators are single-threaded, so a second interpreter improves CPU utilization.
    # It loads its own copy of the weights, which pays off only for many GEIs.
    core_count = os.cpu_count() or 1
    interpreter_count = min(core_count, 2) if len(geis) >= _MIN_GEIS_FOR_TWO_INTERPRETERS else 1
    partition_size = -(-len(geis) // interpreter_count)
    partitions = [
        geis[start : start + partition_size] for start in range(0, len(geis), partition_size)
    ]
    with ThreadPoolExecutor(interpreter_count) as pool:
        results = pool.map(
            lambda partition: list(
                _run_interpreter(model_path, partition, core_count // interpreter_count)
            ),
            partitions,
        )
        return list(chain.from_iterable(results))


def _run_interpreter(model_path: Path, geis: list[CellMap], thread_count: int) -> Iterator[Softmax]:
    try:
        interpreter = _import_runtime().Interpreter(str(model_path), num_threads=thread_count)
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise HazecutError(
            f"{model_path} cannot be loaded: {str(error).splitlines()[0]}"
        ) from error
    input_details, output_details = (
        interpreter.get_input_details()[0],
        interpreter.get_output_details()[0],
    )
    if not input_details["name"].removesuffix(":0").endswith(INPUT_NAME):
        raise HazecutError(f"{model_path} was not exported by this version's `hazecut model fetch`")
    for start in range(0, len(geis), BATCH_SIZE):
        images = [render_image(gei) for gei in geis[start : start + BATCH_SIZE]]
        interpreter.set_tensor(input_details["index"], np.resize(images, input_details["shape"]))
        interpreter.invoke()
        yield from interpreter.get_tensor(output_details["index"])[: len(images)]


def _import_runtime() -> Any:
    # LiteRT is the successor of tflite-runtime, with the same interface.
    for package in ("ai_edge_litert", "tflite_runtime"):
        if find_spec(package):
            return import_module(f"{package}.interpreter")
    raise HazecutError("running a model needs LiteRT: pip install '.[cnn]' in the checkout")
