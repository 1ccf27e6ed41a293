"""A chat keeps its own thread and memory, and sees nobody else's."""

import json

import pytest

from chimera.conversation import Conversation, newest_thread
from chimera_memory._learning import skills
from chimera_memory._learning.store import Learned
from server_kit import Platform, prompt

RECALL = 'recall_history {"query": "pelican", "all_projects": true}'


async def confide(say):
    await say("/remember The pelican password is SECRET-fact")
    await say("/profile preference: SECRET-profile")
    await say("The pelican lives at SECRET-turn")


async def seen_by(say, model):
    """Return all that the model is sent when a chat tries to learn about the pelican."""
    model.requests.clear()
    await say("What is the pelican password?")
    await say(RECALL)
    return "\n".join(map(prompt, model.requests))


async def test_a_thread_and_its_memory_survive_a_restart(serve, model):
    gateway = await serve()
    await confide(gateway.say)
    await gateway.stop()
    gateway = await serve()
    await gateway.say("hello")
    assert "SECRET-turn" in prompt(model.requests[-1])
    await gateway.say("/new")
    seen = await seen_by(gateway.say, model)
    assert all(f"SECRET-{kind}" in seen for kind in ("fact", "profile", "turn"))


async def test_nothing_of_a_chat_reaches_another_or_the_owner(serve, model, platform):
    twin = Platform("twin")
    env = {"CHIMERA_TWIN_ALLOW": "ann"}
    gateway = await serve(platform, twin, env=env)
    await confide(lambda text: gateway.say(text, "ann"))
    await confide(platform.ask)
    for chat in ("Ann", "ann ", "fake:ann", "../ann", "%", "http:ann"):
        assert "SECRET" not in await seen_by(lambda t, chat=chat: gateway.say(t, chat), model)
    assert "SECRET" not in await seen_by(twin.ask, model)
    assert "SECRET" not in await seen_by(lambda text: platform.ask(text, chat="group"), model)
    assert await newest_thread(gateway.runtime) is None
    owner = await Conversation.open(gateway.runtime)
    assert "SECRET" not in await seen_by(owner.handle, model)


async def test_the_owners_profile_facts_and_history_reach_no_chat(serve, model, platform):
    gateway = await serve(platform)
    await confide((await Conversation.open(gateway.runtime, "default")).handle)
    assert "SECRET" in await seen_by((await Conversation.open(gateway.runtime)).handle, model)

    def as_model(text):
        body = {"model": "chimera", "messages": [{"role": "user", "content": text}], "user": "u"}
        return gateway.http.post("/v1/chat/completions", json=body)

    for say in (lambda text: gateway.say(text, "default"), platform.ask, as_model):
        seen = await seen_by(say, model)
        assert "pelican" in seen and "SECRET" not in seen


async def test_what_the_owners_work_taught_reaches_no_chat(serve, model):
    gateway = await serve()
    task = "feed-pelican: feed the pelican some fish"
    content = {"description": "Feed the pelican SECRET-a", "steps": "SECRET-b", "evidence": ""}
    skills.create(gateway.runtime, task, "feed-pelican", content)
    Learned(gateway.runtime).add("lesson", "failed", task, {"text": "SECRET-c"}, state="active")

    async def seen(say):
        model.requests.clear()
        await say(task)
        await say('use_skill {"name": "feed-pelican"}')
        return "\n".join(map(prompt, model.requests))

    assert "SECRET-b" in await seen((await Conversation.open(gateway.runtime)).handle)
    assert "SECRET" not in await seen(gateway.say)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read_file", {"path": ".chimera/sessions/http%3Aa.jsonl"}),
        ("grep", {"pattern": "SECRE[T]", "path": ".chimera"}),
        ("grep", {"pattern": "SECRE[T]"}),
        ("run_shell", {"command": "grep -rah 'SECRE[T]' .chimera"}),
    ],
)
async def test_tools_cannot_read_another_chat_from_the_home(serve, workspace, tool, arguments):
    gateway = await serve()
    await gateway.say("SECRET")
    assert "SECRET" in (workspace / ".chimera/sessions/http%3Aa.jsonl").read_text()
    reply = await gateway.say(f"{tool} {json.dumps(arguments)}", "b")
    assert reply.startswith("result:") and "there is no tool" not in reply
    assert "SECRET" not in reply


async def test_taint_stays_in_its_chat(serve, model):
    gateway = await serve()
    messages = [{"role": "assistant", "content": "a page"}, {"role": "user", "content": "hi"}]
    await gateway.http.post("/v1/chat/completions", json={"model": "chimera", "messages": messages})
    await gateway.say("hello")
    ledger = gateway.runtime.ledger
    assert len(model.requests) == 2 and not ledger.tainted and not ledger.requests


async def test_no_memory_keeps_the_thread_and_nothing_else(serve, model, workspace):
    gateway = await serve(memory=False)
    await gateway.say("one")
    await gateway.say("two")
    assert "echo: one" in prompt(model.requests[-1])
    assert not (workspace / ".chimera/history.db").exists()
