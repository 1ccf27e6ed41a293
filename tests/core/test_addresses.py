"""A key goes only where it was meant to go."""

import os

import pytest

from chimera.errors import UsageError
from chimera.models import Request
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import ScriptedServer
from chimera_providers._native import _ADDRESSES

OPENROUTER = "openrouter/a/b"


@pytest.fixture
def proxy(monkeypatch):
    """The address of a user who has an OpenAI key and has named no model."""
    with ScriptedServer(otherwise="proxy") as running:
        monkeypatch.setenv("CHIMERA_API_BASE", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
        yield running


@pytest.fixture
def router(monkeypatch):
    """Stands at OpenRouter's own address."""
    with ScriptedServer(otherwise="router") as running:
        monkeypatch.setitem(_ADDRESSES, "openrouter", running.url)
        yield running


async def ask(model=""):
    async with Runtime(Settings()) as runtime:
        return (await runtime.complete(Request.of("hi", model=model))).text


def keys(server):
    return {request.headers.get("authorization", "")[7:] for request in server.requests}


@pytest.mark.parametrize("model", ["", "openai/m", OPENROUTER])
async def test_two_keys_and_one_address_are_refused(proxy, router, monkeypatch, model):
    monkeypatch.setenv("OPENROUTER_API_KEY", "router-key")
    with pytest.raises(
        UsageError, match=r"OPENROUTER_API_KEY and OPENAI_API_KEY.*CHIMERA_API_BASE"
    ):
        await ask(model)
    assert not proxy.requests + router.requests


def test_doctor_shows_the_doubt(proxy, chimera):
    result = chimera("doctor", env={"OPENROUTER_API_KEY": "router-key"})
    assert result.exit_code == 1
    assert "OPENROUTER_API_BASE or OPENAI_API_BASE" in result.stdout


async def test_a_provider_with_its_own_address_raises_no_doubt(proxy, router, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "router-key")
    monkeypatch.setenv("OPENROUTER_API_BASE", router.url)
    assert (await ask("openai/m"), await ask(OPENROUTER)) == ("proxy", "router")


async def test_saving_a_key_or_a_model_leaves_the_address_with_its_provider(proxy, router):
    Settings().save("OPENROUTER_API_KEY", "router-key")
    assert (await ask(), await ask(OPENROUTER)) == ("proxy", "router")
    Settings().save("CHIMERA_DEFAULT_MODEL", OPENROUTER)
    assert (await ask(), await ask("openai/m")) == ("router", "proxy")
    assert (keys(proxy), keys(router)) == ({"openai-key"}, {"router-key"})


async def test_a_tie_does_not_follow_the_setting_to_another_address(proxy, monkeypatch):
    Settings().save("OPENROUTER_API_KEY", "router-key")
    with ScriptedServer("elsewhere") as elsewhere:
        monkeypatch.setenv("CHIMERA_API_BASE", elsewhere.url)
        monkeypatch.setenv("CHIMERA_DEFAULT_MODEL", "hosted_vllm/m")
        assert await ask() == "elsewhere"
    assert keys(elsewhere) == {""}


def test_an_unrelated_setting_makes_no_tie(proxy):
    path = Settings().save("CHIMERA_TIMEOUT", "5")
    assert path.read_text() == "CHIMERA_TIMEOUT='5'\n"


async def test_the_model_written_beside_the_address_owns_it(proxy, router, monkeypatch, workspace):
    address = os.environ["CHIMERA_API_BASE"]
    monkeypatch.delenv("CHIMERA_API_BASE")
    (workspace / ".env").write_text(f"CHIMERA_API_BASE={address}\nCHIMERA_DEFAULT_MODEL=openai/m\n")
    monkeypatch.setenv("OPENROUTER_API_KEY", "router-key")
    monkeypatch.setenv("CHIMERA_DEFAULT_MODEL", OPENROUTER)
    assert (await ask(), await ask("openai/m")) == ("router", "proxy")


async def test_litellm_lends_the_openai_key_to_nobody(proxy, monkeypatch):
    with ScriptedServer("other") as other:
        monkeypatch.setenv("DEEPINFRA_API_BASE", other.url)
        assert await ask("deepinfra/m") == "other"
    assert "openai-key" not in str(other.requests[0].headers)
