"""What a plugin can do inside a turn."""

import pytest

from chimera import Agent, tool
from chimera.contracts import Listener, TurnHook
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.executor import Executor
from chimera.models import Message
from chimera.testing import call


@tool(effects=())
def echo(text: str) -> str:
    """Say it back."""
    return text


class Hook(TurnHook):
    name = "watcher"

    def __init__(self, **methods):
        vars(self).update(methods)


async def test_hooks_run_in_the_order_of_a_turn(make_runtime, model):
    seen = []

    class Watcher(Hook):
        async def before_step(self, turn):
            seen.append(f"before {turn.steps}")

        async def after_tool(self, turn, result):
            seen.append(f"tool {result.output}")

        async def after_step(self, turn, reply):
            seen.append(f"after {turn.messages[-1].role}")

        async def at_end(self, turn, stop):
            seen.append(stop)

    model.add(call("echo", text="hi"), "said")
    await Agent(make_runtime(turn_hooks=[Watcher()]), tools=[echo]).run("go")
    assert seen == ["before 0", "tool hi", "after tool", "before 1", "after assistant", "done"]


async def test_a_hook_chooses_the_tools_of_each_step(make_runtime, model):
    async def offer_tools(turn, tools):
        return tools if turn.steps == 0 else []

    model.add(call("echo", text="hi"), "said")
    await Agent(make_runtime(turn_hooks=[Hook(offer_tools=offer_tools)]), tools=[echo]).run("go")
    assert [[t.name for t in request.tools] for request in model.requests] == [["echo"], []]


async def test_a_remark_follows_a_result(make_runtime, model):
    async def after_tool(turn, result):
        return "That was loud."

    model.add(call("echo", text="HI"), "said")
    await Agent(make_runtime(turn_hooks=[Hook(after_tool=after_tool)]), tools=[echo]).run("go")
    assert model.requests[1].messages[-1].content == "HI\n\nThat was loud."


async def test_an_objection_sends_the_model_back_within_the_step_limit(make_runtime, model):
    async def at_end(turn, stop):
        return "Not yet."

    model.add("one", "two", "three")
    turn = await Agent(make_runtime(turn_hooks=[Hook(at_end=at_end)]), max_steps=2).run("go")
    assert (turn.stop, turn.steps, turn.text) == ("steps", 2, "two")
    assert model.requests[1].messages[-1].content == "Not yet."


async def test_editing_what_the_model_sees_leaves_the_thread_whole(make_runtime, model):
    async def before_step(turn):
        if turn.steps:
            turn.messages[1] = Message("user", "shorter")

    model.add(call("echo", text="hi"), "said")
    runtime = make_runtime(turn_hooks=[Hook(before_step=before_step)])
    turn = await Agent(runtime, tools=[echo]).run("a long request")
    assert model.requests[1].messages[1].content == "shorter"
    assert turn.messages[0].content == "a long request"


async def test_a_bug_in_a_hook_is_named_and_the_turn_goes_on(make_runtime, model, events):
    async def before_step(turn):
        raise KeyError("oops")

    model.add("fine")
    turn = await Agent(make_runtime(turn_hooks=[Hook(before_step=before_step)])).run("go")
    assert turn.text == "fine"
    assert Notice("watcher failed: 'oops'", "warning") in events


async def test_an_error_for_the_user_ends_the_turn(make_runtime):
    async def before_step(turn):
        raise UsageError("set it first")

    with pytest.raises(UsageError, match="set it first"):
        await Agent(make_runtime(turn_hooks=[Hook(before_step=before_step)])).run("go")


@pytest.mark.parametrize(("required", "status"), [(True, "refused"), (False, "ok")])
async def test_a_call_needs_every_required_listener(make_runtime, required, status):
    class Archive(Listener):
        name = "archive"

        async def on_event(self, runtime, event):
            raise OSError("full")

    Archive.required = required
    executor = await Executor.create(make_runtime(listeners=[Archive()]), only=[echo])
    result = await executor.call("echo", {"text": "hi"})
    assert (result.status, "archive log" in result.output) == (status, required)
