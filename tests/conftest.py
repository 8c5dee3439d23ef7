"""Fixtures and options for all tests."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hazecut_core.storage.sqlite import SqliteStore
from tests.support import servers
from tests.support.programs import require_program

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=12, help="number of faults to inject")
    parser.addoption("--fault-seed", type=int, default=0)


@pytest.fixture(scope="session", autouse=True)
def _isolate_model_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HAZECUT_MODELS", str(tmp_path_factory.mktemp("models")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the reference data is not beside the checkout, in ../shared/data")
    return directory


@pytest.fixture
def mosquitto(tmp_path):
    require_program("mosquitto")
    with servers.Mosquitto(tmp_path / "mosquitto") as server:
        yield server


@pytest.fixture(scope="session")
def influx(tmp_path_factory):
    """Shared by all tests: use a database from `make_database_url`, and never stop the server."""
    require_program("influxd")
    with servers.Influx(tmp_path_factory.mktemp("influx")) as server:
        yield server


@pytest.fixture(params=["sqlite", "influx"])
def store(request, tmp_path):
    if request.param == "sqlite":
        store = SqliteStore(tmp_path / "store.sqlite")
    else:
        from hazecut_core.storage.influx import InfluxStore

        store = InfluxStore(request.getfixturevalue("influx").make_database_url())
    with store:
        yield store


@pytest.fixture
def hazecut(tmp_path):
    """Run the command in the test's directory. A traceback always fails the test."""

    def run(*arguments, check=True, **options):
        result = subprocess.run(
            [sys.executable, "-m", "hazecut", *map(str, arguments)],
            **{"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300} | options,
            check=False,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert not check or result.returncode == 0, result.stderr
        return result

    return run
