import tomllib

import polars as pl
import pytest

from hazecut_core.analysis.detectors.scoring import Score, Transition, score_events, score_frames
from hazecut_core.analysis.settings import DETECTORS
from hazecut_core.model.time import HOUR, format_iso
from hazecut_core.simulation import Town
from hazecut_core.spreadsheet import write_csv

TOWN = Town(seed=8, hours=500, sensors=16)


def to_seconds(*hours):
    return [hour * HOUR for hour in hours]


@pytest.mark.parametrize(
    ("found", "matched"), [([9], 1), ([8], 0), ([13], 1), ([10, 11], 1), ([13, 13], 2), ([16], 0)]
)
def test_events_match_one_to_one_from_an_hour_before_to_an_hour_after(found, matched):
    labels = [Transition(*to_seconds(10, 12)), Transition(*to_seconds(14, 14))]
    assert score_events(to_seconds(*found), labels) == Score(matched, len(found), 2)


def test_papers_count_takes_every_frame_of_a_soft_cut():
    score = score_frames(to_seconds(9, 11), [Transition(*to_seconds(10, 12))])
    assert (score.precision, score.recall, score.f1) == (1 / 2, 1 / 3, 2 / 5)


@pytest.fixture
def evaluate(hazecut, tmp_path):
    write_csv(
        TOWN.generate_readings().with_columns(pm25_cf1="pm25", humidity=50),
        tmp_path / "readings.csv",
    )
    write_csv(pl.DataFrame(TOWN.locations).drop("since"), tmp_path / "sensors.csv")

    def run(times, *options, **keywords):
        (tmp_path / "labels.csv").write_text("\n".join(["time", *map(format_iso, times)]))
        inputs = ["readings.csv", "--sensors", "sensors.csv", "--labels", "labels.csv"]
        return hazecut("evaluate", *inputs, *options, **keywords)

    return run


def test_evaluate_scores_every_detector_and_suggests_settings(evaluate, tmp_path):
    (tmp_path / "hazecut.toml").write_text(
        '[[site]]\nname = "puli"\ncentre = [23.97, 120.97]\nsize_km = 8\nsensors = "sensors.csv"\n'
        '[site.analysis]\ndetector = "ed"\nthreshold = 900\nhumidity_correction = "barkjohn2021"\n'
    )
    starts = [episode.start for episode in TOWN.episodes[1:]]
    output = evaluate(starts, "--config", "hazecut.toml", "--out", "scores.csv").stdout
    scores = pl.read_csv(tmp_path / "scores.csv")
    assert scores["detector"].to_list() == list(DETECTORS)
    assert scores["f1"][0] > 0.9 > scores["f1"][1:].max()
    suggested = tomllib.loads(output[output.index("[site.analysis]") :])
    assert suggested["site"]["analysis"]["detector"] == "contrast"


def test_few_labels_score_only_the_time_that_they_span(evaluate, tmp_path):
    starts = [episode.start for episode in TOWN.episodes[5:9]]
    output = evaluate([*starts, TOWN.end + 99 * HOUR], "--out", "scores.csv").stdout
    assert "left out 1 at hours with no frame" in output
    assert "takes at least 10 labels" in output
    assert pl.read_csv(tmp_path / "scores.csv")["found"][0] <= 4


@pytest.mark.parametrize(
    ("times", "cause"), [([TOWN.end + 99 * HOUR], "no label falls on a frame"), ([], "no boundary")]
)
def test_labels_without_a_matching_frame_are_rejected(evaluate, tmp_path, times, cause):
    completed = evaluate(times, "--out", "scores.csv", check=False)
    assert completed.returncode == 1
    assert cause in completed.stderr
    assert not (tmp_path / "scores.csv").exists()
