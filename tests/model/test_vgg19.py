"""The whole VGG-19 graph with seeded weights, Keras against both runtimes."""

import json
import os
import subprocess

import keras
import numpy as np
import pytest
from safetensors.numpy import save_file

from bench.seeded_vgg import write_seeded_weights
from hazecut_batch.clustering.kmeans import fit_kmeans
from hazecut_batch.cnn.export import export_network, load_network
from hazecut_batch.cnn.scoring import render_image, score_geis
from hazecut_batch.types.paper_features import select_top_classes
from hazecut_core.errors import HazecutError

TFLITE_RUNTIME_SCRIPT = """
import importlib.util, pathlib, sys, numpy, tflite_runtime
from hazecut_batch.cnn.scoring import score_geis
assert tflite_runtime.__version__ == "2.14.0" and not importlib.util.find_spec("ai_edge_litert")
numpy.save("softmax.npy", score_geis(pathlib.Path(sys.argv[1]), numpy.load("geis.npy"), {})[0])
"""


def render_rgb(geis):
    return np.stack([render_image(gei) for gei in geis])[..., None].repeat(3, axis=-1)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("vgg19") / "seeded.weights.h5"
    write_seeded_weights(path)
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def keras_model(weights):
    return keras.applications.VGG19(weights=str(weights))


@pytest.fixture(scope="module")
def expected(keras_model, geis):
    return keras_model.predict(
        keras.applications.vgg19.preprocess_input(render_rgb(geis[:18]) * 255)
    )


@pytest.fixture(scope="module")
def model_path(weights):
    path = weights.with_name("seeded.tflite")
    export_network(load_network("vgg19", weights), path)
    yield path
    path.unlink()


def test_litert_output_matches_keras(model_path, expected, geis):
    softmax, _ = score_geis(model_path, geis[:18], {})
    assert np.ptp(expected, axis=0).max() > 1e-2  # The GEIs do differ.
    assert softmax == pytest.approx(expected, rel=1e-3, abs=1e-7)
    for k in range(2, 7):
        litert_labels, keras_labels = (
            fit_kmeans(select_top_classes(values), k, 0, restarts=16)
            for values in (softmax, expected)
        )
        assert np.array_equal(
            litert_labels[:, None] == litert_labels, keras_labels[:, None] == keras_labels
        )


def test_tflite_runtime_output_matches_keras(model_path, expected, geis, tmp_path):
    np.save(tmp_path / "geis.npy", geis[:3])
    python = os.environ["HAZECUT_TFLITE_PYTHON"]
    subprocess.run([python, "-c", TFLITE_RUNTIME_SCRIPT, model_path], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "softmax.npy") == pytest.approx(expected[:3], rel=1e-3, abs=1e-7)


def test_timm_layout_is_loaded_with_its_preprocessing(keras_model, geis, tmp_path):
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    layer_indices = (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34)
    names = [
        *(f"features.{n}" for n in layer_indices),
        "pre_logits.fc1",
        "pre_logits.fc2",
        "head.fc",
    ]
    as_convolution = {"pre_logits.fc1": (7, 7, 512, 4096), "pre_logits.fc2": (1, 1, 4096, 4096)}
    tensors = {}
    for name, layer in zip(
        names, (layer for layer in keras_model.layers if layer.weights), strict=True
    ):
        kernel, tensors[f"{name}.bias"] = layer.get_weights()
        kernel = kernel.reshape(as_convolution.get(name, kernel.shape))
        torch_order = kernel.transpose(3, 2, 0, 1) if kernel.ndim == 4 else kernel.T
        tensors[f"{name}.weight"] = np.ascontiguousarray(torch_order)
    save_file(tensors, tmp_path / "model.safetensors")
    inputs = {"input_size": [3, 224, 224], "mean": mean, "std": std, "interpolation": "bilinear"}
    config = {"architecture": "vgg19", "num_classes": 1000, "pretrained_cfg": inputs}
    (tmp_path / "config.json").write_text(json.dumps(config))

    softmax = load_network("vgg19", tmp_path).predict(render_rgb(geis[:2])[..., :1])
    (tmp_path / "model.safetensors").unlink()
    assert softmax == pytest.approx(
        keras_model.predict((render_rgb(geis[:2]) - mean) / std), rel=1e-4
    )


def test_untrained_or_corrupt_weights_are_rejected(tmp_path):
    keras.applications.VGG19(weights=None).save_weights(path := tmp_path / "fresh.weights.h5")
    with pytest.raises(HazecutError, match="never trained"):
        load_network("vgg19", path)
    path.write_text("no weights")
    with pytest.raises(HazecutError, match=r"cannot load .*fresh"):
        load_network("vgg19", path)


def test_failed_download_lists_other_sources(monkeypatch):
    def raise_download_error(weights):
        assert weights == "imagenet"
        raise Exception("URL fetch failure")

    monkeypatch.setattr(keras.applications, "VGG19", raise_download_error)
    with pytest.raises(HazecutError, match=r"URL fetch failure.*timm/vgg19.tv_in1k.*--weights"):
        load_network("vgg19")
