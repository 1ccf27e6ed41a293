"""What every test shares. The fixtures are those that plugin authors get."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from chimera.testing import ScriptedServer

pytest_plugins = ["chimera.testing.fixtures"]

ScriptedServer.strict = True

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _session_home(request, tmp_path_factory):
    """Keep the developer's home from fixtures that outlive a test. All tests share one cache."""
    # Downloaded models stay where the developer keeps them.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    if any(map(_installs, request.session.items)):
        return
    home = tmp_path_factory.mktemp("session-home")
    os.environ["HOME"] = str(home)
    for kind in ("CACHE", "CONFIG", "STATE", "DATA"):
        os.environ[f"XDG_{kind}_HOME"] = str(home / kind.lower())


@pytest.fixture(autouse=True)
def _own_home(request, tmp_path_factory, monkeypatch):
    """Start without the developer's skills, commands, agents and git settings."""
    if not _installs(request.node):
        monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


def _installs(test):
    """Package managers need the real home, for their toolchains, mirrors and caches."""
    return test.get_closest_marker("install") is not None
