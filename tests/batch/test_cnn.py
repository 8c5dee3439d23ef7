"""Model lookup and image rendering. Tests that need TensorFlow are in tests/model."""

import os

import numpy as np
import pytest

from hazecut_batch.cnn.models import find_model
from hazecut_batch.cnn.scoring import render_image
from hazecut_core.errors import HazecutError


def test_vgg19_takes_precedence_over_latest_model(tmp_path, monkeypatch):
    monkeypatch.setenv("HAZECUT_MODELS", str(tmp_path))
    assert find_model(None) is None
    for age, name in enumerate([".half.written", "resnet50", "resnet18", "vgg19"]):
        path = tmp_path / f"{name}.tflite"
        path.touch()
        os.utime(path, (0, 100 - age))
        assert find_model(None) == {0: None, 3: path}.get(age, tmp_path / "resnet50.tflite")
    assert find_model("resnet18") == find_model("resnet18.tflite", tmp_path)
    assert find_model("none") is None
    with pytest.raises(HazecutError, match=r"no model at .*vgg16.tflite"):
        find_model("vgg16")


def test_image_scales_levels_to_unit_range_with_north_up():
    gei = np.ones((10, 10))
    gei[0, -1], gei[-1, 0] = 10, 5.5
    image = render_image(gei)
    assert image.shape == (224, 224)
    assert (image[:22, -22:] == 1).all()
    assert (image[-22:, :22] == 0.5).all()
    assert image.sum() == 22 * 22 * 1.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["../vgg"], "must be vgg19, resnet18 or OWNER/MODEL"), (["--weights", "w.h5"], "no weights")],
)
def test_fetch_validates_arguments_before_importing_tensorflow(hazecut, arguments, cause):
    assert cause in hazecut("model", "fetch", *arguments, check=False).stderr
