"""Keeping the file tools inside the workspace."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import prompts, shell
from chimera.errors import UsageError, did_you_mean
from chimera_tools_builtin._base import OutOfBoundsError

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class Workspace:
    """The folder that tools work in, less Chimera's home and whatever the sandbox hides."""

    def __init__(self, runtime: Runtime) -> None:
        self.base = self.root = runtime.workspace
        """Paths are relative to `base`, and lie under `root`."""
        # As text, since every call asks, and comparing paths is slow.
        inside = os.path.join(self.root, "")
        self.hidden = {path for path in shell.hidden(runtime) if str(path).startswith(inside)}

    @classmethod
    def reading(cls, runtime: Runtime, name: str) -> Workspace:
        """Return the view in which to read `name`. It spans the repository, if need be and may."""
        view = cls(runtime)
        if view._resolve(name).is_relative_to(view.base):
            return view
        if top := readable_repository(runtime):
            view.root = top
            view.hidden = set(shell.hidden(runtime))
            # Of a Chimera started further up, whose keys this one does not know, and cannot mask.
            view.hidden |= {up / own for up in view.base.parents for own in (".env", ".chimera")}
        return view

    def locate(self, name: str) -> Path:
        """Resolve a path that the model gave, following links, or raise `UsageError`."""
        path = self._resolve(name)
        if not path.is_relative_to(self.root):
            raise OutOfBoundsError(f"{name} is outside the workspace. Use a path relative to it.")
        if not self.contains(path):
            raise OutOfBoundsError(
                f"{name} holds Chimera's data or credentials: tools cannot use it."
            )
        # realpath stops at a loop of links, and what follows could then still be a link.
        if os.path.realpath(path) != str(path):
            raise UsageError(f"{name} goes through a loop of links.")
        return path

    def existing(self, name: str) -> Path:
        """Like `locate`, but suggest a neighbour if nothing is there."""
        path = self.locate(name)
        if not path.exists():
            near = path.parent.iterdir() if path.parent.is_dir() else ()
            hint = did_you_mean(self.show(path), [self.show(p) for p in near if self.contains(p)])
            raise UsageError(f"{name} does not exist.{hint}")
        return path

    def file(self, name: str) -> Path:
        """Like `existing`, for a regular file. Opening a pipe or a device could block."""
        path = self.existing(name)
        if not path.is_file():
            raise UsageError(f"{name} is {'a folder' if path.is_dir() else 'not a regular file'}.")
        return path

    def target(self, name: str, suffixes: Collection[str]) -> Path:
        """Like `locate`, for a file that is about to be made, and that ends as its format does."""
        path = self.locate(name)
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise UsageError(f"Give `path`, a file that ends in {' or '.join(suffixes)}.")
        return path

    def contains(self, path: Path) -> bool:
        """Say whether tools may use a resolved path."""
        return path.is_relative_to(self.root) and not any(map(path.is_relative_to, self.hidden))

    def show(self, path: Path) -> str:
        """Return a path as the model should see it."""
        return printable(os.path.relpath(path, self.base))

    def _resolve(self, name: str) -> Path:
        try:
            return Path(os.path.realpath(self.base / os.path.expanduser(name)))
        except (ValueError, RecursionError):
            raise UsageError(f"{name[:200]!r} is not a valid path.") from None


def readable_repository(runtime: Runtime) -> Path | None:
    """Return the top of the repository, if it lies above the workspace and tools may read it."""
    if not runtime.reads_repository or runtime.chat is not None:
        return None
    top = prompts.repository(runtime)
    return None if top == runtime.workspace else top


def printable(name: str) -> str:
    """Keep a file name on one line, and valid as text."""
    return os.fsencode(name).decode(errors="replace").replace("\n", "\\n")
