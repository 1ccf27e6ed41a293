"""The one reducer: what it shows, and that a replay shows the same."""

import asyncio
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from chimera import events as ev
from chimera.conversation import Conversation, Options
from chimera.display import Display, Handled, Typed
from chimera.errors import ChimeraError
from chimera.testing import Reply, call
from chimera.tools.base import Tool, progress
from chimera_conversation._engine import taking
from solve_scripts import FIXED, GREP, PROJECT, WRONG, attempt


class Screen:
    def __init__(self):
        self._items = {}
        self.display = Display(lambda item, before: self._items.update({item.id: item}))

    @property
    def items(self):
        """What a person could see. A void reply leaves nothing but a gap in the ids."""
        shown = (replace(item, id=0) for item in self._items.values() if item.type != "gone")
        return [json.loads(json.dumps(vars(item))) for item in shown]

    def of(self, type):
        return [item for item in self.items if item["type"] == type]


class Slow(Tool):
    name, description, effects = "slow", "Print a line, and never end.", ()

    async def run(self):
        progress("line 1\n")
        progress("line 2\n")
        await asyncio.Event().wait()


class Chatty(Tool):
    name, description, effects = "chatty", "Report from a worker thread.", ()

    def __init__(self, runtime):
        self.runtime = runtime

    def run(self):
        self.runtime.emit(ev.Report("weather", "Rain."))
        progress("so far")
        return "ok"


class Person:
    """Types into a conversation as a surface would, and keeps the screen."""

    def __init__(self, make_runtime, **given):
        self.live = Screen()
        self._make = lambda **more: make_runtime(
            tools=lambda runtime: [Slow(), Chatty(runtime)], **given, **more
        )

    async def open(self, **options):
        loop = asyncio.get_running_loop()
        runtime = self._make(sink=lambda e: loop.call_soon_threadsafe(self.live.display, e))
        self.chat = await Conversation.open(runtime, "t", Options(**options))
        return self

    async def type(self, text, stop_when=None):
        self.live.display(Typed(text))
        turn = asyncio.create_task(self.chat.handle(text))
        if stop_when:
            while not stop_when():
                await asyncio.sleep(0.001)
            turn.cancel()
        handled = Handled()
        try:
            await turn
        except asyncio.CancelledError:
            handled = Handled(stopped=True)
        except ChimeraError as error:
            handled = Handled.failing(error, self.chat.runtime.settings)
        await asyncio.sleep(0)
        self.live.display(handled)

    async def replayed(self):
        screen = Screen()
        screen.display.replay((await Conversation.open(self._make(), "t")).turns)
        return screen

    def sees_output(self):
        last = self.live.items[-1]
        return last["status"] == "running" and "line 2" in last["data"].get("output", "")


@pytest.mark.parametrize("seed", range(4))
async def test_any_run_of_turns_replays_as_it_was_drawn(make_runtime, model, seed):
    chance = random.Random(seed)
    person = await Person(make_runtime).open(stream=seed % 2 == 0, max_usd=5.0, max_steps=3)
    steps = [
        lambda: call("write_file", path="a.txt", content=f"{chance.random()}\n"),
        lambda: call("read_file", path="a.txt"),
        lambda: call("read_file", path="missing.txt"),
        lambda: call("run_shell", command="git push -f"),
        lambda: call("no_such_tool"),
        lambda: call("chatty"),
    ]
    for number, ending in enumerate(chance.sample(["answer", "fail", "stop", "steps"] * 2, 8)):
        model.replies.clear()
        count = 3 if ending == "steps" else chance.randrange(3)
        model.add(*(chance.choice(steps)() for _ in range(count)))
        last = {"fail": Reply("bad request", status=400), "stop": call("slow")}
        model.add(last.get(ending, "It is **done**."))
        await person.type(f"Request {number}", person.sees_output if ending == "stop" else None)
    assert len(person.live.of("request")) == 8
    assert (await person.replayed()).items == person.live.items


async def test_commands_replay_before_between_and_around_turns(make_runtime, model):
    person = await Person(make_runtime).open()
    await person.type("/cost")
    assert not Path(".chimera/sessions/t.jsonl").exists()
    model.add(call("write_file", path="a.txt", content="new\n"), "Written.", "1. Look.")
    for line in ("Write", "/diff", "/undo", "/undoo", "/plan More", "/plan", "/redo"):
        await person.type(line)
    assert len(person.live.of("request")) == 8
    assert (await person.replayed()).items == person.live.items


async def test_a_stopped_call_keeps_its_output_so_far(make_runtime, model):
    person = await Person(make_runtime).open()
    model.add(call("slow"))
    await person.type("Go", person.sees_output)
    (tool,) = (await person.replayed()).of("tool")
    assert (tool["status"], tool["data"]["output"]) == ("stopped", "line 1\nline 2\n")
    assert person.live.items[-1]["text"] == "Stopped. /undo puts back any changes."


async def test_a_reply_keeps_its_place_when_interrupted_void_or_stopped(make_runtime, model):
    person = await Person(make_runtime).open()

    async def work(runtime, recorder):
        for event in (
            *(ev.TextDelta("Void"), ev.Notice("first"), ev.ReplyDiscarded()),
            *(ev.ReasoningDelta("Hm"), ev.TextDelta("Half"), ev.Notice("second")),
        ):
            runtime.emit(event)
        raise asyncio.CancelledError

    person.chat.handle = lambda text: taking.take(person.chat._workings, "chat", text, work)
    await person.type("Go")
    texts = [item["text"] for item in person.live.items]
    assert texts == ["Go", "first", "Half", "second", "Stopped."]
    assert (await person.replayed()).items == person.live.items


async def test_a_solve_replays_with_its_check_calls_and_revert(make_runtime, model):
    for name, text in PROJECT.items():
        Path(name).write_text(text)
    person = await Person(make_runtime).open()
    model.add("Plan.", *attempt(WRONG), *attempt(FIXED), "APPROVE")
    await person.type(f"/solve Fix add --verify {GREP}")
    replayed = await person.replayed()
    assert replayed.items == person.live.items
    assert replayed.of("request")[0]["data"]["verify"] == GREP
    assert [item["data"]["passed"] for item in replayed.of("attempt")] == [False, True]
    assert len(replayed.of("tool")) >= 2


async def test_fused_turns_replay_with_the_panel_in_its_place(make_runtime, model):
    env = {"CHIMERA_FUSION_PANEL": "scripted/a,scripted/b"}
    person = await Person(make_runtime, env=env).open(router="fusion")
    model.otherwise = lambda request: f"So says {request.model}."
    await person.type("When?")
    await person.type("/task Why?")
    assert len(person.live.of("fusion")) == 2
    assert (await person.replayed()).items == person.live.items


async def test_what_is_stored_to_be_shown_holds_no_secret(make_runtime, model):
    person = await Person(make_runtime, env={"SHOP_TOKEN": "tok-12345-abcde"}).open()
    model.add(call("read_file", path="tok-12345-abcde"), "No.")
    await person.type("Go")
    assert "12345-abcde" not in Path(".chimera/sessions/t.jsonl").read_text()


async def test_a_thread_that_stores_no_order_is_drawn_from_its_messages(make_runtime, model):
    person = await Person(make_runtime).open()
    model.add(call("write_file", path="a.txt", content="new\n"), "Written.")
    await person.type("Write")
    path = Path(".chimera/sessions/t.jsonl")
    records = [json.loads(line) for line in path.read_text().splitlines()]
    kept = [{**record, "ordered": False} for record in records if record["type"] != "shown"]
    path.write_text("".join(json.dumps(record) + "\n" for record in kept))
    assert (await person.replayed()).items == person.live.items


def test_calls_of_agents_side_by_side_may_share_an_id():
    screen = Screen()
    same = {"call_id": "1", "tool": "read_file", "arguments": {}}
    for event in (
        *(ev.ToolStarted(**same), ev.ToolStarted(**same)),
        *(ev.ToolFinished(**same, status=status, output="") for status in ("ok", "error")),
    ):
        screen.display(event)
    assert [item["status"] for item in screen.items] == ["ok", "error"]


@pytest.mark.parametrize("topic", ["attempt", "fusion", "plan", "solve", "summary", "verdict"])
def test_a_known_topic_with_data_of_another_shape_is_plain_text(topic):
    screen = Screen()
    screen.display(ev.Report(topic, "Rain.", {"event": "member", "type": 3}))
    assert [(item["type"], item["text"]) for item in screen.items] == [("notice", "Rain.")]
