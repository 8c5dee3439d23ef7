"""The nightly run on a loopback Dask cluster."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal

from hazecut_batch.nightly import executors
from hazecut_batch.nightly.runner import run_batch
from hazecut_core.errors import UnavailableError
from hazecut_core.storage.factory import open_store
from hazecut_core.storage.queries.runs import load_run
from tests.support.batch_hub import TOWN, store_analysis, write_settings
from tests.support.servers import find_free_port, wait_until


def start_loopback_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def test_all_sites_finish_after_worker_is_killed(tmp_path):
    sites = ["a", "b", "c"]
    with start_loopback_cluster(2) as cluster, ThreadPoolExecutor() as pool:
        global_toml = f'batch.scheduler = "{cluster.scheduler_address}"'
        settings = write_settings(tmp_path, sites, global_toml)
        with open_store(settings) as store:
            for site in settings.sites:
                store_analysis(store, site)
            # SIGSTOP first, so that the worker is certain to hold a job when it is killed.
            worker = next(iter(cluster.workers.values()))
            assigned_tasks = cluster.scheduler.workers[worker.worker_address].processing
            os.kill(worker.pid, signal.SIGSTOP)
            outcomes = pool.submit(run_batch, settings, store, TOWN.end)
            try:
                wait_until(lambda: len(assigned_tasks))
            finally:
                os.kill(worker.pid, signal.SIGKILL)
            assert sorted(outcomes.result(120)) == sites
            runs = [load_run(store, name) for name in sites]
            local_run = run_batch(write_settings(tmp_path, ["a"]), store, TOWN.end)["a"]
    for run in runs:
        assert_frame_equal(run.typing.episodes, local_run.typing.episodes)
        assert_frame_equal(run.stations.stations, local_run.stations.stations)


def test_empty_or_unreachable_cluster_is_reported(hub, tmp_path, monkeypatch):
    with start_loopback_cluster(0) as cluster:
        monkeypatch.setattr(executors, "_WORKER_CHECK_SECONDS", 0.1)
        settings = write_settings(
            tmp_path, global_toml=f'batch.scheduler = "{cluster.scheduler_address}"'
        )
        assert run_batch(settings, hub[1], TOWN.end) == {"puli": "the Dask cluster has no workers"}
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT_SECONDS", 0.1)
    settings = write_settings(
        tmp_path, global_toml=f'batch.scheduler = "tcp://127.0.0.1:{find_free_port()}"'
    )
    with pytest.raises(UnavailableError, match="cannot reach the Dask scheduler"):
        run_batch(settings, hub[1], TOWN.end)
