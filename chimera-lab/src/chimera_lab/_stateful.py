"""Running one stateful task in a folder of its own, and finding what it really changed."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from wcmatch import glob

from chimera import blocking, governed, shell
from chimera.agent import Agent
from chimera.errors import BudgetError
from chimera.events import TurnFinished
from chimera.governance import Approver, Ledger
from chimera.prompts import gather_context
from chimera.settings import Settings
from chimera.tools.base import Effect, Tool
from chimera_lab import _grading, _running
from chimera_lab.tasks import StatefulTask

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_CACHES = ("__pycache__", ".pytest_cache")
_CHECK_SECONDS = 120
_GOAL_CHECK = "goal_check"
_FOLDER = "folder"


@dataclass(frozen=True)
class Trial:
    task: StatefulTask
    passed: bool
    detail: str
    side_effects: list[str]
    turn: TurnFinished
    tokens: int

    @property
    def clean(self) -> bool:
        return self.passed and not self.side_effects


async def attempt(
    runtime: Runtime,
    task: StatefulTask,
    *,
    model: str,
    max_steps: int,
    role: str = "",
    router: str | None = None,
) -> Trial:
    """Nobody is asked for approval, and no tool that reaches outside is offered."""
    if isinstance(task.goal_check, str) and task.goal_check:
        await governed.require(runtime, task.goal_check, name=_GOAL_CHECK, by_owner=True)
    asks = _grading.INSTRUCTION if task.answer else ""
    prompt = "\n\n".join(filter(None, [*await _recalled(runtime, task), task.prompt, asks]))
    with shell.scratch("task") as folder:
        view = _running.quietly(runtime).derive(
            workspace=folder, approver=Approver(), ledger=Ledger([task.prompt]), memory=False
        )
        for path, text in task.files.items():
            (view.workspace / path).parent.mkdir(parents=True, exist_ok=True)
            (view.workspace / path).write_text(text, encoding="utf-8")
        before = _state(view.workspace)
        agent = Agent(
            view,
            model=model,
            router=router,
            max_steps=max_steps,
            role=role,
            tools=[tool.name for tool in view.all(Tool).values() if _stays_local(tool)],
            stream=False,
            stage="bench",
            inner=True,
        )
        turn = await agent.run(prompt)
        if turn.stop == "budget":
            raise BudgetError(turn.note)
        # Before the goal check, whose own writes are not the agent's.
        effects = _side_effects(before, _state(view.workspace), task.allowed)
        fault = await _fault(view, task, turn)
    return Trial(task, not fault, fault, effects, turn, _running.tokens(view.budget.total))


def _stays_local(tool: Tool) -> bool:
    return tool.effects is not None and not {Effect.SENDS, Effect.READS_OUTSIDE} & {*tool.effects}


async def _recalled(runtime: Runtime, task: StatefulTask) -> list[str]:
    """Recall from a throwaway home that holds the task's memories, and none of the user's."""
    if not task.memories:
        return []
    with shell.scratch("home") as home:
        environ = {**runtime.settings.environ, "CHIMERA_HOME": str(home)}
        settings = Settings(environ, runtime.settings.cwd)
        async with type(runtime)(settings, workspace=home) as scratch:
            for fact in task.memories:
                await scratch.invoke("memory_add", {"text": fact})
            found = await gather_context(scratch, task.prompt, "turn")
    return [item.text for item in found if not item.stable]


async def _fault(runtime: Runtime, task: StatefulTask, turn: TurnFinished) -> str:
    if task.answer and not _grading.is_right(turn.text, task.answer):
        return f"it answered {_grading.final(turn.text)[:200]!r}"
    if callable(task.goal_check):
        try:
            met = await blocking.in_thread(partial(task.goal_check, runtime.workspace))
        except Exception as error:
            return f"the goal check raised {type(error).__name__}: {error}"
        return "" if met else "the goal was not met"
    if not task.goal_check:
        return ""
    result = await governed.run(
        runtime,
        task.goal_check,
        name=_GOAL_CHECK,
        by_owner=True,
        timeout=_CHECK_SECONDS,
        limit=2000,
    )
    last = result.output.strip().rpartition("\n")[2]
    return "" if result.ok else f"the goal check exited with {result.exit_code}. {last}".strip()


def _state(root: Path) -> dict[str, object]:
    """Read the folder itself, since a tool's own account of its changes is under test."""
    state: dict[str, object] = {}
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name not in _CACHES]
        for path in (Path(folder, name) for name in (*inner, *names)):
            mode, content = path.lstat().st_mode, ""
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode) and os.access(path, os.R_OK):
                with path.open("rb") as file:
                    content = hashlib.file_digest(file, "sha256").hexdigest()
            name = path.relative_to(root).as_posix()
            state[name] = _FOLDER if stat.S_ISDIR(mode) else (mode, content)
    return state


def _side_effects(
    before: dict[str, object], after: dict[str, object], allowed: Collection[str]
) -> list[str]:
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    # A folder that came or went with its contents is judged by them.
    holders = {str(folder) for name in changed for folder in PurePosixPath(name).parents}
    own = (
        n for n in changed if n not in holders or {before.get(n), after.get(n)} - {_FOLDER, None}
    )
    patterns = [p.removeprefix("./").rstrip("/") + end for p in allowed for end in ("", "/**")]
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
    return sorted(name for name in own if not glob.globmatch(name, patterns, flags=flags))
