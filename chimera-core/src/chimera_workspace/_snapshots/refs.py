"""Reading refs as they were at some moment, and moving them through git.

A ref's value is an object's id, "ref: " and another ref's name, or "" if there is no such ref.
Folders are git folders, given relative to the workspace.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chimera import files
from chimera_workspace._snapshots import git
from chimera_workspace._snapshots.tree import FILE, State, Workspace

STASH = "refs/stash"
SYMBOLIC = "ref: "
VALUE = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}|ref: refs/\S+")


class Position(NamedTuple):
    """Where a work tree stands: its HEAD, the commit behind it, and what is in progress."""

    head: str
    commit: str
    operations: list[str]


class Moment:
    """The files as `states` has them, and all others as they are now."""

    def __init__(self, workspace: Workspace, states: Mapping[str, State | None]) -> None:
        self._workspace = workspace
        self._states = states
        self._packed: dict[str, dict[str, str]] = {}

    def has(self, path: str) -> bool:
        if path in self._states:
            return self._states[path] is not None
        return os.path.lexists(self._workspace.root / path)

    def text(self, path: str) -> str:
        if path in self._states:
            state = self._states[path]
            if state and state.kind == FILE:
                return os.fsdecode(self._workspace.store.read(state.data))
        elif os.path.isfile(self._workspace.root / path):
            with suppress(OSError):
                return os.fsdecode((self._workspace.root / path).read_bytes())
        return ""

    def lines(self, path: str) -> list[str]:
        return [line for line in self.text(path).split("\n") if line]

    def packed(self, folder: str) -> dict[str, str]:
        if folder not in self._packed:
            pairs = (line.partition(" ") for line in self.lines(f"{folder}/packed-refs"))
            self._packed[folder] = {
                name: value for value, _, name in pairs if name.startswith("refs/")
            }
        return self._packed[folder]

    def ref(self, folder: str, name: str) -> str:
        return self.text(f"{folder}/{name}").strip() or self.packed(folder).get(name, "")

    def position(self, folder: str, checkout: str) -> Position | None:
        """The position of one of a repository's work trees, or None if it has no sound HEAD."""
        head = commit = self.text(f"{checkout}/HEAD").strip()
        if not VALUE.fullmatch(head):
            return None
        if head.startswith(SYMBOLIC):
            commit = self.ref(folder, head.removeprefix(SYMBOLIC))
        # Git holds the index's lock for as long as someone is writing a commit message.
        running = [
            name for name in (*git.OPERATIONS, "index.lock") if self.has(f"{checkout}/{name}")
        ]
        return Position(head, commit, running)

    def stash(self, folder: str) -> dict[str, str]:
        """The stash, oldest first: each entry's commit, and its line of the reflog."""
        lines = self.lines(f"{folder}/logs/{STASH}")
        return {line.split(" ")[1]: line for line in lines if line.count(" ") >= 4}


def move(folder: Path, name: str, now: str, goal: str, reason: str) -> bool:
    """Set or delete a ref, unless it has just been moved by someone else."""
    if not _is_own(folder, f"logs/{name}"):
        return False
    if goal.startswith(SYMBOLIC):
        command = ["symbolic-ref", "-m", reason, name, goal.removeprefix(SYMBOLIC)]
        return git.inside(folder, *command) is not None
    command = ["update-ref", "-m", reason, "--no-deref"]
    command += ["--create-reflog", name, goal] if goal else ["-d", name]
    if not now.startswith(SYMBOLIC):
        command.append(now)
    return git.inside(folder, *command) is not None


def set_stash(folder: Path, now: list[str], wanted: dict[str, str]) -> bool:
    """Make the stash hold `wanted`, in order. No wanted entry is ever absent on the way."""
    stack = list(now)
    if not _is_own(folder, f"logs/{STASH}") or not _drop(folder, stack, wanted):
        return False
    missing = [number for number, commit in enumerate(wanted) if commit not in stack]
    if not missing:
        return True
    # Git only adds on top, so whatever belongs above a missing entry is added again.
    for commit in list(wanted)[missing[0] :]:
        author, _, message = wanted[commit].partition("\t")
        when = {"GIT_COMMITTER_DATE": "@" + " ".join(author.split(" ")[-2:])}
        command = ["update-ref", "--create-reflog", "-m", message or "stash", "--", STASH, commit]
        if git.inside(folder, *command, env=when) is None:
            return False
        stack.append(commit)
    return _drop(folder, stack, wanted)


def _drop(folder: Path, stack: list[str], wanted: dict[str, str]) -> bool:
    """Drop the entries that are not wanted, and the older of two that are the same."""
    for number in reversed(range(len(stack))):
        if stack[number] in wanted and stack[number] not in stack[number + 1 :]:
            continue
        entry = f"{STASH}@{{{len(stack) - 1 - number}}}"
        command = ["reflog", "delete", "--updateref", "--rewrite", entry]
        if len(stack) == 1:
            command = ["update-ref", "-d", STASH, stack[0]]
        if git.inside(folder, *command) is None:
            return False
        del stack[number]
    return True


def mend_log(folder: Path, name: str, lost: list[str]) -> None:
    """Give a reflog back its older lines, for which git has no command."""
    if _is_own(folder, name) and (folder / name).is_file():
        content = (folder / name).read_bytes()
        present = set(os.fsdecode(content).split("\n"))
        if older := "".join(f"{line}\n" for line in lost if line not in present):
            files.write_atomic(folder / name, os.fsencode(older) + content)


def _is_own(folder: Path, name: str) -> bool:
    """This runs outside the sandbox, so it must not write through a link that a command made."""
    return Path(os.path.realpath(folder / name)).is_relative_to(os.path.realpath(folder))
