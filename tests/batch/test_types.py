"""Episode types: clustering, features, descriptions, numbering and quality."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from bench.datasets import load_krakow, load_labeled_town
from bench.types import compute_agreement, compute_frames_and_episodes, read_true_kinds
from hazecut_batch.types.numbering import assign_type_numbers
from hazecut_batch.types.paper_features import (
    compute_bags_of_words,
    compute_histogram_vectors,
    select_top_classes,
)
from hazecut_batch.types.pipeline import (
    NO_MODEL_NOTE,
    EpisodeMaps,
    classify_episodes,
    classify_maps,
)
from hazecut_core.analysis.episodes.matching import match_type
from hazecut_core.analysis.levels import to_levels
from hazecut_core.analysis.records import Episode
from hazecut_core.errors import HazecutError
from hazecut_core.model.time import HOUR
from tests.support.analyzed_town import TOWN, analyze_town, get_true_kinds


@pytest.fixture(scope="module")
def typing():
    return classify_episodes(*analyze_town(), TOWN.area, "UTC")


def classify_fields(fields, hours=6, timezone="UTC", count=None, **options):
    """Classify consecutive episodes of `hours` hours, one per mean PM2.5 map in `fields`."""
    starts = TOWN.start + np.arange(len(fields)) * hours * HOUR
    episodes = [
        Episode(int(start), int(start) + hours * HOUR, field.mean(), field.max())
        for start, field in zip(starts, fields, strict=True)
    ]
    area = replace(TOWN.area, cells=fields.shape[1])
    maps = EpisodeMaps(episodes, to_levels(fields).astype(float), fields, area, timezone)
    return classify_maps(maps, None, count=count, seed=0, **options)


def test_six_simulated_kinds_are_recovered_with_their_regions(typing):
    kinds = get_true_kinds(analyze_town()[0].time)
    hourly = typing.episodes["type"].to_numpy().repeat(typing.episodes["hours"])
    assert adjusted_rand_score(kinds, hourly) > 0.88
    names = {
        pl.Series(kinds[hourly == episode_type.number]).mode()[0]: episode_type.name
        for episode_type in typing.types
    }
    assert names.pop("inflow").endswith(", west")  # It lies between haze and smog.
    assert names == {
        "clean": "clean air",
        "haze": "smog",
        "traffic": "haze, centre",
        "field fires": "haze, south-east",
        "northern slope": "haze, north",
    }
    means = [episode_type.mean_pm25 for episode_type in typing.types]
    assert means == sorted(means)


def test_gei_is_mean_of_level_maps(typing):
    frames, episodes = analyze_town()
    in_episode = (frames.time >= episodes[5].start) & (frames.time < episodes[5].end)
    assert typing.geis[5] == pytest.approx(frames.level[in_episode].mean(axis=0))


def test_each_feature_set_is_scored_for_k_2_to_9_and_best_sc_is_selected(typing):
    assert typing.notes == [NO_MODEL_NOTE]
    assert typing.episodes["type_cnn"].count() == 0
    for features in ("hv", "bow"):
        rows = typing.indices.filter(features=features)
        assert rows["k"].to_list() == list(range(2, 10))
        assert rows.filter("chosen")["sc"].to_list() == [rows["sc"].max()]
        assert typing.episodes[f"type_{features}"].n_unique() == rows.filter("chosen")["k"].item()


def test_paper_option_classifies_by_hv():
    result = classify_episodes(*analyze_town(), TOWN.area, "UTC", count=12, paper=True)
    assert result.episodes["type"].to_list() == result.episodes["type_hv"].to_list()
    assert len(result.types) == 12


def test_paper_features_match_hand_computed_values():
    gei = np.ones((1, 10, 10))
    gei[0, :5, 7:] = 2.5  # A vertical edge in the north-east quadrant.
    assert compute_histogram_vectors(gei).tolist() == [[85, 0, 15, 0, 0, 0, 0, 0, 0, 0]]
    words = compute_bags_of_words(gei).reshape(4, 4)
    assert words.tolist() == [[0] * 4, [36, 0, 27, 27], [0] * 4, [0] * 4]
    softmax = np.zeros((2, 1000), np.float32)
    softmax[0, 100:115], softmax[1, 500:515] = 0.5, np.linspace(0.1, 0.4, 15)
    assert select_top_classes(softmax)[1].tolist() == [0] * 15 + softmax[1, 510:515].tolist()


def test_description_reports_level_duration_and_local_time():
    levels = np.tile([8.0, 8.0, 90.0], 20) * np.random.default_rng(0).uniform(0.98, 1.02, 60)
    smog = classify_fields(
        levels[:, None, None] * np.ones((10, 10)), 8, "Asia/Taipei", count=2
    ).types[1]
    assert smog.description == (
        "PM2.5 averages 89 to 91 µg/m³ and is even across the area. It lasts 8 hours."
    )
    assert smog.by_hour == (20,) * 8 + (0,) * 16
    assert smog.by_month == (160,) + (0,) * 11


def test_type_is_named_clean_only_if_nearly_all_its_episodes_are():
    levels = np.random.default_rng(0).uniform([5, 150], [20, 200], (30, 2)).ravel()
    mixed, clean = (
        classify_fields(scale * levels[:, None, None] * np.ones((4, 4)), count=2).types[0]
        for scale in (1, 0.7)
    )
    assert mixed.mean_pm25 < 15
    assert (mixed.name, clean.name) == ("light haze", "clean air")


def test_names_of_thirty_types_are_unique():
    levels = np.random.default_rng(0).uniform(20, 26, 200)
    types = classify_fields(levels[:, None, None] * np.ones((3, 3)), count=30).types
    assert len({episode_type.name for episode_type in types}) == 30


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([None, 2, 3, 7]), st.sampled_from([3, 5, 10]))
def test_no_type_mixes_clean_air_with_heavy_smog(seed, count, cells):
    rng = np.random.default_rng(seed)
    fields = np.exp(rng.normal(3, 1, (40, 1, 1)) + rng.normal(0, 0.7, (40, cells, cells)))
    means = pl.col("mean_pm25")
    ranges = (
        classify_fields(fields, count=count)
        .episodes.group_by("type")
        .agg(means.min(), top=means.max())
    )
    assert ranges["type"].count() == len(ranges) >= 2
    assert ranges.filter(means < 15, pl.col("top") >= 71).is_empty()


@pytest.mark.parametrize(
    ("fields", "count", "note"),
    [
        (np.ones((0, 10, 10)), None, "need 8 different episodes, not 0"),
        (np.ones((50, 10, 10)), None, "need 8 different episodes, not 1"),
        (np.arange(10.0)[:, None, None] * np.ones((10, 10)), 12, "need 13 different episodes"),
    ],
)
def test_insufficient_episodes_yield_note_and_no_types(fields, count, note):
    result = classify_fields(fields, count=count)
    assert not result.types
    assert result.episodes["type"].count() == 0
    assert note in result.notes[0]


def test_identical_geis_leave_type_hv_empty():
    result = classify_fields(
        np.random.default_rng(0).uniform(1, 9, (20, 10, 10))
    )  # All at level 1.
    assert result.types
    assert result.episodes["type_hv"].count() == 0
    assert "too alike for HV" in result.notes[0]


def test_type_count_out_of_range_is_rejected():
    with pytest.raises(HazecutError, match="from 2 to 30, not 1"):
        classify_fields(np.ones((9, 10, 10)), count=1)


def test_live_episode_matches_its_type_or_is_unusual(typing):
    matches = [match_type(typing.types, field) for field in typing.fields]
    is_same_type = [match.nearest.number for match in matches] == typing.episodes["type"].to_numpy()
    assert is_same_type.mean() > 0.98
    assert np.mean([match.is_unusual for match in matches]) < 0.04
    fire = np.full((10, 10), 10.0)
    fire[7:, :3] = 150  # The town has no source in its south-west.
    assert match_type(typing.types, fire).name == "unusual"
    assert match_type(typing.types, np.full((10, 10), 600.0)).is_unusual
    assert match_type(typing.types, np.ones((8, 8))) is None


def test_type_numbers_follow_shared_hours_and_are_never_reused():
    episodes = pl.DataFrame({"start": range(0, 80, 10), "end": range(10, 90, 10), "hours": 10})
    previous = episodes[:7].with_columns(type=pl.Series([5, 5, 5, 2, 2, 2, 7]))
    # Type 5 splits, 7 joins 2, and the last episode is new.
    ranks = np.array([1, 1, 2, 3, 3, 3, 3, 4])
    assert assign_type_numbers(ranks, episodes, previous, 7).tolist() == [5, 5, 8, 2, 2, 2, 2, 9]


@pytest.mark.parametrize("name", ["calm", "restless"])
def test_types_agree_with_labeled_towns(shared_data, name):
    town = load_labeled_town(name, shared_data)
    frames, episodes = compute_frames_and_episodes(town)
    for count in (6, None):
        result = classify_episodes(frames, episodes, town.area, "UTC", count=count)
        assert (
            compute_agreement(result, read_true_kinds(name, frames.time, shared_data), "type")
            > 0.85
        )


def test_krakow_types_separate_clean_air_from_smog(shared_data):
    town = load_krakow(shared_data)
    episodes = classify_episodes(*compute_frames_and_episodes(town), town.area, "UTC").episodes
    clean, smog = (
        episodes.filter(condition)["type"]
        for condition in (pl.col("mean_pm25") < 15, pl.col("mean_pm25") > 60)
    )
    assert clean.count() and smog.count()
    assert not set(clean) & set(smog)
