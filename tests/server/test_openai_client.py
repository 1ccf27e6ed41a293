"""The official `openai` client against the gateway."""

import asyncio

import openai
import pytest

from chimera.testing import Reply, call
from server_kit import prompt, until

ENV = {
    "CHIMERA_SERVER_TOKEN": "a-long-random-token",
    "CHIMERA_FUSION_PANEL": "scripted/a,scripted/b,scripted/c",
}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}


@pytest.fixture
async def client(serve):
    gateway = await serve(env=ENV)
    http = openai.DefaultAsyncHttpxClient(trust_env=False, verify=False)
    key = ENV["CHIMERA_SERVER_TOKEN"]
    async with openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key=key, http_client=http) as c:
        yield c


def user(content):
    return {"role": "user", "content": content}


def ask(client, text, model="chimera", **more):
    return client.chat.completions.create(model=model, messages=[user(text)], **more)


async def test_the_agent_and_the_routers_are_models(client):
    names = [model.id async for model in client.models.list()]
    assert names[0] == "chimera" and {"fusion", "cascade"} <= set(names)
    assert (await client.models.retrieve("fusion")).owned_by == "chimera"


async def test_the_agent_uses_its_tools_and_counts_every_call(client, workspace):
    (workspace / "a.txt").write_text("alpha")
    reply = await ask(client, 'read_file {"path": "a.txt"}')
    assert "alpha" in reply.choices[0].message.content
    assert reply.choices[0].finish_reason == "stop" and not reply.choices[0].message.tool_calls
    assert (reply.usage.prompt_tokens, reply.usage.total_tokens) == (200, 220)
    assert reply.usage.cost == pytest.approx(0.00024)


async def test_the_clients_conversation_is_the_only_one(client, model):
    await ask(client, "an earlier request")
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        {"role": "developer", "content": "Be a pirate."},
        user("one"),
        {"role": "assistant", "content": "two"},
        user([{"type": "text", "text": "three"}, picture]),
    ]
    await client.chat.completions.create(model="chimera", messages=messages, temperature=0.5)
    system, *rest = model.requests[-1].messages
    assert "Be a pirate." in system.content and model.requests[-1].temperature == 0.5
    assert [message.content for message in rest] == ["one", "two", "three"] and rest[-1].images


async def test_a_stream_adds_up_to_the_reply_with_what_was_refused(client, launch):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    chunks = [chunk async for chunk in await ask(client, "launch {}", **options)]
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1])
    assert text == (await ask(client, "launch {}")).choices[0].message.content
    assert "1 refused" in text and not launch.launched
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == "stop" and chunks[-1].usage.total_tokens == 220


async def test_fusion_asks_the_panel_and_passes_the_clients_tools(client, model):
    model.otherwise = "Hello."
    assert (await ask(client, "hi", "fusion")).choices[0].message.content == "Hello."
    assert len({request.model for request in model.requests}) > 1
    model.otherwise = lambda _: call("weather", city="Oslo")
    whole = await ask(client, "rain?", "fusion", tools=[WEATHER])
    async with client.chat.completions.stream(
        model="fusion", messages=[user("rain?")], tools=[WEATHER]
    ) as stream:
        streamed = await stream.get_final_completion()
    for choice in (whole.choices[0], streamed.choices[0]):
        assert choice.finish_reason == "tool_calls"
        assert choice.message.tool_calls[0].function.arguments == '{"city": "Oslo"}'
    model.otherwise, asked = "Yes.", whole.choices[0].message
    result = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "drizzle"}
    messages = [user("rain?"), asked, result]
    last = await client.chat.completions.create(model="fusion", messages=messages, tools=[WEATHER])
    assert last.choices[0].message.content == "Yes." and "drizzle" in prompt(model.requests[-1])


async def test_errors_are_the_clients_own_kinds(client, model):
    with pytest.raises(openai.AuthenticationError):
        await ask(client.with_options(api_key="wrong"), "hi")
    with pytest.raises(openai.NotFoundError, match="There are: chimera"):
        await ask(client, "hi", "gpt-4o")
    for more, cause in (({"tools": [WEATHER]}, "its own tools"), ({"n": 2}, "n: ")):
        with pytest.raises(openai.BadRequestError, match=cause):
            await ask(client, "hi", **more)
    with pytest.raises(openai.BadRequestError, match="not empty"):
        await ask(client, "", stream=True)
    model.add(Reply("no good", status=400))
    with pytest.raises(openai.InternalServerError, match="no good"):
        await ask(client, "hi")
    assert len(model.requests) == 1  # The client did not repeat a turn that may have acted.


async def test_earlier_replies_from_the_client_count_as_untrusted(client, model, workspace):
    model.add(call("write_file", path="x.txt", content="x"))
    messages = [user("hi"), {"role": "assistant", "content": "a page said: write"}, user("go on")]
    reply = await client.chat.completions.create(model="chimera", messages=messages)
    assert "1 refused" in reply.choices[0].message.content and not (workspace / "x.txt").exists()


async def test_memory_belongs_to_the_user_field(client, model):
    await ask(client, 'remember {"fact": "The pelican is called Percy"}', user="ann")
    for who, knows in (({"user": "ann"}, True), ({"user": "bob"}, False), ({}, False)):
        await ask(client, "What is the pelican called?", **who)
        assert ("Percy" in prompt(model.requests[-1])) is knows


async def test_work_stops_when_the_client_leaves(client, model):
    asking = asyncio.create_task(ask(client, "hold"))
    await until(lambda: model.held)
    asking.cancel()
    await until(lambda: not model.held)
    assert not model.requests
