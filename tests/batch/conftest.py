"""Fixtures of the batch tests."""

import pytest
from threadpoolctl import threadpool_limits

from hazecut_core.storage.factory import open_store
from tests.support.batch_hub import store_analysis, write_settings


@pytest.fixture(autouse=True, scope="module")
def _limit_blas_threads():
    """Use one BLAS thread, as the CLI does: more only busy-wait on small matrices."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def hub(tmp_path):
    """The settings and the embedded store of one site with three weeks of history."""
    settings = write_settings(tmp_path)
    with open_store(settings) as store:
        store_analysis(store, settings.sites[0])
        yield settings, store
