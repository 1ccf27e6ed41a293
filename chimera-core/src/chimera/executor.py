"""Every tool call's path: validate, limit, check, approve, snapshot, run, fence, record."""

from __future__ import annotations

import json
import logging
import os
import time
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from chimera import _schema, _secrets, _text, blocking, formats
from chimera._gate import Gate
from chimera.contracts import ToolSource
from chimera.errors import UsageError, did_you_mean
from chimera.events import ToolFinished, ToolStarted
from chimera.governance import Action
from chimera.models import ToolSpec
from chimera.tools.base import Effect, Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal

_MAX_ARGUMENT_CHARACTERS = 10_000_000
_MAX_OUTPUT_CHARACTERS = 60_000
_CHANGES_FILES = {Effect.WRITES, Effect.DESTROYS, Effect.RUNS}

_log = logging.getLogger(__name__)


@dataclass
class _Run:
    output: str = ""
    changed: list[str] = field(default_factory=list)
    diff: str = ""
    restored: dict[str, tuple[str, str]] = field(default_factory=dict)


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
        only: Collection[str] | None = None,
        journal: Journal | None = None,
    ) -> Executor:
        """Gather every plugin's tools, or `only` those named."""
        tools = dict(runtime.all(Tool))
        if only is None or not tools.keys() >= set(only):
            for source in runtime.all(ToolSource).values():
                for tool in await source.tools(runtime):
                    if tools.setdefault(tool.name, tool) is not tool:
                        raise UsageError(
                            f"{source.name} and another plugin both give the tool {tool.name}."
                        )
        for name in only or ():
            if name not in tools:
                raise runtime._host.missing(Tool.hook, name, sorted(tools))
        return cls(runtime, {n: t for n, t in tools.items() if only is None or n in only}, journal)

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
        runtime, started = self._runtime, time.monotonic()
        call_id = call_id or f"call_{os.urandom(6).hex()}"
        result = ToolFinished(call_id=call_id, tool=name, arguments={}, status="ok", output="")
        try:
            action = self._validate(name, arguments, by_owner)
        except ValueError as error:
            runtime.emit(ToolStarted(call_id=call_id, tool=name, arguments={}))
            result = _failed(result, "invalid", runtime.settings.redact(str(error)))
        else:
            result = replace(result, arguments=runtime.settings.redact_all(action.arguments))
            runtime.emit(ToolStarted(call_id=call_id, tool=name, arguments=result.arguments))
            refusal, approved = await self._gate.admit(action, result)
            if refusal:
                result = _failed(result, "refused", refusal)
            else:
                result = await self._perform(action, replace(result, approved=approved))
        result = replace(result, seconds=round(time.monotonic() - started, 3))
        await runtime.record(result)
        return result

    def _add(self, tool: Tool) -> bool:
        """Take in one of the agent loop's own tools, unless it is hidden or its name is taken."""
        if tool.name in self._tools or self._gate.hides(tool):
            return False
        self._specs = [*self.specs(), self._spec(tool)]
        self._tools = {**self._tools, tool.name: tool}
        return True

    def _spec(self, tool: Tool) -> ToolSpec:
        only_reads = tool.effects is not None and set(tool.effects) <= {Effect.READS_OUTSIDE}
        spec = ToolSpec(tool.name, tool.description, tool.parameters, read_only=only_reads)
        # An equal one from an earlier turn already knows its size and its encoding.
        known: dict[str, ToolSpec] = self._runtime.shared("tool specs", dict)
        if known.get(tool.name) != spec:
            known[tool.name] = spec
        return known[tool.name]

    def _validate(self, name: str, given: str | Mapping[str, Any], by_owner: bool) -> Action:
        if not (tool := self._tools.get(name)):
            names = [spec.name for spec in self.specs()]
            hint = did_you_mean(name, names) or f" The tools are: {', '.join(names[:60])}."
            raise ValueError(f"there is no tool named {_text.one_line(name, 80)}.{hint}")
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
        return Action(tool=tool, arguments=arguments, effects=known, by_owner=by_owner)

    async def _perform(self, action: Action, result: ToolFinished) -> ToolFinished:
        run = await blocking.in_thread(lambda: self._run(action))
        redact = self._runtime.settings.redact
        output = _text.head_and_tail(redact(run.output), _MAX_OUTPUT_CHARACTERS)
        if output.startswith("error:"):
            reason = _text.one_line(output.removeprefix("error:").strip().partition("\n")[0])
            result = replace(result, status="error", reason=reason)
        self._gate.observe(action, output)
        if action.untrusted:
            output = self._runtime.ledger.admit(output, action.tool.name)
        if run.restored:
            reason = await self._gate.report_restored(run.restored, result)
            result, output = replace(result, status="error", reason=reason), f"{output}\n{reason}"
        return replace(
            result,
            output=output,
            untrusted=action.untrusted,
            changed=run.changed,
            diff=redact(run.diff),
        )

    def _run(self, action: Action) -> _Run:
        """Run the tool inside a snapshot step, and put back what it had no right to change."""
        watch: Any = nullcontext()
        if action.effects is None or action.effects & _CHANGES_FILES:
            named = [self._runtime.workspace / path for path in action.paths]
            watch = self._journal().step(named or None)
        run = _Run()
        with watch as step:
            run.output = _run_tool(action)
        if step and step.changes:
            paths = [change.path for change in step.changes]
            run.restored = self._gate.forbidden_changes(action, paths)
            if run.restored:
                step.restore(run.restored)
            shown = (change.path for change in step.changes if not change.incidental)
            run.changed = [path for path in shown if path not in run.restored]
            run.diff = step.diff() if run.changed else ""
        return run

    def _journal(self) -> Journal:
        if self.journal is None:
            from chimera.snapshots import Snapshots

            runtime = self._runtime
            label = runtime.thread or runtime.command or "tools"
            self.journal = Snapshots(runtime.workspace, runtime.home).begin(label)
        return self.journal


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


def _run_tool(action: Action) -> str:
    try:
        output = action.tool.run(**action.arguments)
    except (Exception, SystemExit) as error:
        _log.debug("tool %s raised", action.tool.name, exc_info=True)
        return f"error: {type(error).__name__}: {error}"
    text = output if isinstance(output, str) else json.dumps(output, default=str)
    return text.encode(errors="backslashreplace").decode()


def _failed(result: ToolFinished, status: Literal["invalid", "refused"], why: str) -> ToolFinished:
    advice = " Do not work around this; tell the user." if status == "refused" else ""
    return replace(
        result, status=status, reason=_text.one_line(why), output=f"error: {why}{advice}"
    )
