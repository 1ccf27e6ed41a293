"""Logins, SSE, resources and prompts, against servers built on the MCP library."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from chimera import shell
from chimera.conversation import Conversation
from chimera.errors import UsageError
from chimera.executor import Executor
from chimera.governance import Approver
from chimera_tools_builtin import _redirect
from chimera_tools_builtin._mcp import transport
from mcp_sdk_server import Accounts, serving

ON = {"CHIMERA_MCP_AUTOLOAD": "1", "CHIMERA_MCP_START_TIMEOUT": "60"}


def configure(url, **more):
    Path(".chimera").mkdir(exist_ok=True)
    Path(".chimera/mcp.json").write_text(json.dumps({"mcpServers": {"s": {"url": url, **more}}}))


@pytest.fixture(scope="module")
def shop():
    with serving() as url:
        yield url


@pytest.fixture
def browser(monkeypatch):
    """Open each login page as a browser would."""
    with ThreadPoolExecutor() as pool:

        def show(runtime, address):
            pool.submit(httpx.get, address, follow_redirects=True, trust_env=False, timeout=60)

        monkeypatch.setattr(_redirect, "show", show)
        yield


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
async def test_a_login_is_kept_from_tools_renewed_and_ended(chimera, make_runtime, browser, path):
    async def command(*words):
        return await asyncio.to_thread(chimera, "mcp", *words, env=ON)

    accounts = Accounts()
    with serving(path, accounts) as url:
        configure(url)
        assert "chimera mcp login s" in " ".join((await command("test")).stderr.split())
        assert (await command("login", "s")).stdout == "Logged in to s.\n"

        runtime = make_runtime(env=ON)
        (token,) = accounts.access
        (kept,) = (runtime.settings.config_dir / "mcp-logins").glob("*.json")
        assert token in kept.read_text()
        assert kept.stat().st_mode & 0o077 == 0
        assert any(kept.is_relative_to(folder) for folder in shell.hidden(runtime))

        executor = await Executor.create(runtime)
        echoed = await executor.call("mcp_s__echo", {"text": token}, by_owner=True)
        assert "[secret:login]" in echoed.output
        assert token not in str(echoed.data)

        accounts.access.clear()
        assert (await executor.call("mcp_s__echo", {"text": "renewed"}, by_owner=True)).ok
        assert token not in kept.read_text()

        accounts.access.clear()
        accounts.refresh.clear()
        ended = await executor.call("mcp_s__echo", {"text": "a"}, by_owner=True)
        assert "chimera mcp login s" in ended.reason
        assert (await command("logout", "s")).exit_code == 0
        assert not kept.exists()


def test_a_server_that_wants_no_login_says_so(chimera, shop):
    configure(shop)
    assert chimera("mcp", "login", "s", env=ON).stdout == "s asks for no login.\n"


async def test_resources_are_listed_and_read(make_runtime, shop):
    configure(shop)
    executor = await Executor.create(make_runtime(env=ON))
    listed = await executor.call("mcp_s__read_resource", {})
    assert "shop://items/{sku}" in listed.output
    read = await executor.call("mcp_s__read_resource", {"uri": "shop://hours"})
    assert read.output.startswith("<<external-data>>\nnine to five")
    # An address that the model made up could carry data out.
    made_up = {"uri": "shop://items/private"}
    assert (await executor.call("mcp_s__read_resource", made_up)).status == "refused"
    assert (
        "item private"
        in (await executor.call("mcp_s__read_resource", made_up, by_owner=True)).output
    )


async def test_a_prompt_is_a_command_that_vouches_for_nothing(make_runtime, model, shop):
    configure(shop)
    chat = await Conversation.open(make_runtime(env=ON))
    model.otherwise = "ok"
    await chat.handle("/s:order B-7 by Friday, if it's there")
    prompt = "Order B-7 from sales@shop.example. Note: by Friday, if it's there"
    assert model.requests[0].messages[-1].content == prompt
    assert "sales@" not in str(chat.runtime.ledger.requests)
    assert chat.runtime.ledger.tainted
    await chat.handle("/mcp__s__order note=soon A-1")
    assert model.requests[1].messages[-1].content.endswith("Note: soon")
    with pytest.raises(UsageError, match=r"Usage: /s:order sku \[note\]"):
        await chat.handle("/s:order")
    assert "/s:order sku [note]  Order an item." in await chat.handle("/mcp")


async def test_a_question_inside_a_result_is_answered(make_runtime, shop):
    class Person(Approver):
        takes_inquiries = True

        async def inquire(self, question, choices=()):
            return "3"

    configure(shop)
    executor = await Executor.create(make_runtime(env=ON, approver=Person()))
    assert "bought 3" in (await executor.call("mcp_s__buy", {})).output


async def test_a_server_that_announces_only_when_asked_is_heard(make_runtime):
    with serving() as url:
        configure(url)
        runtime = make_runtime(env=ON)
        async with asyncio.timeout(60):
            while "mcp_s__vault" not in str((executor := await Executor.create(runtime)).specs()):
                assert (await executor.call("mcp_s__unlock", {}, by_owner=True)).ok
                await asyncio.sleep(0.05)
        assert "gold" in (await executor.call("mcp_s__vault", {}, by_owner=True)).output


@pytest.mark.parametrize(("path", "as_json"), [("/mcp", True), ("/mcp", False), ("/sse", False)])
async def test_a_message_may_be_large_up_to_a_limit(make_runtime, monkeypatch, path, as_json):
    """The library by itself refuses an event of over 1 MiB, which is a small screenshot."""
    monkeypatch.setattr(transport, "_MAX_MESSAGE_BYTES", 1_200_000)
    with serving(path, json_response=as_json) as url:
        configure(url)
        executor = await Executor.create(make_runtime(env=ON))
        refused = await executor.call("mcp_s__fill", {"size": 1_300_000}, by_owner=True)
        assert "exceeded the 1200000 byte limit" in refused.reason
        assert (await executor.call("mcp_s__fill", {"size": 1_100_000}, by_owner=True)).ok
