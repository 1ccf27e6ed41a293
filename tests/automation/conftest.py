import json

import pytest

from automation_kit import start
from postgres_cluster import PostgresCluster


@pytest.fixture(autouse=True)
def _quick_ticks(monkeypatch):
    monkeypatch.setattr("chimera_automation._worker._TICK_SECONDS", 0.02)


@pytest.fixture
def data(chimera):
    """Run a command with --json, and return its result."""
    return lambda *arguments: json.loads(chimera(*arguments, "--json").stdout)


@pytest.fixture
def spawn():
    """Start `chimera` processes, none of which outlives the test."""
    started = []

    def run(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def cluster():
    with PostgresCluster() as running:
        yield running


@pytest.fixture
def postgres(cluster, _clean_environment, monkeypatch):
    """Give every Chimera of the test an empty database."""
    monkeypatch.setenv("CHIMERA_DATABASE_URL", cluster.database())
    return cluster
