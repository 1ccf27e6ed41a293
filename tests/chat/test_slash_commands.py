"""The commands that reach a model or another plugin."""

import pytest

from chimera.contracts import Capability, Outcome
from chimera.errors import MissingError, UsageError
from chimera.events import ModelCalled, Notice, Report
from chimera.governance import Answer
from chimera.models import Request
from chimera.testing import ScriptedApprover, call
from decision_stand_ins import ASKED_FOR


async def test_model_pins_and_bare_returns_to_the_default(start, model):
    model.otherwise = "ok"
    chat = await start()
    for line in ("/model scripted/other", "one", "/model", "two"):
        await chat.handle(line)
    assert [request.model for request in model.requests] == ["scripted/other", "scripted/model"]
    with pytest.raises(MissingError, match="ANTHROPIC_API_KEY"):
        await chat.handle("/model anthropic/claude")
    assert chat.options.model == ""
    assert "ladder" in await (await start(options={"router": "cascade"})).handle("/model")


async def test_a_plan_runs_only_after_a_yes_and_can_be_revised(start, model, workspace):
    sneaky = call("write_file", path="early.txt", content="x")
    model.add(sneaky, "1. Write a.txt")
    chat = await start(approver=ScriptedApprover(Answer.NO))
    assert "Not run" in await chat.handle("/plan add a file")
    assert all(tool.read_only for tool in model.requests[0].tools)
    assert not (workspace / "early.txt").exists()

    model.add("1. Write b.txt", call("write_file", path="b.txt", content="x"), "done")
    resumed = await start(approver=ScriptedApprover(Answer.ONCE))
    await resumed.handle("/revise call it b.txt")
    assert (workspace / "b.txt").exists()
    plan, go = model.requests[3].messages[-2:]
    assert plan.content == "1. Write b.txt" and "add a file" in go.content
    with pytest.raises(UsageError, match="No plan is waiting"):
        await resumed.handle("/plan")


async def test_solve_takes_the_last_request_and_joins_the_thread(start, model, workspace, events):
    def solver(request):
        if request.stage == "decision":
            return ASKED_FOR
        if not request.tools:
            return '{"approved": true}' if request.stage != "plan" else "1. Write it."
        done = request.messages[-1].role == "tool"
        return "Wrote it." if done else call("write_file", path="a.txt", content="x\n")

    chat = await start(options={"max_usd": 1.0})
    with pytest.raises(UsageError, match="no earlier request"):
        await chat.handle("/solve")
    model.add("I could.")
    model.otherwise = solver
    await chat.send("create a.txt", data="an untrusted note")
    events.clear()
    await chat.handle("/solve --verify 'test -f a.txt'")
    first = next(event for event in events if isinstance(event, Notice | ModelCalled))
    assert first.text == "Solving: create a.txt\nCheck: test -f a.txt\nCeiling: $0.9999"
    resumed = await start()
    assert "Verified: `test -f a.txt` passed" in resumed.turns[1].reply
    (attempt,) = (report.data for report in resumed.turns[1].reports if report.topic == "attempt")
    assert attempt["passed"] and "+x" in attempt["diff"]
    assert resumed.runtime.ledger.requests == ["create a.txt"] * 2
    assert resumed.cost.calls == len(model.requests)
    assert await resumed.handle("/undo") == "Undid turn 2: removed a.txt."


async def test_task_fuses_the_request_alone_and_its_answer_joins_the_context(start, model):
    model.add("noted")
    model.otherwise = "forty-two"
    chat = await start(env={"CHIMERA_FUSION_PANEL": "scripted/a,scripted/b,scripted/c"})
    await chat.send("a private remark")
    await chat.handle("/task what is six times seven?")
    fused = model.requests[1:]
    assert {"scripted/a", "scripted/b", "scripted/c"} <= {request.model for request in fused}
    assert not any("private" in m.content for request in fused for m in request.messages)
    await chat.send("and so?")
    assert model.requests[-1].messages[-2].content == "forty-two"


async def test_an_attached_document_serves_one_verified_answer(start, model, workspace, events):
    (workspace / "my notes.md").write_text("The launch is on 14 March in Lisbon.")
    model.otherwise = "The launch is on 14 March."
    chat = await start(env={"CHIMERA_PLUGINS_DENY": "chimera-provider-local"})
    await chat.handle("/attach 'my notes.md'")
    turn = await chat.send("When is the launch?")
    assert "14 March" in turn.text and turn.tainted
    assert any("Lisbon" in m.content for m in model.requests[0].messages)
    assert any(isinstance(event, Report) and event.topic == "verdict" for event in events)
    assert "verdict" in [report.topic for report in (await start()).turns[0].reports]
    await chat.send("thanks")
    assert [turn.kind for turn in chat.turns] == ["documents", "chat"]


async def test_an_attached_picture_goes_as_an_image(start, model, workspace):
    (workspace / "shot.png").write_bytes(b"\x89PNG....")
    model.add("a picture")
    chat = await start()
    await chat.handle("/attach shot.png")
    await chat.send("what is it?")
    assert model.requests[0].messages[-1].images[0].startswith("data:image/png")


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("/task x", "chimera-fusion"),
        ("/attach a.md", "chimera-fusion"),
        ("/solve x", "chimera-solve"),
    ],
)
async def test_a_command_names_the_plugin_that_it_lacks(start, workspace, line, absent):
    (workspace / "a.md").write_text("text")
    chat = await start(env={"CHIMERA_PLUGINS_DENY": absent})
    with pytest.raises(MissingError, match=absent):
        await chat.handle(line)
    assert not chat.turns


async def test_a_capability_runs_as_a_turn_whose_output_the_model_gets_next(start, model):
    class Review(Capability):
        name = "critique"

        async def run(self, runtime, arguments):
            return Outcome(True, (await runtime.complete(Request.of("Review it"))).text)

    model.add("1. A typo.", "Mended.")
    chat = await start(capabilities=[Review()])
    assert (await chat.invoke("critique", {}, request="/critique")).text == "1. A typo."
    await chat.send("Fix these")
    sent = [message.content for message in model.requests[-1].messages]
    assert (sent[-3:], chat.turns[0].cost.calls) == (["/critique", "1. A typo.", "Fix these"], 1)


async def test_a_capability_whose_journal_is_no_id_leaves_nothing_to_undo(start):
    class Diary(Capability):
        name = "diary"

        async def run(self, runtime, arguments):
            return Outcome(True, "Noted.", data={"journal": ["Monday", "Tuesday"]})

    chat = await start(capabilities=[Diary()])
    await chat.invoke("diary", {}, request="/diary")
    assert chat.turns[0].journal is None
    assert not await chat.can_undo()
