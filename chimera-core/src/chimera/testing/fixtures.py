"""pytest fixtures. Switch them on with `pytest_plugins = ["chimera.testing.fixtures"]`.

They need pytest and pytest-asyncio. Every test then starts in an empty folder, without the
developer's keys and settings.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import pytest
import pytest_asyncio
from typer.testing import CliRunner, Result

from chimera import _managed_folder
from chimera._cli.main import app
from chimera._host import HOOKS
from chimera.events import Event
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import ScriptedProvider, ScriptedServer, plugin

pytest.register_assert_rewrite("chimera.testing.conformance")


@pytest.fixture(autouse=True)
def _clean_environment(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name in list(os.environ):
        ours = name.startswith("CHIMERA_") and not name.startswith("CHIMERA_TEST_")
        if ours or name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
            monkeypatch.delenv(name)
    user = tmp_path_factory.mktemp("user")
    for kind in ("CONFIG", "STATE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(user / kind.lower()))
    monkeypatch.setattr(_managed_folder, "FOLDER", user / "managed")
    # An address that cannot be dialled, so that no test finds a real Ollama or LM Studio.
    monkeypatch.setenv("OLLAMA_API_BASE", "http://")
    monkeypatch.setenv("CHIMERA_LM_STUDIO_BASE_URL", "http://")
    monkeypatch.setenv("CHIMERA_CATALOGUE", "off")  # Nor asks a real provider about its models.
    if importlib.util.find_spec("chimera_memory"):
        monkeypatch.setenv("CHIMERA_MEMORY_MEANING", "off")  # Nor downloads a model.
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def workspace(_clean_environment: None) -> Path:
    """The current folder, which holds the home as it does for users."""
    return Path.cwd()


@pytest.fixture
def model() -> ScriptedProvider:
    """The in-process model behind `make_runtime`. Give it lines with `model.add(…)`."""
    return ScriptedProvider()


@pytest.fixture
def events() -> list[Event]:
    """Everything that the runtimes from `make_runtime` emitted."""
    return []


@pytest_asyncio.fixture
async def make_runtime(
    model: ScriptedProvider, events: list[Event], workspace: Path
) -> AsyncIterator[Callable[..., Runtime]]:
    """Build a runtime on the installed plugins: `make_runtime(env={…}, tools=[…], approver=…)`.

    A keyword that names a hook adds a throwaway plugin; any other goes to `Runtime.derive`.
    """
    async with AsyncExitStack() as stack:

        def make(env: Mapping[str, str] | None = None, **given: Any) -> Runtime:
            hooks = {name: given.pop(name) for name in HOOKS if name in given}
            environ = {**os.environ, "CHIMERA_DEFAULT_MODEL": "scripted/model", **(env or {})}
            plugins = {"scripted": plugin(providers=[model]), "throwaway": plugin(**hooks)}
            root = Runtime(Settings(environ), plugins=plugins)
            stack.push_async_exit(root)
            given.setdefault("sink", events.append)
            return root.derive(**given)

        yield make


@pytest.fixture
def server(_clean_environment: None, monkeypatch: pytest.MonkeyPatch) -> Iterator[ScriptedServer]:
    """A scripted server that is the default model, for `chimera` here and in subprocesses."""
    with ScriptedServer() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def chimera() -> Callable[..., Result]:
    """Run the command line in this process; the result has exit_code, stdout and stderr."""

    def run(
        *arguments: object, input: str | bytes | None = None, env: Mapping[str, str] | None = None
    ) -> Result:
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(
            app, words, input=input, env=env, prog_name="chimera", catch_exceptions=False
        )

    return run
