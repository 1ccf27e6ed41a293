"""The `delegate` tool: a sub-agent with a fresh context, under its parent's limits."""

from __future__ import annotations

import asyncio
import os
from collections import deque
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.errors import ChimeraError, did_you_mean
from chimera.events import (
    Event,
    Judged,
    ModelCalled,
    Notice,
    Report,
    ToolFinished,
    ToolStarted,
    TurnFinished,
)
from chimera.executor import Executor
from chimera.governance import fence
from chimera.text import one_line, with_folder_moved
from chimera.tools.base import Tool, ToolResult, progress
from chimera_tools_builtin._custom.agents import Kind, kinds

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Copy
    from chimera.turn import Turn

_ROLE = "Another agent gave you this task. Your last message is all that it will see of your work."
_TAIL_LINES = 12


class Delegate(Tool):
    name = "delegate"
    effects = ()  # Each of the sub-agent's own calls is governed.
    concurrent = True
    parameters = {
        "type": "object",
        "properties": {"task": {"type": "string", "minLength": 1}, "agent": {"type": "string"}},
        "required": ["task"],
    }

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._kinds = kinds(turn.runtime, [])
        self._merging = asyncio.Lock()
        listed = ", ".join(f"{name} ({kind.description})" for name, kind in self._kinds.items())
        self.description = (
            "Give a whole task to a sub-agent that sees nothing else, and get its answer. "
            f"Several run at once. Agents: {listed}."
        )

    async def run(self, task: str, agent: str = "general") -> ToolResult:
        if agent not in self._kinds:
            hint = did_you_mean(agent, self._kinds) or f" There are: {', '.join(self._kinds)}."
            return ToolResult(f"There is no agent named {one_line(agent, 80)}.{hint}", error=True)
        kind = self._kinds[agent]
        # What hooks added to the turn, such as this tool, serves that turn alone.
        offered = (await Executor.create(self._turn.runtime)).specs()
        tools = [tool for tool in offered if kind.has(tool.name)]
        if kind.read_only:
            tools = [tool for tool in tools if tool.read_only]
        names = [tool.name for tool in tools]
        try:
            if all(tool.read_only for tool in tools):
                return _result(await self._work(self._turn.runtime, kind, names, task))
            return await self._in_a_copy(kind, names, task)
        except ChimeraError as error:
            return ToolResult(str(error), error=True)

    async def _work(self, base: Runtime, kind: Kind, tools: list[str], task: str) -> TurnFinished:
        parent = self._turn
        view = base.derive(quiet=True, sink=partial(_relay, parent.runtime), steering=deque())
        agent = replace(
            parent.agent,
            runtime=view,
            model=kind.model or parent.agent.model,
            role=f"{kind.role}\n\n{_ROLE}".strip(),
            tools=tools,
            journal=None,
            stream=False,
            stage="delegate",
            inner=True,
            enough=None,
        )
        finished = await agent.run(task)
        # What was refused belongs under the parent's reply, whatever the sub-agent says of it.
        parent.calls += [call for call in finished.calls if call.status == "refused"]
        return finished

    async def _in_a_copy(self, kind: Kind, tools: list[str], task: str) -> ToolResult:
        """Work in an isolated copy, and merge it if the sub-agent finished."""
        from chimera.snapshots import Snapshots

        runtime = self._turn.runtime
        snapshots = Snapshots.of(runtime)
        copies = ExitStack()
        try:
            async with self._merging:  # A copy must not catch half of another's merge.
                copy = await blocking.in_thread(
                    lambda: copies.enter_context(snapshots.isolate()), grace=None
                )
            inside = copy.view(runtime)
            # Each knows the path of its own folder, and may spell it out.
            task = with_folder_moved(task, runtime.workspace, copy.path)
            finished = await self._work(inside, kind, tools, task)
            answer = with_folder_moved(finished.text, copy.path, runtime.workspace)
            finished = replace(finished, text=answer)
            if not finished.changed:
                return _result(finished)
            if finished.stop != "done":
                way_back = f"The user can get them with: chimera solve --recover {finished.journal}"
                return _result(finished, f"Its changes were not merged. {way_back}")
            return await self._merge(copy, finished)
        finally:
            await asyncio.shield(blocking.in_thread(copies.close, grace=None))

    async def _merge(self, copy: Copy, finished: TurnFinished) -> ToolResult:
        from chimera.snapshots import Snapshots

        turn, runtime = self._turn, self._turn.runtime
        async with self._merging:
            if turn.executor.journal is None:
                label = runtime.thread or runtime.command or "tools"
                turn.executor.journal = Snapshots.of(runtime).begin(label)
            merging = partial(copy.merge, "merge of a sub-agent's work", into=turn.executor.journal)
            merge = await blocking.in_thread(merging, grace=None)
        if merge.conflicts:
            problem = (
                f"Nothing was merged: {', '.join(merge.conflicts[:20])} changed meanwhile. "
                f"The user can get its work with: chimera solve --recover {merge.journal.id}"
            )
            return replace(_result(finished, problem), error=True)
        for call in finished.calls:
            if call.changed:
                turn.calls.append(call)
                _show(runtime, call)
        return _result(finished, f"Merged its changes to: {', '.join(finished.changed[:50])}")


def _result(finished: TurnFinished, outcome: str = "") -> ToolResult:
    """Put what really happened before what the sub-agent says, which may repeat an outsider."""
    failures = [line for line in finished.summary() if line != finished.note]
    answer = "\n".join([*failures, finished.text])
    if finished.tainted:
        answer = fence(answer)
    text = "\n".join(filter(None, [finished.note, outcome, answer]))
    return ToolResult(text, error=finished.stop != "done")


def _show(runtime: Runtime, call: ToolFinished) -> None:
    """Show a call that has been merged, with its diff. Its own id may be one of the parent's."""
    call_id = f"merged_{os.urandom(6).hex()}"
    runtime.emit(ToolStarted(call_id=call_id, tool=call.tool, arguments=call.arguments))
    runtime.emit(replace(call, call_id=call_id))


def _relay(parent: Runtime, event: Event) -> None:
    """Several streams at once cannot be read, so pass on only costs, trouble and progress."""
    match event:
        case ModelCalled() | Judged(outcome="restored") | Report(topic="out_of_bounds"):
            parent.emit(event)
        case Notice() if event.level != "info":
            parent.emit(event)
        case ToolStarted():
            first = next(iter(event.arguments.values()), "")
            progress(f"{event.tool} {one_line(str(first), 80)}\n")
        case ToolFinished() if not event.ok:
            for line in _tail(event):
                progress(f"│ {line}\n")
            progress(f"✗ {event.tool}: {event.reason}\n")


def _tail(call: ToolFinished) -> list[str]:
    """Return the last lines that a failed call printed. Its first line is its `reason`."""
    if call.status != "error":
        return []
    lines = call.output.rstrip().split("\n")
    if call.untrusted:
        lines = lines[1:-1]  # Without the fence.
    return [line[:300] for line in lines[1:] if line.strip()][-_TAIL_LINES:]
