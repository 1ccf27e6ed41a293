"""Async tools, typed results, progress, and tools made of functions."""

import asyncio
import functools
import subprocess
import sys
from dataclasses import dataclass
from datetime import date

import pytest

from chimera import Agent, tool
from chimera.errors import UsageError
from chimera.events import ToolProgress
from chimera.executor import Executor
from chimera.testing import call
from chimera.testing.conformance import ToolConformance
from chimera.tools.base import Effect, ToolResult, progress

SCRIPT = '''
import asyncio, sys
import chimera
assert not {"chimera.agent", "chimera.runtime", "pydantic"} & set(sys.modules)
from chimera import Agent, Runtime, tool

@tool
async def double(n: int) -> int:
    """Double a number."""
    return n * 2

async def main():
    async with Runtime() as runtime:
        print((await Agent(runtime, tools=[double]).run("double 21")).text)

asyncio.run(main())
'''


async def run(runtime, function, **arguments):
    executor = await Executor.create(runtime, only=[function])
    return await executor.call(function.name, arguments, call_id="1")


def test_a_script_needs_five_lines(server, workspace):
    server.add(call("double", n=21), "It is 42.")
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout == "It is 42.\n", done.stderr
    (offered,) = server.requests[0].body["tools"]
    assert offered["function"]["description"] == "Double a number."
    assert offered["function"]["parameters"]["properties"]["n"]["type"] == "integer"
    assert "\n42\n" in server.requests[1].body["messages"][-1]["content"]
    assert '"double"' in (workspace / ".chimera/audit.jsonl").read_text()


@dataclass
class Stay:
    start: date
    nights: int = 1


async def test_arguments_become_what_the_signature_asks_for(make_runtime):
    @tool(effects=())
    def book(stay: Stay) -> Stay:
        return Stay(stay.start.replace(day=2), stay.nights)

    result = await run(make_runtime(), book, stay={"start": "2030-01-01"})
    assert result.data == {"start": "2030-01-02", "nights": 1}
    assert (await run(make_runtime(), book, stay=3)).status == "invalid"
    assert book(Stay(date(2030, 1, 1))).start.day == 2


async def test_an_async_function_is_awaited_through_a_plain_decorator(make_runtime):
    async def double(n: int) -> str:
        return str(n * 2)

    wrapped = functools.wraps(double)(lambda n: double(n))
    assert (await run(make_runtime(), tool(effects=())(wrapped), n=21)).output == "42"


async def test_a_function_is_governed_by_what_it_declares(make_runtime):
    @tool(effects={Effect.WRITES})
    async def wipe() -> None:
        raise AssertionError

    result = await run(make_runtime(env={"CHIMERA_REACH": "read_only"}), wipe)
    assert result.status == "refused"


async def test_a_function_without_the_decorator_is_named(make_runtime):
    with pytest.raises(UsageError, match=r"@chimera\.tool"):
        await Executor.create(make_runtime(), only=[len])


async def test_waiting_tools_hold_no_thread(make_runtime):
    everyone = asyncio.Barrier(40)  # More than the pool has threads.

    @tool(effects=())
    async def meet() -> str:
        await everyone.wait()
        return "met"

    runtime = make_runtime()
    results = await asyncio.gather(*(run(runtime, meet) for _ in range(40)))
    assert {result.output for result in results} == {"met"}


async def test_a_typed_result_reaches_the_model_and_the_screen(make_runtime, model):
    picture = "data:image/png;base64,AAAA"

    @tool(effects=())
    async def look() -> ToolResult:
        return ToolResult(
            "error: is only a word here", images=[picture], data={"k": "s3cret-value"}
        )

    model.add(call("look"), "seen")
    turn = await Agent(make_runtime(env={"MY_API_KEY": "s3cret-value"}), tools=[look]).run("go")
    assert (turn.calls[0].status, turn.calls[0].data) == ("ok", {"k": "[secret:MY_API_KEY]"})
    assert model.requests[1].messages[-1].images == (picture,)


async def test_failures_of_an_async_tool_are_results(make_runtime):
    @tool(effects=())
    async def fail(raising: bool) -> ToolResult:
        if raising:
            raise OSError("gone")
        return ToolResult("no such city", error=True)

    results = [await run(make_runtime(), fail, raising=raising) for raising in (True, False)]
    assert [(r.status, r.output) for r in results] == [
        ("error", "error: OSError: gone"),
        ("error", "error: no such city"),
    ]


async def test_progress_is_shown_masked_from_either_kind_of_tool(make_runtime, events):
    @tool(effects=())
    def plain() -> None:
        progress("using s3cret-value\n")

    @tool(effects=())
    async def waiting() -> None:
        progress("half\n")

    runtime = make_runtime(env={"MY_API_KEY": "s3cret-value"})
    await run(runtime, plain)
    await run(runtime, waiting)
    progress("outside any call")
    assert [event for event in events if isinstance(event, ToolProgress)] == [
        ToolProgress("1", "using [secret:MY_API_KEY]\n"),
        ToolProgress("1", "half\n"),
    ]


async def test_what_a_cancelled_async_tool_wrote_can_be_undone(make_runtime, workspace):
    written = asyncio.Event()

    @tool(effects={Effect.WRITES}, path_arguments=["path"])
    async def write(path: str) -> None:
        (workspace / path).write_text("x")
        written.set()
        await asyncio.Event().wait()

    executor = await Executor.create(make_runtime(), only=[write])
    running = asyncio.create_task(executor.call("write", {"path": "a.txt"}))
    await written.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    executor.journal.revert()
    assert not (workspace / "a.txt").exists()


async def test_undo_knows_an_async_tools_own_writes_from_another_tasks(make_runtime, workspace):
    begun, saved = asyncio.Event(), asyncio.Event()

    @tool
    async def write() -> None:
        (workspace / "here.txt").write_text("x")
        await asyncio.to_thread((workspace / "on a thread.txt").write_text, "x")
        begun.set()
        await saved.wait()

    executor = await Executor.create(make_runtime(), only=[write])
    running = asyncio.create_task(executor.call("write", {}))
    await begun.wait()
    (workspace / "theirs.txt").write_text("x")
    saved.set()
    await running
    restored = executor.journal.revert()
    assert sorted(restored.paths) == ["here.txt", "on a thread.txt"]
    assert restored.uncertain == ["theirs.txt"]


class TestAnAsyncToolConforms(ToolConformance):
    name, arguments = "double", {"n": 2}

    @pytest.fixture
    def runtime(self, make_runtime):
        @tool(effects=())
        async def double(n: int) -> int:
            """Double a number."""
            return n * 2

        return make_runtime(tools=[double])
