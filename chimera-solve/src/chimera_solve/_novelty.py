"""Noticing an attempt that brings nothing new, as a small model's often do."""

from __future__ import annotations

import ast
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from chimera_solve import _files, _functions
from chimera_solve._evidence.tokens import tokenize
from chimera_solve._journals import own_changes

if TYPE_CHECKING:
    from chimera.snapshots import Journal


class Tried:
    """The changes that a solve's attempts have made, apart from layout and comments."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._changes: dict[int, dict[str, str]] = {}

    def note(self, number: int, journal: Journal) -> str:
        """Remember an attempt's change. Return why it is nothing new, or "" if it is new."""
        paths = own_changes(journal)
        if not paths:
            return "it changed nothing"
        change = {}
        for path in paths:
            old, text = journal.original(path), _files.read_text(self._workspace / path)
            if not text.strip():
                return ""  # It is deleted, empty or binary, so there is no text to compare.
            new = _substance(path, text)
            if old is None or new != _substance(path, old.decode(errors="replace")):
                change[path] = new
        if not change:
            return "it changed only white space or comments"
        for earlier, made in self._changes.items():
            if made == change:
                return f"it made the same change as attempt {earlier}"
        self._changes[number] = change
        return ""


def _substance(path: str, text: str) -> str:
    """Source code without its layout and comments. Any other text stays as it is."""
    if path.endswith(".py"):
        tree = _functions.parse(text)
        return ast.dump(tree) if tree.body else text
    if path.endswith(_files.SOURCE):
        tokens = tokenize(text, PurePosixPath(path).suffix)
        return " ".join(token.source for token in tokens if token.kind != "newline")
    return text
