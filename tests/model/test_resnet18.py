"""ResNet-18 with its real weights, from the download to clusters."""

import subprocess
import sys

import keras
import keras_hub
import numpy as np
import polars as pl
import pytest
import tensorflow as tf

from hazecut_batch.cnn import scoring
from hazecut_batch.cnn.models import find_model
from hazecut_batch.nightly.runner import run_batch
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import DAY
from hazecut_core.storage.factory import open_store
from tests.support.batch_hub import READINGS, TOWN, store_analysis, write_settings


@pytest.fixture(scope="module", autouse=True)
def model_path(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HAZECUT_MODELS", str(tmp_path_factory.mktemp("models")))
        subprocess.run([sys.executable, "-m", "hazecut", "model", "fetch", "resnet18"], check=True)
        yield find_model("resnet18")


def test_exported_model_includes_preprocessing(model_path, geis):
    classifier = keras_hub.models.ImageClassifier.from_preset("hf://timm/resnet18.a1_in1k")
    pixels = np.stack([scoring.render_image(gei) * 255 for gei in geis[:6]])[..., None].repeat(
        3, -1
    )
    expected = keras.ops.softmax(classifier.predict(pixels)).numpy()
    assert scoring.score_geis(model_path, geis[:6], {})[0] == pytest.approx(expected, rel=1e-3)


def test_analyze_fills_type_cnn(hazecut, tmp_path):
    write_settings(tmp_path)
    READINGS.write_parquet(tmp_path / "readings.parquet")
    hazecut("analyze", "readings.parquet", "--sensors", "sensors.csv", "--out", "out", "--types", 3)
    assert set(pl.read_csv(tmp_path / "out/episodes.csv")["type_cnn"]) == {1, 2, 3}


def test_nightly_run_scores_only_uncached_geis(tmp_path, monkeypatch):
    batch_sizes, run_model = [], scoring._run_model
    monkeypatch.setattr(
        scoring,
        "_run_model",
        lambda *arguments: batch_sizes.append(len(arguments[1])) or run_model(*arguments),
    )
    settings = write_settings(tmp_path)
    with open_store(settings) as store:
        for end in (TOWN.end - 2 * DAY, TOWN.end, TOWN.end):
            store_analysis(store, settings.sites[0], end)
            typing = run_batch(settings, store, end)["puli"].typing
    assert batch_sizes[0] > 20
    assert 0 < sum(batch_sizes[1:]) == batch_sizes[-1] < 8
    assert typing.indices.filter(features="cnn")["k"].to_list() == list(range(2, 10))
    assert typing.episodes["type_cnn"].null_count() == 0


def test_foreign_or_truncated_model_file_is_rejected(tmp_path, geis):
    path, image = tmp_path / "other.tflite", keras.Input((4,))
    other = keras.Model(image, keras.layers.Dense(2)(image))
    path.write_bytes(tf.lite.TFLiteConverter.from_keras_model(other).convert())
    with pytest.raises(HazecutError, match="was not exported by"):
        scoring.score_geis(path, geis, {})
    path.write_text("half a download")
    with pytest.raises(HazecutError, match="cannot be loaded"):
        scoring.score_geis(path, geis, {})
