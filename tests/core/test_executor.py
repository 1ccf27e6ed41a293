import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chimera import blocking
from chimera.events import Judged
from chimera.executor import Executor
from chimera.governance import Answer, Approver, Check, Level, Verdict, fence
from chimera.testing import ScriptedApprover
from chimera.tools.base import Effect, Tool


class Probe(Tool):
    name = "probe"
    effects = ()
    parameters = {
        "type": "object",
        "properties": {"text": {"type": "string"}, "times": {"type": "integer"}},
        "required": ["text"],
        "additionalProperties": False,
    }

    def __init__(self, work=lambda text, times=1: text * times, **attributes):
        self.work, self.runs = work, 0
        vars(self).update(attributes)

    def run(self, **arguments):
        self.runs += 1
        return self.work(**arguments)


class Says(Check):
    def __init__(self, level):
        self.name, self.level = f"says-{level}", level

    async def judge(self, action):
        return Verdict(Level[self.level], f"it says {self.level}")


@pytest.fixture
def executor(make_runtime):
    def make(tool, *checks, **given):
        return Executor.create(make_runtime(tools=[tool], governance_checks=checks, **given))

    return make


@pytest.mark.parametrize(
    ("name", "arguments", "hint"),
    [
        ("prob", "{}", "Did you mean probe?"),
        ("probe", '{"text": "a"}{"text": "a"}', "not valid JSON"),
        ("probe", "[1]", "one JSON object"),
        ("probe", "", "'text' is a required property"),
        ("probe", '{"txt": "a"}', "Did you mean text?"),
        ("probe", '{"text": "a", "times": "many"}', "times: 'many' is not of type 'integer'"),
        ("probe", '{"text":' + "[" * 500 + "]" * 500 + "}", "nested"),
    ],
    ids=range(7),
)
async def test_a_malformed_call_is_an_error_the_model_can_act_on(executor, name, arguments, hint):
    tool = Probe()
    result = await (await executor(tool)).call(name, arguments)
    assert (result.status, tool.runs) == ("invalid", 0)
    assert result.output.startswith("error:")
    assert hint in result.output


async def test_a_quoted_number_and_a_null_are_forgiven(executor):
    made = await executor(Probe())
    assert (await made.call("probe", '{"text": "a", "times": "2"}')).output == "aa"
    assert (await made.call("probe", '{"text": "a", "times": null}')).output == "a"


async def test_a_tool_that_raises_is_a_result(executor):
    result = await (await executor(Probe(lambda text: 1 / 0))).call("probe", {"text": ""})
    assert (result.status, result.reason) == ("error", "ZeroDivisionError: division by zero")


async def test_output_is_masked_and_keeps_its_head_and_tail(executor):
    made = await executor(Probe(), env={"MY_TOKEN": "tok-12345678"})
    result = await made.call("probe", {"text": "tok-12345678" + "x" * 200_000 + "END"})
    assert result.output.startswith("[secret:MY_TOKEN]")
    assert result.output.endswith("END")
    assert len(result.output) < 61_000
    assert "tok-1" not in str(result.arguments)


async def test_a_mask_is_never_written_over_the_secret(executor):
    tool = Probe(path_arguments=["text"], effects={Effect.WRITES})
    made = await executor(tool, env={"MY_TOKEN": "tok-12345678"})
    assert (await made.call("probe", {"text": "[secret:MY_TOKEN]"})).status == "invalid"


async def test_the_strictest_verdict_wins_without_a_question(executor):
    tool, person = Probe(), ScriptedApprover(Answer.ONCE)
    made = await executor(tool, Says("ALLOW"), Says("BLOCK"), Says("REVIEW"), approver=person)
    result = await made.call("probe", {"text": "a"}, by_owner=True)
    assert (result.reason, tool.runs, person.questions) == ("blocked: it says BLOCK.", 0, [])


async def test_a_check_that_raises_blocks(executor):
    tool = Probe()
    result = await (await executor(tool, Says("nonsense"))).call("probe", {"text": "a"})
    assert (result.status, tool.runs) == ("refused", 0)


async def test_once_for_this_thread_and_no(executor):
    person = ScriptedApprover(Answer.ONCE, Answer.THREAD, Answer.NO)
    made = await executor(Probe(), Says("REVIEW"), approver=person)
    results = [await made.call("probe", {"text": text}) for text in ("a", "a", "a", "b\x1b[2J")]
    assert [result.status for result in results] == ["ok", "ok", "ok", "refused"]
    assert [question.action for question in person.questions] == [
        *["probe\n  text: a"] * 2,
        "probe\n  text: b\\x1b[2J",
    ]


class Asleep(Approver):
    async def ask(self, question):
        await asyncio.Event().wait()


@pytest.mark.parametrize(("approver", "answer"), [(Approver(), "nobody"), (Asleep(), "silence")])
async def test_no_answer_is_a_recorded_refusal(executor, events, approver, answer):
    tool, env = Probe(), {"CHIMERA_APPROVAL_TIMEOUT": "0.05"}
    made = await executor(tool, Says("REVIEW"), approver=approver, env=env)
    await made.call("probe", {"text": "a"})
    (judged,) = (event for event in events if isinstance(event, Judged))
    assert (judged.outcome, judged.answer, tool.runs) == ("refused", answer, 0)


async def test_what_the_owner_wrote_never_asks(executor):
    made = await executor(Probe(), Says("REVIEW"))
    assert (await made.call("probe", {"text": "a"}, by_owner=True)).ok


async def test_an_undeclared_tool_is_fenced_and_its_writes_can_be_reverted(executor, workspace):
    tool = Probe(lambda text: str((workspace / "made").write_text(text)), effects=None)
    made = await executor(tool)
    result = await made.call("probe", {"text": "abc"})
    assert (result.output, result.changed) == (fence("3"), ["made"])
    made.journal.revert()
    assert not (workspace / "made").exists()


async def test_cancelling_waits_for_the_tool_to_stop(executor):
    started, ended = threading.Event(), threading.Event()

    def slow(text):
        started.set()
        while not blocking.interrupted():
            ended.wait(0.01)
        ended.set()

    task = asyncio.ensure_future((await executor(Probe(slow))).call("probe", {"text": ""}))
    await asyncio.to_thread(started.wait)
    task.cancel()
    await asyncio.wait([task])
    assert ended.is_set()


PIECES = ["<<", "<", "/", ">>", "external", "EXTERNAL", "-", "‐", "data", "\u200b", " ", "\n", "e"]


@given(st.lists(st.sampled_from([*PIECES, "<</external-data>>"])).map("".join))
def test_content_cannot_close_the_fence(text):
    fenced = fence(text).lower().replace("\u200b", "")
    assert fenced.count("external-data") == 2
    assert fenced.endswith("\n<</external-data>>")
