import pytest

import tiny_checkpoint
from chimera.models import Request
from chimera.providers import Endpoint
from chimera.settings import Settings
from chimera_provider_local._provider import LocalProvider


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tiny_checkpoint.write(tmp_path_factory.mktemp("checkpoints") / "tiny")


@pytest.fixture(autouse=True)
def cache(_clean_environment, tmp_path_factory, monkeypatch):
    """One folder of converted models for the session, and never the user's."""
    folder = tmp_path_factory.getbasetemp() / "converted"
    monkeypatch.setenv("CHIMERA_LOCAL_CACHE", str(folder))
    monkeypatch.setenv("CHIMERA_LOCAL_THREADS", "1")
    return folder


@pytest.fixture
def ask(tiny):
    """Send a prompt or messages to the provider, and return all its chunks."""

    async def send(prompt, **fields):
        fields = {"model": f"local/{tiny}", "max_tokens": 12, **fields}
        request = (Request.of if isinstance(prompt, str) else Request)(prompt, **fields)
        return [chunk async for chunk in LocalProvider(Settings()).stream(request, Endpoint())]

    return send
