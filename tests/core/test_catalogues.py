"""Windows, prices and abilities from a provider's own list of models."""

import time

import pytest

from chimera.models import Message, Price, Request
from chimera_providers import _catalogue

LISTED = {
    "id": "a/b",
    "context_length": 64_000,
    "top_provider": {"context_length": 32_000, "max_completion_tokens": 4000},
    "pricing": {"prompt": "0.000001", "completion": "0.00001", "input_cache_read": "0.0000001"},
    "architecture": {"input_modalities": ["text"]},
    "supported_parameters": ["tools", "max_tokens"],
}


@pytest.fixture
def connect(server, make_runtime):
    def connected(model, **env):
        key = f"{model.partition('/')[0].upper()}_API_KEY"
        env = {"CHIMERA_CATALOGUE": "on", "CHIMERA_DEFAULT_MODEL": model, key: "key-0000", **env}
        runtime = make_runtime(env=env)
        assert runtime.home.is_dir()
        return runtime

    return connected


async def test_openrouter_gives_limits_prices_and_abilities(server, connect):
    server.pages = {"/v1/models": {"data": [LISTED]}}
    server.add("ok")
    runtime = connect("openrouter/a/b")
    info = await runtime.model_info()
    assert (info.context_window, info.max_output_tokens) == (32_000, 4000)
    assert info.price == Price(input=1, output=10, cached=0.1)
    seeing = Message("user", "hi", images=("data:image/png;base64,AAAA",))
    await runtime.complete(Request([seeing], temperature=0.5, effort="high", max_tokens=9000))
    body = server.requests[0].body
    assert (body["max_tokens"], body.keys() & {"temperature", "reasoning"}) == (4000, set())
    assert "base64" not in str(body)
    assert runtime.budget.spent == 0.0002


@pytest.mark.parametrize(
    ("model", "path", "page"),
    [
        ("anthropic/m", "/v1/models?limit=1000", {"data": [{"id": "m", "max_input_tokens": 777}]}),
        (
            "gemini/m",
            "/v1/models?pageSize=1000",
            {"models": [{"name": "models/m", "inputTokenLimit": 777}]},
        ),
        ("groq/m", "/v1/models", {"data": [{"id": "m", "context_window": 777}]}),
        ("mistral/m", "/v1/models", {"data": [{"id": "m", "max_context_length": 777}]}),
        ("hosted_vllm/m", "/v1/models", {"data": [{"id": "m", "max_model_len": 777}]}),
        ("openai/m", "/v1/models", {"data": [{"id": "/models/x.gguf", "meta": {"n_ctx": 777}}]}),
        ("openrouter/m:nitro", "/v1/models", {"data": [{"id": "m", "context_length": 777}]}),
    ],
)
async def test_each_providers_name_for_the_window(server, connect, model, path, page):
    server.pages = {path: page}
    assert (await connect(model).model_info()).context_window == 777


async def test_a_list_is_kept_for_a_day_and_outlasts_an_outage(server, connect, monkeypatch):
    async def window(hours_later):
        monkeypatch.setattr(time, "time", lambda: now + hours_later * 3600)
        return (await connect("openrouter/a/b").model_info()).context_window

    now = time.time()
    server.pages = {"/v1/models": {"data": [LISTED]}}
    assert await window(0) == 32_000
    server.pages = {"/v1/models": {"data": [{"id": "a/b", "context_length": 5}]}}
    assert (await window(23), await window(25)) == (32_000, 5)
    server.pages = {}
    assert await window(50) == 5


async def test_a_server_of_your_own_is_asked_by_each_process(server, connect):
    for size in (100, 200):
        server.pages = {"/v1/models": {"data": [{"id": "m", "max_model_len": size}]}}
        assert (await connect("hosted_vllm/m").model_info()).context_window == size


@pytest.mark.parametrize(
    "entries",
    [
        None,
        "text",
        [None, 3, {"id": ["x"]}],
        [{"id": "claude-haiku-5-5", "max_input_tokens": "many", "capabilities": [1]}],
        [{"id": "claude-haiku-5-5", "max_input_tokens": 0, "max_tokens": None}],
    ],
)
async def test_the_table_stands_behind_a_useless_list(server, connect, entries):
    server.pages = {"/v1/models?limit=1000": {"data": entries}}
    info = await connect("anthropic/claude-haiku-5-5").model_info()
    assert info.context_window >= 200_000
    assert info.price.output > 0


async def test_a_damaged_copy_is_fetched_again(server, connect):
    server.pages = {"/v1/models": {"data": [LISTED]}}
    runtime = connect("openrouter/a/b")
    await runtime.model_info()
    (stored,) = (runtime.home / "cache/catalogues").iterdir()
    stored.write_text('{"version": 1, "asked": 1e99, "models": {"a/b": 3}}')
    assert (await connect("openrouter/a/b").model_info()).context_window == 32_000


@pytest.mark.parametrize("rate", ["-1", "nan", None])
def test_a_varying_price_is_unknown(rate):
    entry = {"pricing": {"prompt": rate, "completion": rate}}
    assert _catalogue.info("openrouter/openrouter/auto", entry).price is None
