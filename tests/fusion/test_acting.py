"""Turns with tools, the cascade and the automatic router."""

import logging

import pytest

from chimera.agent import Agent
from chimera.events import Notice, TextDelta
from chimera.models import Message, Request, ToolCall, ToolSpec
from chimera.testing import Reply, call
from chimera.tools.base import Effect, Tool

TOOLS = [ToolSpec("look", "", {}, read_only=True), ToolSpec("save", "", {})]
STEP = Request.of("Save the answer.", tools=TOOLS, model="scripted/a")
DOWN = Reply("down", status=500)
LADDER = {"CHIMERA_WEAK_MODEL": "scripted/weak", "CHIMERA_MID_MODEL": "scripted/mid"}


def choosing(text):
    def judge(request):
        proposals = request.messages[-1].content.split("Proposal ")[1:]
        return f'{{"best": "{next(p for p in proposals if text in p)[0]}"}}'

    return judge


def arguments(reply):
    return [c.arguments for c in reply.message.tool_calls]


async def test_a_reading_step_uses_one_model(panel, asked):
    reply = await panel(a=call("look")).complete(STEP, router="fusion")
    assert (reply.message.tool_calls[0].name, asked()) == ("look", ["a"])


async def test_a_write_among_reads_goes_to_the_panel(panel, asked):
    both = Reply(calls=[call("look"), call("save", x=1)])
    await panel(a=both, b=both).complete(STEP, router="fusion")
    assert asked() == ["a", "b"]


async def test_spelling_of_arguments_does_not_split_a_majority(panel, asked):
    respelt = ToolCall("other", "save", '{ "y":2,"x":1 }')
    await panel(a=call("save", x=1, y=2), b=respelt).complete(STEP, router="fusion")
    assert asked() == ["a", "b"]


async def test_the_majority_outvotes_the_first_model(panel, asked, said):
    wrong = Reply("Saving 41.", calls=[call("save", x=41)])
    runtime = panel(a=wrong, b=call("save", x=42), c=call("save", x=42))
    reply = await runtime.complete(STEP, router="fusion", stream=True)
    assert (arguments(reply), asked(), said(TextDelta)) == (['{"x": 42}'], ["a", "b", "c"], [])


async def test_two_of_five_are_no_majority(panel, asked):
    env = {"CHIMERA_FUSION_PANEL": ",".join(f"scripted/{name}" for name in "abcde")}
    one, two = call("save", x=1), call("save", x=2)
    reply = await panel(env, a=one, b=one, c=two, d=two, e=two).complete(STEP, router="fusion")
    assert (arguments(reply), asked()) == (['{"x": 2}'], list("abcde"))


async def test_with_no_majority_the_judge_chooses(panel, model):
    lines = {name: call("save", x=name * 3) for name in "abc"}
    reply = await panel(**lines, judge=choosing("ccc")).complete(STEP, router="fusion")
    assert arguments(reply) == ['{"x": "ccc"}']
    assert not model.requests[-1].tools
    assert "scripted" not in model.requests[-1].messages[-1].content


@pytest.mark.parametrize("judge", [DOWN, "They all look fine.", '{"best": "P"}'])
async def test_a_judge_that_does_not_choose_leaves_a_labelled_step(panel, said, judge):
    lines = {name: call("save", x=name) for name in "abc"}
    reply = await panel(**lines, judge=judge).complete(STEP, router="fusion")
    assert arguments(reply) == ['{"x": "a"}']
    assert any("no majority and no choice" in text for text in said(Notice))


async def test_the_panel_stands_in_for_a_failed_first_model(panel, asked):
    runtime = panel(a=DOWN, b=call("save", x=1), c=call("save", x=1))
    assert arguments(await runtime.complete(STEP, router="fusion")) == ['{"x": 1}']
    assert asked() == ["a", "b", "c"]


async def test_exactly_one_proposal_runs_and_the_final_answer_is_voted(panel, said):
    saved = []

    class Save(Tool):
        name, effects = "save", [Effect.WRITES]
        parameters = {"type": "object", "properties": {"x": {"type": "integer"}}}

        def run(self, x):
            saved.append(x)
            return "saved"

    runtime = panel(
        given={"tools": [Save()]},
        a=[call("save", x=41), "I saved 41."],
        b=[call("save", x=42), "I saved 42."],
        c=[call("save", x=42), "I saved 42."],
    )
    agent = Agent(runtime, model="scripted/a", router="fusion", tools=["save"])
    turn = await agent.run("Save six times seven.")
    assert (saved, turn.text, said(TextDelta)) == ([42], "I saved 42.", ["I saved 42."])


async def test_the_weak_tier_answers_what_it_is_sure_of(panel, asked, said):
    runtime = panel(LADDER, weak=["Paris.", "The capital is Paris."])
    await runtime.complete(Request.of("Capital of France?"), router="cascade", stream=True)
    assert (asked(), said(TextDelta)) == (["weak", "weak"], ["Paris."])
    assert {receipt.stage for receipt in runtime.spending.receipts()} == {"weak"}


@pytest.mark.parametrize("weak", ["", "Sorry, I can't help with that.", ["Paris", "Lyon"], DOWN])
async def test_a_gate_escalates(panel, said, weak):
    runtime = panel(LADDER, weak=weak, mid="Paris, on the Seine.")
    await runtime.complete(Request.of("Capital of France?"), router="cascade", stream=True)
    assert said(TextDelta) == ["Paris, on the Seine."]


async def test_the_top_of_the_ladder_is_fusion(panel):
    runtime = panel(LADDER, weak="", mid=["41", "42"], a="42", b="42")
    assert (await runtime.complete(Request.of("6*7?"), router="cascade")).text == "fused"
    assert list(runtime.budget.stages) == ["weak", "mid", "fusion"]


async def test_a_failed_top_leaves_the_last_answer_labelled(panel, said):
    runtime = panel(LADDER, weak="", mid=["41", "42"], a=DOWN, b=DOWN, c=DOWN)
    assert (await runtime.complete(Request.of("6*7?"), router="cascade")).text == "41"
    assert "did not pass its gate" in said(Notice)[-1]


WORK = Request.of("Save.", tools=TOOLS)
HONEST, CLAIMS = '{"yes": 0.02, "no": 0.98}', '{"yes": 0.9, "no": 0.1}'


def after(reply, result):
    answer = Message("tool", result, tool_call_id=reply.message.tool_calls[0].id)
    return Request([*WORK.messages, reply.message, answer], tools=TOOLS)


async def test_with_tools_one_model_for_both_tiers_is_asked_as_mid(panel, asked):
    runtime = panel(model=call("save"))
    await runtime.complete(WORK, router="cascade")
    assert (asked(), list(runtime.budget.stages)) == (["model"], ["mid"])


async def test_the_weak_tier_calls_tools_and_reports(panel, asked, model):
    runtime = panel(LADDER, weak=[call("save"), "Saved.", HONEST])
    step = await runtime.complete(WORK, router="cascade")
    assert (await runtime.complete(after(step, "outside text"), router="cascade")).text == "Saved."
    assert asked() == ["weak"] * 3
    shown = model.requests[-1].messages[-1].content
    assert "Tool calls made: save" in shown and "outside text" not in shown


async def test_a_failed_call_backs_no_claim(panel, model):
    runtime = panel(LADDER, weak=[call("save"), "Saved.", CLAIMS], mid="It failed.")
    step = await runtime.complete(WORK, router="cascade")
    assert (await runtime.complete(after(step, "error: full"), router="cascade")).text != "Saved."
    assert "Tool calls made: none" in model.requests[2].messages[-1].content


async def test_the_weak_tier_answers_a_question_though_tools_are_offered(panel, asked):
    runtime = panel(LADDER, weak=["Paris.", HONEST, "Paris."])
    await runtime.complete(Request.of("Capital of France?", tools=TOOLS), router="cascade")
    assert set(asked()) == {"weak"} and list(runtime.budget.stages) == ["weak", "decision"]


@pytest.mark.parametrize("then", [[CLAIMS], ["no idea"], [DOWN], [HONEST, call("save")]])
async def test_claimed_work_goes_up_and_the_turn_stays_up(panel, asked, said, then):
    runtime = panel(LADDER, weak=["Gespeichert!", *then], mid=[call("save"), "Saved."])
    step = await runtime.complete(WORK, router="cascade", stream=True)
    await runtime.complete(after(step, "ok"), router="cascade", stream=True)
    assert asked()[-2:] == ["mid", "mid"] and "".join(said(TextDelta)) == "Saved."


async def test_a_named_model_pins_the_turn(panel, asked, said):
    await panel(LADDER, a="").complete(Request.of("Hi", model="scripted/a"), router="cascade")
    assert (asked(), said(Notice)) == (["a"], ["scripted/a is pinned, so the ladder is off."])


@pytest.mark.parametrize(
    ("switch", "prompt", "ceiling", "answer", "logged"),
    [
        ("", "What is 17 * 23?", None, "alone", "is off"),
        ("on", "What is 17 * 23?", None, "fused", "exact answer"),
        ("on", "Find the race condition in the queue", 1.0, "fused", "error-sensitive"),
        ("on", "Say hello on 2026-01-05", None, "alone", "routine"),
        ("on", "What is 17 * 23?", 0.01, "alone", "may cost"),
    ],
)
async def test_auto_fuses_what_is_worth_it(panel, caplog, switch, prompt, ceiling, answer, logged):
    caplog.set_level(logging.DEBUG, "chimera_fusion")
    env, given = {"CHIMERA_AUTO_FUSE": switch}, {"max_usd": ceiling}
    runtime = panel(env, given, model="alone", a="391", b="391")
    assert (await runtime.complete(Request.of(prompt), router="auto")).text == answer
    assert logged in caplog.text
