"""`POST /chat`: threads, order, streams, commands and approvals."""

import asyncio
import gc
import json

import pytest

from chimera.conversation import Conversation, Options
from chimera.governance import Ledger
from chimera.models import Usage
from chimera.runtime import Runtime
from chimera.testing import Reply
from chimera.threads import ThreadStore
from chimera_server import _chats
from server_kit import notices, prompt, server_sent, until


async def test_health_and_a_reply(serve, events):
    gateway = await serve()
    assert (await gateway.http.get("/health")).text == '{"status":"ok","active_chats":0}'
    assert (await gateway.post("hi", "ann")).json() == {"reply": "echo: hi", "chat_id": "ann"}
    unnamed = await gateway.http.post("/chat", content='{"text": "hi"}')
    assert unnamed.json()["chat_id"] == "default"
    assert (await gateway.post("hi", 42)).json()["chat_id"] == "42"
    assert (await gateway.http.get("/health")).json() == {"status": "ok", "active_chats": 3}
    assert "http:ann: " in notices(events)


async def test_one_chat_runs_in_order_while_others_go_on(serve, model):
    gateway = await serve()
    turns = [asyncio.create_task(gateway.say("hold"))]
    await until(lambda: model.held)
    for number in range(5):
        async with gateway.http.stream(
            "POST", "/chat", json={"text": f"n{number}", "chat_id": "a", "stream": True}
        ):
            pass  # It is queued once the headers have come, and leaving does not cancel it.
    turns += [asyncio.create_task(gateway.say("hold", f"other{n}")) for n in range(20)]
    await until(lambda: model.held == 21)
    assert not model.requests
    model.release.set()
    await asyncio.gather(*turns, gateway.say("last"))
    asked = [m.content for m in model.requests[-1].messages if m.role == "user"]
    assert asked == ["hold", "n0", "n1", "n2", "n3", "n4", "last"]


@pytest.mark.parametrize(
    "how", [{"json": {"stream": True}}, {"headers": {"Accept": "text/event-stream"}}]
)
async def test_a_stream_has_the_events_and_ends_with_the_reply(serve, workspace, how):
    (workspace / "a.txt").write_text("alpha")
    gateway = await serve()
    body = {"text": 'read_file {"path": "a.txt"}', **how.get("json", {})}
    response = await gateway.http.post("/chat", json=body, headers=how.get("headers"))
    assert response.headers["content-type"].startswith("text/event-stream")
    seen = server_sent(response.text)
    assert {"tool_started", "tool_finished", "model_called"} <= {event["kind"] for event in seen}
    streamed = "".join(event["text"] for event in seen if event["kind"] == "text_delta")
    assert "alpha" in streamed
    assert seen[-1] == {"kind": "reply", "reply": streamed.strip(), "chat_id": "default"}


async def test_a_failing_model_is_a_502_and_the_chat_goes_on(serve, model):
    gateway = await serve(env={"OPENAI_API_KEY": "sk-very-secret-0000"})
    model.add(*[Reply("no good: sk-very-secret-0000", status=400)] * 2)
    failed = await gateway.post("hi")
    assert failed.status_code == 502 and "no good" in failed.json()["error"]
    assert "very-secret" not in failed.text
    last = server_sent((await gateway.post("hi", stream=True)).text)[-1]
    assert (last["kind"], last["status"]) == ("error", 502)
    assert await gateway.say("again") == "echo: again"


async def test_a_fault_of_the_gateway_is_a_500_whose_detail_stays_in_the_log(serve, events):
    gateway = await serve(thread_stores=[broken_store()])
    failed = await gateway.post("hi")
    assert failed.status_code == 500 and "inner detail" not in failed.text
    assert "inner detail" in notices(events)


def broken_store():
    def fail(*_):
        raise RuntimeError("inner detail")

    methods = dict.fromkeys(ThreadStore.__abstractmethods__, fail)
    return type("Broken", (ThreadStore,), {"name": "broken", **methods})()


async def test_new_and_cost_hold_across_a_restart(serve, model):
    gateway = await serve()
    await gateway.say("first words")
    assert "1 turn:" in await gateway.say("/cost")
    assert "new thread" in await gateway.say("/new")
    await gateway.stop()
    gateway = await serve()
    assert "0 turns" in await gateway.say("!cost")
    await gateway.say("second words")
    assert "first words" not in prompt(model.requests[-1])


async def test_a_long_thread_is_not_read_anew_yet_sees_what_others_add(serve, model, monkeypatch):
    monkeypatch.setattr(_chats, "LONG_THREAD", 1)
    gateway, other = await serve(), await serve()
    await gateway.say("one")
    await other.say("two")
    monkeypatch.delattr(Conversation, "open")
    seen = server_sent((await gateway.post("three", stream=True)).text)
    assert "text_delta" in {event["kind"] for event in seen}
    await gateway.say("four")
    asked = [m.content for m in model.requests[-1].messages if m.role == "user"]
    assert asked == ["one", "two", "three", "four"]
    assert "4 turns" in await gateway.say("/cost")


async def test_nothing_of_a_chat_stays_in_memory_after_its_turn(serve, platform):
    def alive():
        gc.collect()
        return sum(type(each) in (Runtime, Conversation, Ledger) for each in gc.get_objects())

    gateway, counts = await serve(platform), []
    for wave in "ab":
        for number in range(10):
            await gateway.say("hi", f"{wave}{number}")
            await platform.ask("hi", chat=f"{wave}{number}")
        counts.append(alive())
    # The last turn goes on for a moment after its reply. A leak would keep one of each of 20 chats.
    await until(lambda: alive() < counts[0] + 20, seconds=30)


@pytest.mark.parametrize("command", ["/undo", "/attach a.txt", "/solve it", "/model x", "/exit"])
async def test_commands_that_reach_the_machine_are_not_offered(serve, command):
    gateway = await serve()
    refused = await gateway.post(command)
    assert refused.status_code == 400 and "There is no command" in refused.text
    assert command.split()[0] not in await gateway.say("/help")


async def test_stop_ends_the_running_turn_and_those_that_wait(serve, model):
    gateway = await serve()
    assert await gateway.say("/stop") == "Nothing is running."
    running = asyncio.create_task(gateway.say("hold"))
    await until(lambda: model.held)
    body = {"text": "waiting", "chat_id": "a", "stream": True}
    async with gateway.http.stream("POST", "/chat", json=body) as waiting:
        assert await gateway.say("/stop") == await running == "Stopped."
        assert server_sent((await waiting.aread()).decode())[-1]["reply"] == "Stopped."
    assert not model.held and not model.requests
    assert await gateway.say("next") == "echo: next"


async def test_the_ceiling_is_each_threads_own(serve, model):
    gateway = await serve(options=Options(max_usd=0.05))
    model.add(Reply("dear", usage=Usage(input_tokens=50_000, output_tokens=0)))
    await gateway.say("one")
    refused = await gateway.post("two")
    assert refused.status_code == 402 and "ceiling" in refused.text
    assert await gateway.say("two", "b") == "echo: two"


async def test_without_a_stream_nobody_can_approve(serve, launch):
    reply = await (await serve()).say("launch {}")
    assert "nobody is there" in reply and "1 refused" in reply
    assert not launch.launched


async def test_a_streams_question_is_answered_by_its_code_in_that_chat_only(serve, launch):
    gateway = await serve()
    body = {"text": 'launch {"what": "kite"}', "chat_id": "a", "stream": True}
    async with gateway.http.stream("POST", "/chat", json=body) as response:
        async for line in response.aiter_lines():
            if line.startswith('data: {"kind": "question"'):
                question = json.loads(line[6:])
                assert "kite" in question["action"]
                assert "not open" in await gateway.say(f"/yes {question['code']}", "b")
                assert not launch.launched
                assert await gateway.say(f"/yes {question['code']}") == "Approved."
    assert launch.launched == ["kite"]


@pytest.mark.parametrize("text", ["nul \0 here", "half \ud83d pair", "/etc/hosts is odd", "!wow"])
async def test_odd_text_is_just_text(serve, text):
    gateway = await serve()
    body = json.dumps({"text": text, "chat_id": text[:5]})
    response = await gateway.http.post("/chat", content=body)
    assert response.status_code == 200, response.text
    assert response.json()["chat_id"] == text[:5]
    assert response.json()["reply"].startswith(f"echo: {text[:4]}")
