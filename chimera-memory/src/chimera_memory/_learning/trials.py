"""What a proposed skill must pass: governance, and a smoke test that is really run."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from chimera.agent import Agent
from chimera.errors import UsageError
from chimera.events import ToolFinished
from chimera.executor import Executor
from chimera.governance import Action, Approver, Check, Ledger, Level
from chimera.shell import scratch
from chimera.snapshots import Snapshots
from chimera.tools.base import Effect, Tool
from chimera_memory import _safety
from chimera_memory._learning.replies import Proposal

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_SHELL = "run_shell"
_MAX_CHARACTERS = 20_000
_MAX_STEPS = 8


class Rejected(UsageError):
    """The skill is not kept, for this reason."""


async def govern(runtime: Runtime, proposal: Proposal) -> None:
    """Reject text that overrides or holds a secret, and commands that a check objects to."""
    text = f"{proposal.name}\n{proposal.description}\n{proposal.body}"
    if len(proposal.model_dump_json()) > _MAX_CHARACTERS:
        raise Rejected(f"it is longer than {_MAX_CHARACTERS:,} characters")
    if _safety.is_injection(text):
        raise Rejected("it tries to override instructions")
    if _safety.redact(runtime.settings, text) != text:
        raise Rejected("it holds a credential")
    shell = runtime.one(Tool, _SHELL)
    quoted = re.findall(r"(?s)```\w*\n(.*?)```|`([^`\n]+)`", text)
    for command in map("".join, quoted):
        # As the owner's, so that only what the command does is judged, not where it would run.
        arguments, effects = {"command": command}, frozenset({Effect.RUNS})
        action = Action(tool=shell, arguments=arguments, effects=effects, by_owner=True)
        for check in runtime.all(Check).values():
            judged = check.judge(action)
            verdict = await judged if inspect.isawaitable(judged) else judged
            if verdict and verdict.level >= Level.REVIEW:
                raise Rejected(f"governance objects to `{command.strip()}`: {verdict.reason}")


async def smoke_test(runtime: Runtime, proposal: Proposal, model: str) -> bool:
    """Have `model` follow the skill in a scratch folder, and say whether the check then passes.

    Raises `Rejected` if the test cannot tell: its check is refused, or passes untouched.
    """
    smoke = proposal.smoke
    with scratch("smoke") as folder:
        view = runtime.derive(
            workspace=folder,
            quiet=True,
            approver=Approver(),
            ledger=Ledger(),
            write_region=(),
            memory=False,
        )
        snapshots = Snapshots.of(view)
        journal = snapshots.begin("smoke test of a skill")
        try:
            executor = await Executor.create(view, only=[_SHELL], journal=journal)
            if not _lay_out(view.workspace, {**smoke.files, **smoke.tests}):
                raise Rejected("its smoke test names a file that cannot be in a scratch folder")
            if (await _check(executor, smoke.check)).ok:
                raise Rejected("its smoke test passes before anything is done")
            agent = Agent(
                view,
                model=model,
                role=f"Follow this skill.\n{proposal.description}\n{proposal.body}",
                tools=[tool.name for tool in view.all(Tool).values() if _stays_local(tool)],
                max_steps=_MAX_STEPS,
                journal=journal,
                stream=False,
                stage="skill-smoke",
                inner=True,
            )
            shown = (f"FILE: {path}\n```\n{text}\n```" for path, text in smoke.files.items())
            await agent.run("\n\n".join([*shown, f"Task: {smoke.task}"]))
            # The tests as they were proposed decide, whatever the model did to them.
            intact = _lay_out(view.workspace, smoke.tests)
            return intact and (await _check(executor, smoke.check)).ok
        finally:
            snapshots.delete(journal.id)


async def _check(executor: Executor, command: str) -> ToolFinished:
    result = await executor.call(_SHELL, {"command": command, "timeout": 60})
    if result.status in ("refused", "invalid"):
        raise Rejected(f"its smoke test may not run: {result.reason}")
    return result


def _lay_out(root: Path, contents: Mapping[str, str]) -> bool:
    """Write the files, unless a name or a link would lead out of `root`."""
    try:
        for name, text in contents.items():
            path = (root / name).resolve()
            if root not in path.parents or any(p.startswith(".git") for p in Path(name).parts):
                return False
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_text(text, encoding="utf-8")
    except (OSError, ValueError, RuntimeError):
        return False
    return True


def _stays_local(tool: Tool) -> bool:
    """Say whether a tool is the shell, works on files, or is known to change nothing."""
    if tool.effects is None:
        return False
    return tool.name == _SHELL or bool(tool.path_arguments) or not tool.effects
