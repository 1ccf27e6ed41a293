import pytest

from chimera import shell
from chimera.executor import Executor


@pytest.fixture
def start(make_runtime):
    """Return a runtime and its executor; `request` is what the user typed."""

    async def build(*tools, request="", **given):
        runtime = make_runtime(tools=list(tools), **given)
        runtime.ledger.requests.append(request)
        return runtime, await Executor.create(runtime)

    return build


@pytest.fixture
def sandboxed(monkeypatch):
    """Say that a sandbox is in force, for tools that run nothing."""
    monkeypatch.setattr(shell, "sandbox", lambda runtime: object())
