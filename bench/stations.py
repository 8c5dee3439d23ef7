"""The MV-MTC paper's experiment on Turkey: ten base clusterers, per pollutant and voted."""

import numpy as np

from bench.datasets import DATA_DIRECTORY, require_data
from bench.timing import measure_seconds, print_table
from hazecut_batch.clustering.base_clusterers import BASE_CLUSTERERS
from hazecut_batch.clustering.kmeans import compute_sse
from hazecut_batch.stations.daily_means import compute_daily_means
from hazecut_batch.stations.mvmtc import fit_mvmtc, scale_tasks
from hazecut_batch.stations.pipeline import build_task_array, cluster_stations
from hazecut_core.readers.files import read_files
from hazecut_core.readers.options import ReadOptions

POLLUTANTS = ["pm10", "so2", "no2", "no", "o3"]


def _measure_milliseconds(function, *arguments):
    return 1000 * min(measure_seconds(lambda: function(*arguments)) for _ in range(3))


def main():
    require_data()
    readings = read_files([DATA_DIRECTORY / "turkey-2019" / "tr.csv"], ReadOptions())
    daily = compute_daily_means(readings.table, readings.timezone)
    clusters = cluster_stations(daily, POLLUTANTS)
    tasks = build_task_array(daily, clusters.stations["station"].to_list(), POLLUTANTS)
    scaled = scale_tasks(tasks)
    own_task_rows, all_task_rows, time_rows = [], [], []
    for base in BASE_CLUSTERERS:
        result, vote_time = (
            fit_mvmtc(tasks, base=base),
            _measure_milliseconds(fit_mvmtc, tasks, None, base),
        )
        errors = [compute_sse(scaled[:, task], result.levels[:, task]) for task in range(5)]
        averaged = compute_sse(scaled.mean(axis=1), result.mvmtc)
        own_task_rows.append(
            [base, *(f"{value:.0f}" for value in (*errors, np.mean(errors), averaged))]
        )
        all_task_rows.append(
            [base, *(f"{value:.0f}" for value in (*result.level_sse, result.mvmtc_sse))]
        )
        task_times = [
            _measure_milliseconds(BASE_CLUSTERERS[base], scaled[:, task], result.k, 0)
            for task in range(5)
        ]
        time_rows.append([base, *(f"{value:.1f}" for value in (*task_times, vote_time))])

    sse = clusters.sse
    print(
        f"{len(tasks)} stations, k = {clusters.k}. `cluster` has SSE {sse['cluster']:.1f}, ", end=""
    )
    print(f"{1 - sse['cluster'] / sse['mvmtc']:.1%} under `mvmtc`'s {sse['mvmtc']:.1f}.\n")
    print_table(["SSE over all tasks", *POLLUTANTS, "voted"], all_task_rows)
    print_table(
        ["SSE on its own task", *POLLUTANTS, "mean", "voted, on averaged tasks"], own_task_rows
    )
    print_table(["Milliseconds", *POLLUTANTS, "voted, with `cluster`"], time_rows)


if __name__ == "__main__":
    main()
