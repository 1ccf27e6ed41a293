"""Fusing answers in words."""

import asyncio

import pytest

from chimera.contracts import Router
from chimera.errors import BudgetError, ChimeraError, UsageError
from chimera.events import Notice, ReplyDiscarded, Report, TextDelta
from chimera.models import Completion, Message, Request
from chimera.providers import Provider, ProviderError
from chimera.testing import Reply

QUESTION = Request.of("What is 6 times 7?")
DOWN = Reply("down", status=500)
NEVER = Reply("too late", delay=600)
QUICK = {"CHIMERA_FUSION_GRACE": "0.05"}


def trace(events):
    return next(e.data for e in events if isinstance(e, Report) and e.data["event"] == "done")


def label_of(text, request):
    """Return the letter under which the judge was shown a text."""
    before = request.messages[-1].content.partition(f":\n<<external-data>>\n{text}")[0]
    return before[-1]


async def test_agreeing_probes_skip_the_rest_and_the_judge(panel, asked, events, said):
    runtime = panel(a="It is 42.", b="42")
    reply = await runtime.complete(QUESTION, router="fusion", stream=True)
    assert (reply.text, "".join(said(TextDelta))) == ("fused", "fused")
    assert asked() == ["a", "b", "synth"]
    assert trace(events)["early_stop"]
    assert [m["status"] for m in trace(events)["members"]] == ["answered", "answered", "skipped"]


async def test_an_escalated_run_makes_no_more_calls_than_a_full_one(panel, asked):
    runtime = panel(a="It is 42.", b="It is 43.", c="It is 42.")
    await runtime.complete(QUESTION, router="fusion")
    assert asked() == ["a", "b", "c", "judge", "synth"]
    assert {name: t.calls for name, t in runtime.budget.stages.items()} == {
        "panel": 3,
        "judge": 1,
        "synthesizer": 1,
    }


@pytest.mark.parametrize(
    ("router", "env"), [("fusion-full", {}), ("fusion", {"CHIMERA_FUSION_MODE": "full"})]
)
async def test_full_runs_everything_though_all_agree(panel, asked, router, env):
    await panel(env, a="42", b="42", c="42").complete(QUESTION, router=router)
    assert asked() == ["a", "b", "c", "judge", "synth"]


async def test_the_judge_sees_no_author_and_the_synthesizer_sees_its_findings(panel, model):
    findings = '```json\n{"contradictions": ["41 is wrong"], "blind_spots": "units"}\n```'
    await panel(a="41", b="42", c="43", judge=findings).complete(QUESTION, router="fusion")
    judged, written = ("\n".join(m.content for m in r.messages) for r in model.requests[-2:])
    assert "scripted" not in judged + written
    assert all(answer in judged for answer in ("41", "42", "43", "6 times 7"))
    assert "Contradictions:\n- 41 is wrong\nBlind spots:\n- units" in written


async def test_the_judge_is_told_last_which_letters_it_may_choose(panel, model):
    await panel(a=DOWN, b="41", c="42").complete(QUESTION, router="fusion")
    assert model.requests[-2].messages[-1].content.endswith('"best" is "A" or "B".')


async def test_a_repeated_answer_is_shown_once(panel, model):
    await panel(a="It is 42.", b="41", c="It is 42.").complete(QUESTION, router="fusion")
    for request in model.requests[-2:]:
        shown = request.messages[-1].content
        assert shown.count("It is 42.") == 1
        assert f"the same as {label_of('It is 42.', request)}." in shown


@pytest.mark.parametrize(("slug", "status"), [("local/m", "answered"), ("hosted/m", "late")])
async def test_a_long_sample_is_waited_for_only_on_a_local_model(panel, events, slug, status):
    delays = [0, 0, 0.5 if status == "answered" else 600]

    class Sampled(Provider):
        name = "sampled"
        priority = 100

        def serves(self, model):
            return model == slug

        async def stream(self, request, endpoint):
            await asyncio.sleep(delays.pop(0))
            yield Completion(Message("assistant", "42"))

    runtime = panel({**QUICK, "CHIMERA_FUSION_PANEL": slug}, {"providers": [Sampled()]})
    await runtime.complete(QUESTION, router="fusion-full")
    assert sorted(m["status"] for m in trace(events)["members"]) == ["answered", "answered", status]


async def test_a_failed_member_is_named_and_the_next_takes_its_place(panel, asked, said):
    runtime = panel({"CHIMERA_FALLBACK_MODELS": "scripted/spare"}, a=DOWN, b="42", c="42")
    await runtime.complete(QUESTION, router="fusion")
    assert asked() == ["a", "b", "c", "synth"]
    assert any("scripted/a failed" in text for text in said(Notice))


@pytest.mark.parametrize("router", ["fusion", "fusion-full"])
async def test_a_straggler_is_named_left_behind_and_receipted(panel, events, said, router):
    runtime = panel(QUICK, a=NEVER, b="42", c="41")
    assert (await runtime.complete(QUESTION, router=router)).text == "fused"
    assert trace(events)["members"][0]["status"] == "late"
    assert any("scripted/a had not answered" in text for text in said(Notice))
    receipts = {r.model: r.outcome for r in runtime.spending.receipts()}
    assert receipts["scripted/a"] == "interrupted"


async def test_one_answer_is_no_quorum_of_three(panel, events):
    slow = Reply("41", delay=0.3)
    await panel(QUICK, a="42", b=slow, c=NEVER).complete(QUESTION, router="fusion-full")
    assert [m["status"] for m in trace(events)["members"]] == ["answered", "answered", "late"]


async def test_an_unnamed_judge_is_not_the_model_that_just_straggled(panel, asked):
    unnamed = {"CHIMERA_FUSION_JUDGE": "", "CHIMERA_FUSION_SYNTHESIZER": ""}
    env = {**QUICK, **unnamed, "CHIMERA_DEFAULT_MODEL": "scripted/a"}
    await panel(env, a=NEVER, b="42", c="41").complete(QUESTION, router="fusion-full")
    assert asked() == ["a", "b", "c", "b", "b"]


async def test_a_failed_judge_still_gives_a_labelled_synthesis(panel, events):
    reply = await panel(a="41", b="42", c="42", judge=DOWN).complete(QUESTION, router="fusion")
    assert reply.text == "fused"
    assert "The judge failed" in trace(events)["degraded"][0]


async def test_a_failed_synthesizer_gives_the_judges_favourite(panel, said):
    def judge(request):
        return f'{{"best": "{label_of("43", request)}"}}'

    runtime = panel(a="41", b="42", c="43", judge=judge, synth=DOWN)
    reply = await runtime.complete(QUESTION, router="fusion", stream=True)
    assert (reply.text, reply.model, said(TextDelta)) == ("43", "scripted/c", ["43"])
    assert any("scripted/c's answer, not fused" in text for text in said(Notice))


async def test_with_both_down_the_commonest_answer_wins(panel):
    runtime = panel(a="41", b="42", c="It is 42.", judge=DOWN, synth=DOWN)
    assert "42" in (await runtime.complete(QUESTION, router="fusion")).text


async def test_a_synthesis_that_breaks_off_is_taken_back(panel, events):
    class Breaking(Provider):
        name = "breaking"

        def serves(self, model):
            return model == "breaking/synth"

        async def stream(self, request, endpoint):
            yield TextDelta("The ans")
            raise ProviderError("cut", "transient")

    env = {"CHIMERA_FUSION_SYNTHESIZER": "breaking/synth"}
    runtime = panel(env, {"providers": [Breaking()]}, a="42", b="42")
    await runtime.complete(QUESTION, router="fusion", stream=True)
    shown = [e for e in events if isinstance(e, TextDelta | ReplyDiscarded)]
    assert shown == [TextDelta("The ans"), ReplyDiscarded(), TextDelta("42")]


async def test_a_lone_answer_is_labelled(panel, asked, events):
    reply = await panel(a=DOWN, b="", c="42").complete(QUESTION, router="fusion")
    assert (reply.text, asked(), trace(events)["outcome"]) == ("42", ["a", "b", "c"], "single")


async def test_no_answer_names_every_member(panel):
    with pytest.raises(ChimeraError, match=r"(?s)scripted/a.*scripted/b.*scripted/c") as caught:
        await panel(a=DOWN, b="", c=DOWN).complete(QUESTION, router="fusion")
    assert caught.value.exit_code == 1


async def test_a_spent_ceiling_stays_a_budget_error(panel, asked):
    with pytest.raises(BudgetError):
        await panel(given={"max_usd": 1e-9}).complete(QUESTION, router="fusion")
    assert asked() == []


async def test_cancelling_leaves_no_call_running(panel, model):
    runtime = panel(a=NEVER, b=NEVER)
    before = asyncio.all_tasks()
    task = asyncio.create_task(runtime.complete(QUESTION, router="fusion"))
    while len(model.requests) < 2 and not task.done():
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert asyncio.all_tasks() == before


async def test_one_model_is_sampled_independently_and_says_so(make_runtime, model, said):
    model.add("41", "42", "43", "{}", "fused")
    await make_runtime(env={"CHIMERA_CACHE": "on"}).complete(QUESTION, router="fusion")
    assert [(r.cache, r.temperature) for r in model.requests[:3]] == [(False, 0.7)] * 3
    assert any("3 samples of scripted/model" in text for text in said(Notice))


@pytest.mark.parametrize(
    ("keys", "makers"),
    [
        ("OPENROUTER", ["deepseek", "gpt", "gemini"]),
        ("OPENAI ANTHROPIC GEMINI MISTRAL", ["gpt", "claude", "gemini"]),
        ("OPENAI GROQ CEREBRAS ANTHROPIC", ["gpt", "claude"]),
        ("OPENAI", ["gpt"] * 3),
        ("", []),
    ],
)
async def test_the_default_panel_has_different_makers(make_runtime, keys, makers):
    env = {f"{name}_API_KEY": "key-000000" for name in keys.split()}
    runtime = make_runtime(env={**env, "CHIMERA_DEFAULT_MODEL": ""})
    found = runtime.one(Router, "fusion").roles(runtime)["panel"]
    assert [slug.rpartition("/")[2].partition("-")[0] for slug in found] == makers


async def test_a_key_for_ones_own_server_reaches_only_its_model(make_runtime, server):
    runtime = make_runtime(env=server.env)
    assert runtime.one(Router, "fusion").roles(runtime)["panel"] == ["openai/scripted"] * 3


@pytest.mark.parametrize(
    "setting", ["PROBE_K=1", "AGREEMENT=80", "MODE=fast", "PANEL=" + "scripted/a," * 17]
)
async def test_a_bad_setting_is_refused_before_any_call(panel, asked, setting):
    name, _, value = f"CHIMERA_FUSION_{setting}".partition("=")
    with pytest.raises(UsageError, match=name):
        await panel({name: value}).complete(QUESTION, router="fusion")
    assert asked() == []
