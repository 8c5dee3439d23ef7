"""One site's nightly computation. It does no store I/O, so any worker can run or retry it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from hazecut_batch.cache import ArrayCache
from hazecut_batch.cnn.models import find_model
from hazecut_batch.cnn.scoring import Softmax, score_geis
from hazecut_batch.explanation.pipeline import History, explain_episodes
from hazecut_batch.stations.pipeline import cluster_stations
from hazecut_batch.types.pipeline import NO_MODEL_NOTE, EpisodeMaps, classify_maps
from hazecut_core.config.batch import BatchSettings, TypeSettings
from hazecut_core.errors import HazecutError
from hazecut_core.model.locations import Location
from hazecut_core.model.results import StationClusters
from hazecut_core.storage.queries.runs import NightlyRun


@dataclass(frozen=True)
class SiteJob:
    """All inputs of one site's run at `time` (Unix seconds), in picklable form."""

    time: int
    maps: EpisodeMaps
    history: History
    locations: list[Location]
    previous_run: NightlyRun | None
    softmax_cache: ArrayCache
    type_settings: TypeSettings
    batch_settings: BatchSettings
    data_directory: Path


def run_job(job: SiteJob) -> tuple[NightlyRun, ArrayCache]:
    """Compute `job`'s run. Return it and the updated softmax cache."""
    with ThreadPoolExecutor(1) as executor:
        stations_future = executor.submit(_compute_station_clusters, job)  # Overlaps model loading.
        softmax, softmax_cache, model_notes = _compute_softmax(job)
    stations, station_notes = stations_future.result()

    last_type_number = job.previous_run.last_type_number if job.previous_run else 0
    typing = classify_maps(
        job.maps,
        softmax,
        count=job.type_settings.count,
        seed=job.batch_settings.seed,
        previous=job.previous_run.typing if job.previous_run else None,
        last_type_number=last_type_number,
    )
    names = {int(number): name for number, name in job.type_settings.names.items()}
    types = [
        replace(episode_type, name=names.pop(episode_type.number, episode_type.name))
        for episode_type in typing.types
    ]
    unused_name_notes = [
        f"There is no type {number} to name {name!r}." for number, name in names.items()
    ]
    explanation, typing = explain_episodes(job.history, replace(typing, types=types))
    notes = typing.notes + (unused_name_notes + model_notes if types else []) + station_notes
    last_type_number = max([last_type_number, *(episode_type.number for episode_type in types)])
    run = NightlyRun(
        job.time,
        typing,
        stations,
        notes,
        job.batch_settings.seed,
        last_type_number,
        explanation,
    )
    return run, softmax_cache


def _compute_softmax(job: SiteJob) -> tuple[Softmax | None, ArrayCache, list[str]]:
    try:
        if model := find_model(job.batch_settings.model, job.data_directory):
            return *score_geis(model, job.maps.geis, job.softmax_cache), []
    except HazecutError as error:
        return None, job.softmax_cache, [f"type_cnn is empty: {error}."]
    return None, job.softmax_cache, [] if job.batch_settings.model else [NO_MODEL_NOTE]


def _compute_station_clusters(job: SiteJob) -> tuple[StationClusters | None, list[str]]:
    try:
        seed = job.batch_settings.seed
        return cluster_stations(job.history.daily_means, seed=seed, locations=job.locations), []
    except HazecutError as error:
        return None, [f"There are no station clusters yet: {error}."]
