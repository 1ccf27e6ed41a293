"""How the model, the person and programs read and stop background processes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from chimera import blocking
from chimera.contracts import Capability, Outcome, TurnHook
from chimera.text import one_line
from chimera.tools.base import Effect
from chimera_tools_builtin._base import BuiltinTool, schema

if TYPE_CHECKING:
    from chimera.capabilities import ProcessesData
    from chimera.events import Stop, ToolFinished
    from chimera.models import ToolSpec
    from chimera.runtime import Runtime
    from chimera.turn import Turn
    from chimera_tools_builtin._background.processes import Background, Processes

_MAX_WAIT_SECONDS = 600


def _processes(runtime: Runtime) -> Processes:
    from chimera_tools_builtin._background.processes import Processes

    return Processes.of(runtime)


class ShellProcess(BuiltinTool):
    """What it types is judged as a command, because the process may be a shell."""

    name = "shell_process"
    description = (
        "Read a background process's new output, waiting up to wait seconds for some. "
        "First type a line of input, or stop it."
    )
    parameters = schema(id="integer", input="string", stop="boolean", wait="number") | {
        "required": ["id"]
    }
    effects = (Effect.RUNS,)
    command_argument = "input"

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        entry = _processes(self.runtime).all.get(arguments.get("id", 0))
        online, types = bool(entry and entry.online), arguments.get("input") is not None
        effects = [Effect.RUNS] if types else []
        if online:
            effects.append(Effect.READS_OUTSIDE)
        if online and types:
            effects.append(Effect.SENDS)
        return effects

    def work(self, id: int, input: str | None = None, stop: bool = False, wait: float = 2) -> str:
        from chimera_tools_builtin._background.processes import wait_for_news

        entry = _processes(self.runtime).get(id)
        if stop:
            entry.stop()
            return report(entry)
        if input is not None:
            # Always a whole line, so that no command can be typed in pieces that each look safe.
            entry.process.write(input.removesuffix("\n") + "\n")
        wait_for_news(entry, min(wait, _MAX_WAIT_SECONDS))
        return report(entry)


def report(entry: Background) -> str:
    """Give the model a process's state and its new output."""
    from chimera_tools_builtin._run_shell import fitted

    _processes(entry.runtime).refresh()
    result = entry.process.result
    if result:
        entry.settled.wait()
    failed = entry.note or (result and not result.ok and not result.interrupted)
    entry.end_told = result is not None
    heading = f"{'error: ' if failed else ''}Process {entry.id} {entry.state}. {entry.note}"
    return (
        f"{heading.rstrip()}\n{fitted(entry.runtime, entry.read()).rstrip() or '(no new output)'}"
    )


class ProcessNews(TurnHook):
    name = "background processes"

    async def offer_tools(self, turn: Turn, tools: Sequence[ToolSpec]) -> Sequence[ToolSpec]:
        """Hide `shell_process` from a small model, and from any that cannot start a process."""
        if turn.model_info.small or all(tool.name != "run_shell" for tool in tools):
            return [tool for tool in tools if tool.name != ShellProcess.name]
        return tools

    async def after_tool(self, turn: Turn, result: ToolFinished) -> str | None:
        lines = []
        for entry in list(_processes(turn.runtime).all.values()):
            if entry.settled.is_set() and not entry.end_told:
                entry.end_told = True
                lines.append(f"Background process {entry.id} {entry.state}.")
        return "\n".join(lines)

    async def at_end(self, turn: Turn, stop: Stop) -> str | None:
        """An attempt's or a sub-agent's processes must not change its work once it is judged."""
        if turn.agent.inner and turn.executor.journal:
            for entry in _processes(turn.runtime).running:
                if entry.process.journal == turn.executor.journal.id:
                    entry.end_told = True
                    await blocking.in_thread(entry.stop, grace=None)
        return None


class ListProcesses(Capability):
    name = "processes"
    description = "List the workspace's background processes, after stopping one if asked."
    parameters = schema(stop="integer")

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        processes = _processes(runtime)
        if arguments.get("stop") is not None:
            await blocking.in_thread(processes.get(arguments["stop"]).stop, grace=None)
        listing = await blocking.in_thread(lambda: [e.to_dict() for e in [*processes.all.values()]])
        lines = [f"{e['id']}  {one_line(e['command'], 60)}  {e['state']}" for e in listing]
        text = "\n".join(lines) or "There is no background process."
        data: ProcessesData = {"processes": listing}
        return Outcome(True, text, data=data)
