"""Fixtures for every test: a clean environment, a scripted model, and the command line."""

import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from typer.testing import CliRunner

from chimera._cli.main import app
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import ScriptedProvider, ScriptedServer, plugin

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _clean_environment(tmp_path_factory, monkeypatch):
    """Keep the developer's keys, settings and folders out, and start in an empty folder."""
    for name in list(os.environ):
        ours = name.startswith("CHIMERA_") and not name.startswith("CHIMERA_TEST_")
        if ours or name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
            monkeypatch.delenv(name)
    user = tmp_path_factory.mktemp("user")
    for kind in ("CONFIG", "STATE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(user / kind.lower()))
    # An address that cannot be dialled, so that no test finds a real Ollama or LM Studio.
    monkeypatch.setenv("OLLAMA_API_BASE", "http://")
    monkeypatch.setenv("CHIMERA_LM_STUDIO_BASE_URL", "http://")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def workspace(_clean_environment):
    """The current folder, which holds the home as it does for users."""
    return Path.cwd()


@pytest.fixture
def model():
    """The in-process model behind `make_runtime`. Give it lines with `model.add(…)`."""
    return ScriptedProvider()


@pytest.fixture
def events():
    """Everything that the runtimes from `make_runtime` emitted."""
    return []


@pytest.fixture
async def make_runtime(model, events, workspace):
    """Build a runtime on the installed plugins: `make_runtime(env={…}, tools=[…], approver=…)`.

    A keyword that names a hook adds a throwaway plugin; any other goes to `Runtime.derive`.
    """
    from chimera._host import HOOKS

    async with AsyncExitStack() as stack:

        def make(env=None, **given):
            hooks = {name: given.pop(name) for name in HOOKS if name in given}
            environ = {**os.environ, "CHIMERA_DEFAULT_MODEL": "scripted/model", **(env or {})}
            plugins = {"scripted": plugin(providers=[model]), "throwaway": plugin(**hooks)}
            root = Runtime(Settings(environ), plugins=plugins)
            stack.push_async_exit(root)
            return root.derive(**{"sink": events.append, **given})

        yield make


@pytest.fixture
def server(_clean_environment, monkeypatch):
    """A scripted server that is the default model, for `chimera` here and in subprocesses."""
    with ScriptedServer() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def chimera():
    """Run the command line in this process; the result has exit_code, stdout and stderr."""

    def run(*arguments, input=None, env=None):
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(
            app, words, input=input, env=env, prog_name="chimera", catch_exceptions=False
        )

    return run
