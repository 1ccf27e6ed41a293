"""When shell hooks run, and what their answers do to a call or a turn."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from chimera.contracts import TurnHook
from chimera.errors import ChimeraError
from chimera.events import Notice
from chimera.governance import Action, Check, Level, Verdict
from chimera.models import Message
from chimera_tools_builtin._custom import hook_files, hook_process, tool_names
from chimera_tools_builtin._custom.hook_process import Reply

if TYPE_CHECKING:
    from chimera.events import Stop, ToolFinished
    from chimera.runtime import Runtime
    from chimera.turn import Turn

_MOST_OBJECTIONS = 10
_MOST_WAITING = 100


class _Shared:
    def __init__(self) -> None:
        self.said: set[str] = set()
        self.waiting: dict[str, Reply] = {}
        """What hooks said before a call, until the model can be given it with the result."""


def _shared(runtime: Runtime) -> _Shared:
    return runtime.shared("builtin.hooks", _Shared)


def _hooks(runtime: Runtime) -> list[hook_files.Hook]:
    """Read the hooks, and say once why any does not run."""
    problems: list[str] = []
    hooks = hook_files.load(runtime, problems)
    for problem in problems:
        if problem not in _shared(runtime).said:
            _shared(runtime).said.add(problem)
            runtime.emit(Notice(problem, "warning"))
    return hooks


async def _fire(runtime: Runtime, hooks: Sequence[hook_files.Hook], **payload: Any) -> Reply:
    """Run hooks in their order, and join what they say."""
    replies = []
    for hook in hooks:
        common = {
            "hook_event_name": hook.event,
            "session_id": runtime.thread or "",
            "cwd": str(runtime.workspace),
            "permission_mode": "default",
            "transcript_path": "",
        }
        replies.append(vars(await hook_process.run(runtime, hook, common | payload)))
    parts = {key: [reply[key] for reply in replies if reply[key]] for key in vars(Reply())}
    return Reply(**{key: "\n".join(texts) for key, texts in parts.items()})


async def _fire_for_call(
    runtime: Runtime,
    hooks: Sequence[hook_files.Hook],
    tool: str,
    arguments: Mapping[str, Any],
    **more: Any,
) -> Reply:
    given = tool_names.their_input(tool, arguments, runtime.workspace)
    fitting = [hook for hook in hooks if hook.matches(tool) and hook.admits(tool, given)]
    name = tool_names.names_of(tool)[0]
    return await _fire(runtime, fitting, tool_name=name, tool_input=given, **more)


def _call_key(runtime: Runtime, tool: str, arguments: Mapping[str, Any]) -> str:
    return repr((id(runtime.ledger), tool, arguments))


class BeforeTool(Check):
    """`PreToolUse`. As one check among others, of which the strictest wins, it allows nothing."""

    name = "hooks"

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._hooks: list[hook_files.Hook] | None = None

    async def judge(self, action: Action) -> Verdict | None:
        runtime, tool = self._runtime, action.tool.name
        if self._hooks is None:
            self._hooks = [hook for hook in _hooks(runtime) if hook.event == "PreToolUse"]
        if not self._hooks:
            return None
        arguments = runtime.settings.redact_all(action.arguments)
        reply = await _fire_for_call(runtime, self._hooks, tool, arguments)
        if reply.context or reply.halt:
            waiting = _shared(runtime).waiting
            waiting[_call_key(runtime, tool, arguments)] = reply
            if len(waiting) > _MOST_WAITING:  # A call outside a turn never collects its own.
                del waiting[next(iter(waiting))]
        if reason := reply.block or reply.halt:
            return Verdict(Level.BLOCK, f"a hook says: {reason}")
        if reply.ask:
            return Verdict(Level.REVIEW, f"a hook says: {reply.ask}")
        return None


class _State:
    def __init__(self, hooks: list[hook_files.Hook]) -> None:
        self.hooks = hooks
        self.objections = 0

    def on(self, event: str) -> list[hook_files.Hook]:
        return [hook for hook in self.hooks if hook.event == event]


class AroundTurn(TurnHook):
    """Every other event."""

    name = "shell hooks"

    async def before_step(self, turn: Turn) -> None:
        if self.name in turn.state:
            return
        runtime = turn.runtime
        state = turn.state[self.name] = _State(_hooks(runtime))
        if turn.agent.inner or not state.hooks:
            return
        opening = Reply()
        if not any(message.role == "assistant" for message in turn.messages):
            starting = [hook for hook in state.on("SessionStart") if hook.matches("startup")]
            opening = await _fire(runtime, starting, source="startup")
        reply = await _fire(runtime, state.on("UserPromptSubmit"), prompt=turn.request)
        if reason := reply.block or reply.halt:
            raise ChimeraError(f"A hook blocked this prompt: {reason}")
        if context := f"{opening.context}\n\n{reply.context}".strip():
            turn.add(Message("user", f"From the user's hooks, for the request above:\n{context}"))

    async def after_tool(self, turn: Turn, result: ToolFinished) -> str | None:
        runtime = turn.runtime
        state: _State = turn.state[self.name]
        if not state.hooks:
            return None
        key = _call_key(runtime, result.tool, result.arguments)
        before = _shared(runtime).waiting.pop(key, Reply())
        after = Reply()
        if result.status in ("ok", "error"):
            hooks = state.on("PostToolUse" if result.ok else "PostToolUseFailure")
            response = {"success": result.ok, "output": result.output, "stdout": result.output}
            after = await _fire_for_call(
                runtime,
                hooks,
                result.tool,
                result.arguments,
                tool_use_id=result.call_id,
                tool_response=response,
                error=result.reason,
            )
        if reason := before.halt or after.halt:
            turn.give_up(f"A hook stopped the turn: {reason}")
        said = "\n".join(filter(None, [before.context, after.block, after.context]))
        return f"A hook of the user's says: {said}" if said else None

    async def at_end(self, turn: Turn, stop: Stop) -> str | None:
        state: _State | None = turn.state.get(self.name)
        if state is None or stop != "done":
            return None
        hooks = state.on("SubagentStop" if turn.agent.stage == "delegate" else "Stop")
        if not hooks or (turn.agent.inner and turn.agent.stage != "delegate"):
            return None
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as transcript:
            transcript.writelines(_transcript(turn))
            transcript.flush()
            reply = await _fire(
                turn.runtime,
                hooks,
                stop_hook_active=state.objections > 0,
                last_assistant_message=turn.text,
                transcript_path=transcript.name,
            )
        if reply.halt or not reply.block:
            return None
        state.objections += 1
        if state.objections > _MOST_OBJECTIONS:
            note = f"A Stop hook still objects after {_MOST_OBJECTIONS} tries: {reply.block}"
            turn.runtime.emit(Notice(note, "warning"))
            return None
        return f"A hook of the user's says that you are not done: {reply.block}"


def _transcript(turn: Turn) -> list[str]:
    """The conversation's words, in lines like those of Claude Code's transcripts."""
    lines = []
    for message in turn.messages:
        if message.role in ("user", "assistant"):
            content = [{"type": "text", "text": turn.runtime.settings.redact(message.content)}]
            record = {"type": message.role, "message": {"role": message.role, "content": content}}
            lines.append(json.dumps(record, separators=(",", ":")) + "\n")
    return lines
