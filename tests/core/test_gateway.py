"""Keys, addresses, retries, fallbacks, the cache and prices."""

import asyncio
import json

import pytest

from chimera import prices
from chimera._gateway.accounts import CHEAP_MODELS
from chimera.errors import ContextError, MissingError
from chimera.events import ReplyDiscarded
from chimera.models import Request, ToolSpec, Usage
from chimera.providers import ProviderError
from chimera.testing import Reply, ScriptedServer

HI = Request.of("hi")
BROKEN = Reply(chunks=[{"choices": [{"delta": {"content": "half"}}]}])


@pytest.fixture
def connect(server, make_runtime):
    return lambda **env: make_runtime(env={**server.env, **env})


@pytest.fixture
def waits(monkeypatch):
    waited, sleep = [], asyncio.sleep

    async def instant(seconds):
        if seconds:
            waited.append(seconds)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", instant)
    return waited


def keys(server):
    return [request.headers.get("authorization", "")[7:] for request in server.requests]


async def test_a_pool_replaces_the_key_and_rotates_between_calls(server, connect):
    server.otherwise = "ok"
    runtime = connect(CHIMERA_OPENAI_KEYS="k1, k2")
    for _ in range(3):
        await runtime.complete(HI)
    assert keys(server) == ["k1", "k2", "k1"]


async def test_a_pool_fails_over_within_a_call_without_waiting(server, connect, waits):
    server.add(Reply(status=401), Reply(status=429, headers={"Retry-After": "30"}), "ok")
    assert (await connect(CHIMERA_OPENAI_KEYS="k1,k2,k3").complete(HI)).text == "ok"
    assert (keys(server), waits) == (["k1", "k2", "k3"], [])


async def test_retry_after_is_honoured(server, connect, waits):
    server.add(Reply(status=429, headers={"Retry-After": "7"}), "ok")
    assert (await connect().complete(HI)).text == "ok"
    assert waits == [7]


async def test_retries_are_bounded_and_leave_a_receipt(server, connect, waits):
    server.otherwise = Reply("down", status=503)
    runtime = connect(CHIMERA_MAX_RETRIES="2")
    with pytest.raises(ProviderError, match="down"):
        await runtime.complete(HI)
    assert len(server.requests) == 3
    assert waits[0] < waits[1]
    assert [receipt.outcome for receipt in runtime.spending.receipts()] == ["failed"]


async def test_an_hour_long_wait_goes_to_the_fallback_instead(server, connect, waits):
    server.add(Reply(status=429, headers={"Retry-After": "3600"}), "ok")
    reply = await connect(CHIMERA_FALLBACK_MODELS="openai/spare").complete(HI)
    assert (reply.model, waits) == ("openai/spare", [])


async def test_the_api_base_never_gets_another_providers_key(server, connect):
    server.add(Reply(status=400))
    with ScriptedServer("from the other") as other:
        runtime = connect(
            CHIMERA_FALLBACK_MODELS="openrouter/a/b",
            OPENROUTER_API_KEY="other-key",
            OPENROUTER_API_BASE=other.url,
        )
        assert (await runtime.complete(HI)).text == "from the other"
    assert (keys(server), keys(other)) == (["sk-scripted-0000"], ["other-key"])
    assert other.requests[0].body["model"] == "a/b"


async def test_lm_studio_needs_no_key_and_reports_its_window(server, connect):
    server.add("ok")
    loaded = {"key": "qwen", "loaded_instances": [{"config": {"context_length": 4096}}]}
    server.pages = {"/api/v1/models": {"models": [loaded]}}
    runtime = connect(CHIMERA_LM_STUDIO_BASE_URL=server.url)
    await runtime.complete(Request.of("hi", model="lm_studio/qwen"))
    assert keys(server) == [""]
    assert (await runtime.model_info("lm_studio/qwen")).context_window == 4096


async def test_plain_ollama_gets_a_hint_about_tools(make_runtime):
    request = Request.of("hi", model="ollama/qwen3", tools=[ToolSpec("t", "", {})])
    with pytest.raises(MissingError, match="Use ollama_chat/qwen3"):
        await make_runtime().complete(request)


async def test_a_key_alone_chooses_a_default(make_runtime):
    runtime = make_runtime(env={"CHIMERA_DEFAULT_MODEL": "", "OPENROUTER_API_KEY": "k"})
    assert await runtime.default_model() == "openrouter/deepseek/deepseek-chat-v3.1"


@pytest.mark.parametrize("account", sorted(CHEAP_MODELS.keys() - {"openrouter"}))
def test_each_default_is_a_priced_model_that_calls_tools(account):
    assert prices.entry(CHEAP_MODELS[account])["supports_function_calling"]
    assert prices.price(CHEAP_MODELS[account]).output > 0


async def test_a_missing_key_is_named(make_runtime):
    with pytest.raises(MissingError, match="ANTHROPIC_API_KEY"):
        await make_runtime().complete(Request.of("hi", model="claude-haiku-4-5"))


async def test_a_broken_stream_is_billed_and_retried(server, connect, events, waits):
    server.add(BROKEN, "whole")
    runtime = connect()
    request = Request.of("hi", tools=[ToolSpec("t", "", {})])
    assert (await runtime.complete(request, stream=True)).text == "whole"
    assert ReplyDiscarded() in events
    first, second = runtime.spending.receipts()
    assert (first.outcome, first.estimated, second.outcome) == ("interrupted", True, "ok")
    assert first.usd > 0


async def test_a_result_already_in_the_pipe_is_not_written_twice(server, connect):
    server.add(BROKEN, "whole")
    with pytest.raises(ProviderError):
        await connect(CHIMERA_FALLBACK_MODELS="openai/spare").complete(HI, stream=True)
    assert len(server.requests) == 1


async def test_the_cache_is_off_by_default_and_never_holds_tool_turns(model, make_runtime):
    model.add("1", "2", "3", "4", "5")
    plain, caching = make_runtime(), make_runtime(env={"CHIMERA_CACHE": "on"})
    with_tools = Request.of("hi", tools=[ToolSpec("t", "", {})])
    calls = [(plain, HI), (plain, HI), (caching, HI), (caching, HI), *[(caching, with_tools)] * 2]
    assert [(await r.complete(request)).text for r, request in calls] == list("123345")
    hit = list(caching.spending.receipts())[3]
    assert (hit.outcome, hit.usd) == ("cached", 0)


@pytest.mark.parametrize(
    ("slug", "reported", "prices", "source"),
    [
        ("openai/gpt-6-luna", 0.5, "openai/gpt-6-luna=1/1", "provider"),
        ("openai/gpt-6-luna", None, "openai/gpt-6-luna=1/1", "settings"),
        ("openai/gpt-6-luna", None, "", "table"),
        ("openai/unheard-of", None, "", None),
    ],
)
async def test_where_a_price_comes_from(server, connect, slug, reported, prices, source):
    server.add(Reply("ok", usage=Usage(input_tokens=1000, output_tokens=10, usd=reported)))
    runtime = connect(CHIMERA_PRICES=prices)
    await runtime.complete(Request.of("hi", model=slug))
    record = json.loads((runtime.home / "usage.jsonl").read_text())
    assert record["priced_by"] == source
    assert record["usd"] > 0 if source else record["usd"] is None
    assert ("cost: unavailable" in str(runtime.budget.total)) == (source is None)


async def test_secrets_reach_neither_the_prompt_nor_an_error(server, connect):
    server.add(Reply("bad key sk-scripted-0000", status=401))
    with pytest.raises(ProviderError) as caught:
        await connect().complete(Request.of("my key is sk-scripted-0000"))
    assert "sk-scripted" not in server.requests[0].text + str(caught.value)


async def test_a_request_that_cannot_fit_is_not_sent(model, make_runtime):
    with pytest.raises(ContextError, match="100-token window"):
        await make_runtime(env={"CHIMERA_CONTEXT_WINDOW": "100"}).complete(Request.of("a " * 999))
    assert not model.requests
