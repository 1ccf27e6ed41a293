import asyncio
import json

import pytest

from chimera.agent import Agent
from chimera.contracts import Context, ContextSource
from chimera.errors import UsageError
from chimera.events import MessageAdded
from chimera.governance import Approver, Check, Level, Verdict
from chimera.models import ModelInfo
from chimera.testing import Reply, call
from chimera.tools.base import Tool


class Page(Tool):
    name = "page"
    effects = ()

    def run(self, n=0):
        return f"page {n}: " + "lorem ipsum dolor sit amet " * 380


async def test_the_prefix_is_stable_between_steps_and_turns(model, make_runtime):
    model.add(call("page"), "first", "second")
    agent = Agent(make_runtime(tools=[Page()]))
    first = await agent.run("one")
    await agent.run("two", history=first.messages)
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.tools == earlier.tools
    assert (first.text, first.stop, first.steps, first.summary()) == ("first", "done", 2, [])


async def test_size_is_checked_before_every_request(model, make_runtime):
    """https://github.com/aaif-goose/goose/issues/11072"""
    model.model_info = ModelInfo(context_window=8000)
    model.add(*(call("page", n=n) for n in range(6)), "read them all")
    turn = await Agent(make_runtime(tools=[Page()]), tools=["page"]).run("read")
    assert turn.text == "read them all"
    assert max(request.tokens for request in model.requests) < 8000
    assert model.requests[-1].messages[-1].content == Page().run(5)
    assert turn.messages[2].content == Page().run(0), "the record stays whole"


async def test_parallel_results_that_overflow_are_cut(model, make_runtime):
    model.model_info = ModelInfo(context_window=8000)
    model.add(Reply(calls=[call("page", n=n) for n in range(6)]), "ok")
    await Agent(make_runtime(tools=[Page()]), tools=["page"]).run("read")
    assert model.requests[1].tokens < 8000
    assert all("left out" in message.content for message in model.requests[1].messages[-6:])


async def test_a_window_smaller_than_it_was_said_to_be(model, make_runtime):
    overflow = Reply("prompt is too long", status=400)
    model.add(call("page"), call("page"), overflow, "ok")
    assert (await Agent(make_runtime(tools=[Page()]), tools=["page"]).run("go")).text == "ok"
    assert model.requests[3].tokens < model.requests[2].tokens * 0.7


@pytest.mark.parametrize(
    ("given", "stop", "words"),
    [
        ({}, "steps", "limit of 2 steps"),
        ({"max_usd": 0.0004}, "budget", "spending ceiling"),
        ({"env": {"CHIMERA_CONTEXT_WINDOW": "50"}}, "context", "context window"),
    ],
)
async def test_an_answer_cut_short_says_by_what(model, make_runtime, given, stop, words):
    model.otherwise = lambda request: call("page")
    agent = Agent(make_runtime(tools=[Page()], **given), max_steps=2, tools=["page"])
    turn = await agent.run("go")
    assert turn.stop == stop
    assert words in turn.summary()[-1]


async def test_an_interruption_leaves_every_call_with_a_result(model, make_runtime, events):
    class Ask(Check):
        name = "ask"

        def judge(self, action):
            return Verdict(Level.REVIEW, "why not")

    class Interrupts(Approver):
        async def ask(self, question):
            task.cancel()
            await asyncio.Event().wait()

    calls = [call("page"), call("page")]
    model.add(Reply(calls=calls))
    runtime = make_runtime(tools=[Page()], governance_checks=[Ask()], approver=Interrupts())
    task = asyncio.ensure_future(Agent(runtime).run("go"))
    await asyncio.wait([task])
    added = [event.message for event in events if isinstance(event, MessageAdded)]
    assert [message.tool_call_id for message in added[2:]] == [c.id for c in calls]


async def test_the_persona_and_agents_md_reach_the_system_prompt(model, make_runtime, workspace):
    model.add("ok")
    runtime = make_runtime()
    persona = {"name": "Ada", "language": "Português", "instructions": "Be terse."}
    (runtime.home / "agent.json").write_text(json.dumps(persona), encoding="utf-16")
    (workspace / "AGENTS.md").write_bytes(b"\xef\xbb\xbfUse tabs.\r\n")
    await Agent(runtime).run("hi")
    system = model.requests[0].messages[0].content
    assert all(text in system for text in (*persona.values(), "Use tabs."))


async def test_agents_md_cannot_link_outside(model, make_runtime, workspace, tmp_path):
    model.add("ok")
    (tmp_path / "private").write_text("not for the model")
    (workspace / "AGENTS.md").symlink_to(tmp_path / "private")
    await Agent(make_runtime()).run("hi")
    assert "not for the model" not in model.requests[0].messages[0].content


async def test_a_misspelt_persona_key_is_named(make_runtime):
    runtime = make_runtime()
    (runtime.home / "agent.json").write_text('{"instruction": "x"}')
    with pytest.raises(UsageError, match="Did you mean instructions"):
        await Agent(runtime).run("hi")


async def test_untrusted_context_and_data_are_fenced_and_taint(model, make_runtime):
    class Notes(ContextSource):
        name = "notes"

        async def gather(self, runtime, request, purpose):
            return [Context("standing", stable=True), Context("from a page", trusted=False)]

    model.add("ok")
    runtime = make_runtime(context_sources=[Notes()])
    turn = await Agent(runtime).run("hi", data="a webhook's body")
    system, user = model.requests[0].messages
    assert "\n\nstanding\n" in system.content
    assert user.content.count("<<external-data>>") == 2
    assert (turn.tainted, runtime.ledger.requests) == (True, ["hi"])
