"""Every tool call's path: validate, limit, check, approve, snapshot, run, fence, record."""

from __future__ import annotations

import inspect
import json
import logging
import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from chimera import _schema, _secrets, blocking, formats, text
from chimera._gate import Gate
from chimera._observing import observed
from chimera.contracts import ToolSource, Work
from chimera.errors import UsageError, did_you_mean
from chimera.events import Notice, ToolFinished, ToolProgress, ToolStarted
from chimera.governance import Action
from chimera.models import ToolSpec
from chimera.tools.base import Effect, Tool, ToolResult, _show_progress

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal, Step

_MAX_ARGUMENT_CHARACTERS = 10_000_000
_MAX_OUTPUT_CHARACTERS = 60_000
_CHANGES_FILES = {Effect.WRITES, Effect.DESTROYS, Effect.RUNS}

_log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class _Changes:
    """What one call did to the workspace."""

    kept: list[str] = field(default_factory=list)
    diff: str = ""
    restored: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each path that was put back, with the check that forbade the change and its reason."""
    advice: str = ""


class Executor:
    """Runs tool calls for a model, an MCP client or a workflow. Get one from `create`."""

    def __init__(
        self, runtime: Runtime, tools: Mapping[str, Tool], journal: Journal | None
    ) -> None:
        self._runtime = runtime
        self._tools = tools
        self._gate = Gate(runtime)
        self._specs: list[ToolSpec] | None = None
        self.journal = journal
        """Holds what the calls changed. The first call that may write begins one."""

    @classmethod
    async def create(
        cls,
        runtime: Runtime,
        *,
        only: Collection[str | Tool] | None = None,
        journal: Journal | None = None,
    ) -> Executor:
        """Gather every plugin's tools, or `only` those named and those given as objects."""
        if only is None:
            return cls(runtime, await _with_sources(runtime), journal)
        names = [name for name in only if isinstance(name, str)]
        tools = await _named(runtime, names) if names else {}
        for tool in only:
            if isinstance(tool, str):
                continue
            if not isinstance(tool, Tool):
                raise UsageError(f"{tool!r} is not a tool. Mark a function with @chimera.tool.")
            if tools.setdefault(tool.name, tool) is not tool:
                raise UsageError(f"Two tools are named {tool.name}.")
        return cls(runtime, tools, journal)

    def specs(self) -> list[ToolSpec]:
        """Describe the tools that governance would let run, in a stable order."""
        if self._specs is None:
            self._specs = [self._spec(t) for t in self._tools.values() if not self._gate.hides(t)]
        return list(self._specs)

    async def call(
        self,
        name: str,
        arguments: str | Mapping[str, Any],
        *,
        call_id: str = "",
        by_owner: bool = False,
    ) -> ToolFinished:
        """Run one call, given its arguments or their JSON text. Trouble comes back as a result."""
        with observed(self._runtime, Work("tool", name)) as work:
            work.result = result = await self._call(name, arguments, call_id, by_owner)
        return result

    async def _call(
        self, name: str, arguments: str | Mapping[str, Any], call_id: str, by_owner: bool
    ) -> ToolFinished:
        runtime, started = self._runtime, time.monotonic()
        call_id = call_id or f"call_{os.urandom(6).hex()}"
        begun = partial(ToolFinished, call_id=call_id, tool=name, status="ok", output="")
        try:
            action = self._validate(name, arguments, by_owner)
        except ValueError as error:
            runtime.emit(ToolStarted(call_id=call_id, tool=name, arguments={}))
            result = _failed(begun(arguments={}), "invalid", runtime.settings.redact(str(error)))
        else:
            result = begun(arguments=runtime.settings.redact_all(action.arguments))
            runtime.emit(ToolStarted(call_id=call_id, tool=name, arguments=result.arguments))
            refusal, approved = await self._gate.admit(action, result)
            if refusal:
                result = _failed(result, "refused", refusal)
            else:
                result = await self._perform(action, result, approved)
        result = replace(result, seconds=round(time.monotonic() - started, 3))
        await runtime.record(result)
        return result

    def add(self, tool: Tool) -> bool:
        """Take in one more tool. False means that governance hides it or its name is taken."""
        if tool.name in self._tools or self._gate.hides(tool):
            return False
        self._specs = [*self.specs(), self._spec(tool)]
        self._tools = {**self._tools, tool.name: tool}
        return True

    def _is_concurrent(self, name: str) -> bool:
        tool = self._tools.get(name)
        if tool is None:
            return False
        return _only_reads(tool) if tool.concurrent is None else tool.concurrent

    def _spec(self, tool: Tool) -> ToolSpec:
        spec = ToolSpec(tool.name, tool.description, tool.parameters, read_only=_only_reads(tool))
        # An equal one from an earlier turn already knows its size and its encoding.
        known: dict[str, ToolSpec] = self._runtime.shared("tool specs", dict)
        if known.get(tool.name) != spec:
            known[tool.name] = spec
        return known[tool.name]

    def _validate(self, name: str, given: str | Mapping[str, Any], by_owner: bool) -> Action:
        if not (tool := self._tools.get(name)):
            names = [spec.name for spec in self.specs()]
            hint = did_you_mean(name, names) or f" The tools are: {', '.join(names[:60])}."
            raise ValueError(f"there is no tool named {text.one_line(name, 80)}.{hint}")
        try:
            arguments = _schema.conform(_parse(given), tool.parameters)
            effects = tool.effects_of(arguments)
        except ValueError:
            raise
        except Exception as error:
            raise ValueError(f"{name} could not check its arguments: {error}") from error
        if tool.path_arguments:
            for mask in _secrets.MASK.findall(str(arguments)):
                if mask[len("[secret:") : -1] in self._runtime.settings.names():
                    raise ValueError(
                        f"{mask} stands for a hidden value, and writing it would destroy that "
                        "value. Edit around it instead."
                    )
        known = None if effects is None else frozenset(map(Effect, effects))
        tools = self._tools.values()
        return Action(
            tool=tool, arguments=arguments, effects=known, by_owner=by_owner, beside=tools
        )

    async def _perform(self, action: Action, call: ToolFinished, approved: bool) -> ToolFinished:
        """Run an admitted call, and return its result masked, cut to size and fenced."""
        runtime, settings = self._runtime, self._runtime.settings
        token = _show_progress.set(
            lambda more: runtime.emit(ToolProgress(call.call_id, settings.redact(more)))
        )
        try:
            result, changes = await self._run(action)
        finally:
            _show_progress.reset(token)
        masked = settings.redact(result.text)
        output = text.head_and_tail(masked, _MAX_OUTPUT_CHARACTERS, "ask for a smaller part")
        if result.error:
            first_line = output.removeprefix("error:").strip().partition("\n")[0]
            call = replace(call, status="error", reason=text.one_line(first_line))
        self._gate.observe(action, output)
        if action.untrusted:
            output = runtime.ledger.admit(output, action.tool.name)
        if changes.restored:
            reason = await self._gate.report_restored(changes.restored, call)
            call = replace(call, status="error", reason=reason)
            output += f"\n{reason}"
        if changes.advice:
            runtime.emit(Notice(changes.advice, "warning"))
        return replace(
            call,
            approved=approved,
            output=output,
            images=tuple(result.images),
            data=settings.redact_all(result.data),
            untrusted=action.untrusted,
            changed=changes.kept,
            diff=settings.redact(changes.diff),
        )

    async def _run(self, action: Action) -> tuple[ToolResult, _Changes]:
        if not inspect.iscoroutinefunction(action.tool.run):
            return await blocking.in_thread(lambda: self._run_blocking(action))
        if not _may_write(action):
            return await _run_async_tool(action), _Changes()
        journal = await blocking.in_thread(self._journal)
        with ExitStack() as here:
            recording = _recording(journal, action)
            if _only_runs_commands(action):  # Commands find their step through this task.
                recording = nullcontext(here.enter_context(recording))
            async with blocking._entered(self._watched(action, recording)) as changes:
                return await _run_async_tool(action), changes

    def _run_blocking(self, action: Action) -> tuple[ToolResult, _Changes]:
        if not _may_write(action):
            return _run_plain_tool(action), _Changes()
        with self._watched(action, _recording(self._journal(), action)) as changes:
            return _run_plain_tool(action), changes

    @contextmanager
    def _watched(
        self, action: Action, recording: AbstractContextManager[Step]
    ) -> Iterator[_Changes]:
        """Record what the block writes, and put back what the call had no right to change.

        The `_Changes` is filled in as the block ends.
        """
        changes = _Changes()
        with recording as step:
            yield changes
        changes.restored, changes.advice = self._gate.put_back(action, step)
        for change in step.changes:
            if not change.incidental and change.path not in changes.restored:
                changes.kept.append(change.path)
        if changes.kept:
            changes.diff = step.diff()

    def _journal(self) -> Journal:
        if self.journal is None:
            from chimera.snapshots import Snapshots

            runtime = self._runtime
            label = runtime.thread or runtime.command or "tools"
            self.journal = Snapshots.of(runtime).begin(label)
        return self.journal


async def _with_sources(runtime: Runtime) -> dict[str, Tool]:
    """Return the plugins' tools, and those that their sources find."""
    tools = dict(runtime.all(Tool))
    for source in runtime.all(ToolSource).values():
        for tool in await source.tools(runtime):
            if tools.setdefault(tool.name, tool) is not tool:
                raise UsageError(
                    f"{source.name} and another plugin both give the tool {tool.name}."
                )
    return tools


async def _named(runtime: Runtime, names: Collection[str]) -> dict[str, Tool]:
    """Return the tools of these names. A source is only asked if the plugins lack one."""
    tools = runtime.all(Tool)
    if not tools.keys() >= set(names):
        tools = await _with_sources(runtime)
    for name in names:
        if name not in tools:
            raise runtime._host.missing(Tool.hook, name, sorted(tools))
    return {name: tool for name, tool in tools.items() if name in names}


def _parse(given: str | Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(given, str):
        return given
    if len(given) > _MAX_ARGUMENT_CHARACTERS:
        raise ValueError(f"the arguments are longer than {_MAX_ARGUMENT_CHARACTERS:,} characters.")
    try:
        arguments = json.loads(given.strip() or "{}", strict=False)
        formats._check_size(arguments, "it", len(given))
    except (ValueError, RecursionError, UsageError) as error:
        raise ValueError(
            f"the arguments are not valid JSON ({error}). Call again with one JSON object."
        ) from None
    if not isinstance(arguments, dict):
        raise ValueError("the arguments must be one JSON object.")
    return arguments


def _recording(journal: Journal, action: Action) -> AbstractContextManager[Step]:
    """Learn a call's writes from the paths that it names, from its commands, or by comparing."""
    if action.paths:
        return journal.step([Path(path) for path in action.paths])
    if _only_runs_commands(action):
        return journal.commands()
    return journal.step(None, certain=False)


def _only_runs_commands(action: Action) -> bool:
    effects = action.effects
    return not action.paths and effects is not None and effects & _CHANGES_FILES == {Effect.RUNS}


def _only_reads(tool: Tool) -> bool:
    return tool.effects is not None and set(tool.effects) <= {Effect.READS_OUTSIDE}


def _may_write(action: Action) -> bool:
    return action.effects is None or bool(action.effects & _CHANGES_FILES)


def _run_plain_tool(action: Action) -> ToolResult:
    try:
        return _as_result(action.tool.run(**action.arguments))
    except (Exception, SystemExit) as error:
        return _raised(action, error)


async def _run_async_tool(action: Action) -> ToolResult:
    try:
        running: Any = action.tool.run(**action.arguments)
        return _as_result(await running)
    except (Exception, SystemExit) as error:
        return _raised(action, error)


def _raised(action: Action, error: BaseException) -> ToolResult:
    _log.debug("tool %s raised", action.tool.name, exc_info=error)
    return _as_result(f"error: {type(error).__name__}: {error}")


def _as_result(returned: object) -> ToolResult:
    """Return what a tool gave as a result whose text is what the model should read."""
    if isinstance(returned, ToolResult):
        result = returned
    elif isinstance(returned, str):
        result = ToolResult(returned, error=returned.startswith("error:"))
    else:
        result = ToolResult(json.dumps(returned, default=str))
    shown = result.text
    if result.data is not None:
        encoded = json.dumps(result.data, ensure_ascii=False, default=str)
        result = replace(result, data=json.loads(encoded))
        shown = shown or encoded
    if result.error and not shown.startswith("error:"):
        shown = f"error: {shown}"
    # A lone surrogate, as from an odd file name, could not be sent or stored.
    return replace(result, text=shown.encode(errors="backslashreplace").decode())


def _failed(result: ToolFinished, status: Literal["invalid", "refused"], why: str) -> ToolFinished:
    advice = " Do not work around this; tell the user." if status == "refused" else ""
    return replace(result, status=status, reason=text.one_line(why), output=f"error: {why}{advice}")
