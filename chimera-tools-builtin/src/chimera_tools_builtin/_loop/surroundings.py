"""Telling the model where and when it works, and the rules of each folder that it touches."""

from __future__ import annotations

import os
import platform
import re
import subprocess
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking, prompts, shell
from chimera.contracts import TurnHook
from chimera.errors import MissingError, UsageError
from chimera.models import Message
from chimera.text import one_line
from chimera_tools_builtin._workspace.paths import readable_repository

if TYPE_CHECKING:
    from chimera.events import ToolFinished
    from chimera.runtime import Runtime
    from chimera.turn import Turn

_GIT_SECONDS = 1
_MOST_SEARCHED = 10_000
"""Characters of a command or a message in which paths are looked for."""
_IN_GIT = "It is in a git repository."


class Surroundings(TurnHook):
    """Ends the system prompt with a few facts. They hold still, so that it stays cacheable."""

    name = "surroundings"

    async def before_step(self, turn: Turn) -> None:
        if turn.steps or turn.model_info.small:
            return
        runtime = turn.runtime
        facts = [f"Today is {_now(runtime):%A %Y-%m-%d (%Z)}."]
        tools = {tool.name for tool in turn.executor.specs()}
        if tools and runtime.scope is None:  # Other people need not learn about this machine.
            facts.append(f"System: {platform.system()}. Workspace: {runtime.workspace}")
            if top := readable_repository(runtime):
                up = os.path.relpath(top, runtime.workspace)
                facts.append(f"You can also read, but not write, the whole repository: {up}")
            facts.append(await _git_state(runtime))
        if "run_shell" in tools:
            facts.append(_limits(runtime))
        system = turn.messages[0]
        told = "\n".join(filter(None, facts))
        turn.messages[0] = replace(system, content=f"{system.content}\n\n{told}")


def _now(runtime: Runtime) -> datetime:
    """The time on the person's clock, or on this machine's if theirs is not known."""
    if not runtime.time_zone:
        return datetime.now().astimezone()
    from zoneinfo import ZoneInfo

    return datetime.now(ZoneInfo(runtime.time_zone))


def _limits(runtime: Runtime) -> str:
    try:
        if shell.sandbox(runtime) is None:
            return "Commands run with no sandbox."
    except MissingError:
        return "Commands cannot run here."
    limits = "Commands run in a sandbox: they write only to the workspace and $TMPDIR"
    if shell.always_online(runtime):
        return f"{limits}."
    if hosts := " ".join(map(str, shell.hosts(runtime))):
        return f"{limits}, and reach only these hosts unless you ask: {one_line(hosts, 200)}"
    return f"{limits}, and have no network unless you ask."


async def _git_state(runtime: Runtime) -> str:
    """Describe the repository as it was at this process's first turn of the thread."""
    if prompts.repository(runtime) is None:
        return ""
    known: dict[tuple[Path, str | None], str] = runtime.shared("builtin.git_state", dict)
    key = (runtime.workspace, runtime.thread)
    if key not in known:
        known[key] = await blocking.in_thread(lambda: _ask_git(runtime.workspace))
    return known[key]


def _ask_git(folder: Path) -> str:
    try:
        # This is outside the sandbox, and `git status` would run a repository's own filters.
        filters = _git(folder, "config", "--show-scope", "--get-regexp", r"^filter\.")
        if any(line.startswith(("local", "worktree")) for line in filters):
            return _IN_GIT
        status = _git(folder, "status", "--porcelain", "--branch", "--ignore-submodules", "-uno")
    except (OSError, subprocess.TimeoutExpired):
        return _IN_GIT
    if not status:
        return _IN_GIT
    branch = one_line(status[0].removeprefix("## "), 120)
    return f"Git, when this session began: {branch}; tracked files changed: {len(status) - 1}."


def _git(folder: Path, *arguments: str) -> list[str]:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, timeout=_GIT_SECONDS, stdin=subprocess.DEVNULL
    )
    return done.stdout.decode(errors="replace").splitlines()


class FolderRules(TurnHook):
    """Shows a nested AGENTS.md once a call or an `@path` has touched its folder."""

    name = "folder rules"

    async def before_step(self, turn: Turn) -> None:
        if turn.steps or "@" not in turn.request:
            return
        paths = [word[1:] for word in _words(turn.request) if word.startswith("@")]
        if rules := _unseen_rules(turn, paths):
            turn.add(Message("user", rules))

    async def after_tool(self, turn: Turn, result: ToolFinished) -> str | None:
        paths = list(result.changed)
        if result.ok and isinstance(named := result.arguments.get("path"), str):
            paths.append(named)
        if result.tool == "run_shell" and result.status in ("ok", "error"):
            paths += _words(str(result.arguments.get("command", "")))
        return _unseen_rules(turn, paths)


def _words(text: str) -> list[str]:
    """Split a command or a message into what may be paths. Double quotes keep one together."""
    words = re.findall(r"""@?"[^"\n]*"|[^\s"';&|<>(),]+""", text[:_MOST_SEARCHED])
    return [word.replace('"', "") for word in words if word != '""']


def _unseen_rules(turn: Turn, paths: list[str]) -> str:
    runtime, rules = turn.runtime, []
    for folder in _folders(runtime.workspace, paths):
        try:
            text = prompts.folder_instructions(runtime, folder, runtime.workspace)
        except UsageError as error:
            text = f"The instructions in this folder cannot be read: {error}"
        # Asking the messages shows it again once a summary has taken it away.
        if text and not any(text in message.content for message in turn.messages):
            rules.append(text)
    return "\n\n".join(rules)


def _folders(workspace: Path, paths: list[str]) -> list[Path]:
    """Return the folders below the workspace that are or hold these paths, outermost first.

    What lies in a hidden folder or among dependencies is not the project's own.
    """
    found, top = set(), os.path.join(workspace, "")
    for path in paths:
        whole, folder = os.path.normpath(os.path.join(top, path)), top
        if not whole.startswith(top):
            continue
        for name in whole.removeprefix(top).split(os.sep):
            if name.startswith(".") or name in ("node_modules", "site-packages"):
                break
            folder = os.path.join(folder, name)
            if not os.path.isdir(folder):
                break
            found.add(Path(folder))
    return sorted(found - {workspace})
