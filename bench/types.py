"""Agreement of episode types with known kinds of air, and their stability across runs."""

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from bench.datasets import DATA_DIRECTORY, load_krakow, load_labeled_town, require_data
from bench.timing import print_table
from hazecut_batch.types.pipeline import EpisodeMaps, classify_episodes, classify_maps
from hazecut_core.analysis.episodes.segmentation import compute_mean_and_peak, split_episodes
from hazecut_core.model.time import DAY

NIGHTS = 120


def compute_frames_and_episodes(network):
    analysis = network.run_pipeline()
    frames, boundary_times = analysis.frames, [boundary.time for boundary in analysis.boundaries]
    return frames, split_episodes(frames.time, *compute_mean_and_peak(frames), boundary_times)


def read_true_kinds(name, hours, data_directory=DATA_DIRECTORY):
    truth = pl.read_csv(data_directory / "labelled" / name / "episodes.csv", try_parse_dates=True)
    return truth["kind"].to_numpy()[
        np.searchsorted(truth["start"].dt.epoch("s"), hours, "right") - 1
    ]


def compute_agreement(typing, kinds, column):
    """The adjusted Rand index, hour by hour."""
    hourly = typing.episodes[column].to_numpy().repeat(typing.episodes["hours"])
    return adjusted_rand_score(kinds, hourly)


def _compute_ceiling(kinds, hours):
    """The adjusted Rand index if each episode had the kind of most of its hours."""
    rows = pl.DataFrame({"episode": np.arange(len(hours)).repeat(hours), "kind": kinds})
    modal_kinds = rows.select(pl.col("kind").mode().min().over("episode"))["kind"]
    return adjusted_rand_score(kinds, modal_kinds)


def _replay_nights(episodes, full_result, area):
    """New type numbers over the last nights, and the mean share of hours that changed type."""
    ends, previous, numbers, changed_shares = full_result.episodes["end"], None, [], []
    for night in range(ends[-1] - NIGHTS * DAY, ends[-1] + 1, DAY):
        episode_count, last_number = int((ends <= night).sum()), max(numbers, default=0)
        maps = EpisodeMaps(
            episodes[:episode_count],
            full_result.geis[:episode_count],
            full_result.fields[:episode_count],
            area,
            "UTC",
        )
        typing = classify_maps(
            maps, None, count=None, seed=0, previous=previous, last_type_number=last_number
        )
        numbers.append(max(last_number, *(episode_type.number for episode_type in typing.types)))
        if previous:
            old = previous.episodes
            changed = old["type"] != typing.episodes["type"][: len(old)]
            changed_shares.append(np.average(changed, weights=old["hours"]))
        previous = typing
    return numbers[-1] - numbers[0], f"{np.mean(changed_shares):.2%}"


def main():
    require_data()
    agreement_rows, stability_rows = [], []
    for network in (load_labeled_town("calm"), load_labeled_town("restless"), load_krakow()):
        frames, episodes = compute_frames_and_episodes(network)
        auto_k, fixed_k = (
            classify_episodes(frames, episodes, network.area, "UTC", count=k) for k in (None, 6)
        )
        means = auto_k.episodes.group_by("type").agg(
            low=pl.min("mean_pm25"), high=pl.max("mean_pm25")
        )
        ranges = ", ".join(f"{low:.0f}–{high:.0f}" for _, low, high in means.sort("type").rows())
        stability_rows.append(
            [network.name, ranges, *_replay_nights(episodes, auto_k, network.area)]
        )
        if network.transitions:
            kinds = read_true_kinds(network.name, frames.time)
            scores = [compute_agreement(auto_k, kinds, "type")]
            scores += [
                compute_agreement(fixed_k, kinds, column)
                for column in ("type", "type_hv", "type_bow")
            ]
            scores.append(_compute_ceiling(kinds, fixed_k.episodes["hours"]))
            agreement_rows.append(
                [network.name, len(auto_k.types), *(f"{score:.3f}" for score in scores)]
            )
    print_table(
        ["Town", "k chosen", "`type`", "`type`, k = 6", "HV", "BoW", "Ceiling"], agreement_rows
    )
    nights = (f"New numbers in {NIGHTS} nights", "Hours retyped a night")
    print_table(["Town", "Episode means of each type", *nights], stability_rows)


if __name__ == "__main__":
    main()
