"""What the model last saw of each file, so that it never writes over a change that it has not seen.

A thread keeps only digests on disk. The texts stay in memory, to show what changed.
"""

from __future__ import annotations

import difflib
import hashlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import files
from chimera.errors import UsageError
from chimera_tools_builtin._base import MAX_REPLY
from chimera_tools_builtin._workspace import text

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_TEXTS = 200
_MAX_TEXT = 200_000
_MAX_DIFF_LINES = 4000


class Seen:
    """The versions of files that one model has read, written, or written over.

    Any of them may be written over: an undo brings one back, and it holds nothing new.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._versions: dict[str, list[str]] | None = None
        self._refused: dict[Path, str] = {}
        self._texts: dict[str, str] = runtime.shared("texts that the model saw", dict)

    def knows(self, path: Path) -> bool:
        return bool(self._versions_of(path))

    def note(self, path: Path, content: str) -> None:
        """Record that the model knows the file to hold `content`."""
        self._refused.pop(path, None)
        versions, digest = self._versions_of(path), _digest(content)
        if len(content) <= _MAX_TEXT:
            self._texts[digest] = content
        for oldest in list(self._texts)[:-_MAX_TEXTS]:
            self._texts.pop(oldest, None)
        if versions[-1:] == [digest]:
            return
        versions.append(digest)
        if self._runtime.thread:
            with suppress(OSError):  # A full disk must not stop a read.
                record = {"version": 1, "path": _digest(str(path)), "content": digest}
                files.append_record(self._file(), record)

    def check(self, path: Path, name: str, content: str, replacement: str | None = None) -> None:
        """Raise, showing the change, if the file holds a `content` that the model has not seen.

        `replacement` is the text of a whole new file. Sending the same one again is refused too.
        """
        versions = self._versions_of(path)
        if versions and _digest(content) not in versions:
            change = self._change(self._texts.get(versions[-1]), content)
            self.note(path, content)
            if replacement is not None:
                self._refused[path] = _digest(replacement)
            raise UsageError(
                f"{name} has changed since you last saw it, so nothing was written. "
                f"Keep that change in what you write. {change}"
            )
        if replacement is not None and self._refused.get(path) == _digest(replacement):
            raise UsageError(f"That would still drop the change to {name}. Read it again first.")
        self.note(path, content)

    def _change(self, old: str | None, new: str) -> str:
        redact = self._runtime.settings.redact
        after = redact(new)
        shown = f"It now holds:\n{after}"
        if old is not None and after.count("\n") + old.count("\n") <= _MAX_DIFF_LINES:
            diff = difflib.unified_diff(text.lines(redact(old)), text.lines(after))
            lines = [line.removesuffix("\n") for line in diff]
            shown = "\n".join(["The change:", *lines[2:]])
        if len(shown) > MAX_REPLY:
            return "It is too long to show here: read the file again."
        return shown

    def _versions_of(self, path: Path) -> list[str]:
        if self._versions is None:
            stored: dict[str, list[str]] = {}
            for record in files.read_records(self._file()) if self._runtime.thread else ():
                stored.setdefault(record.get("path", ""), []).append(record.get("content", ""))
            self._versions = stored
        return self._versions.setdefault(_digest(str(path)), [])

    def _file(self) -> Path:
        return self._runtime.home / "seen" / f"{_digest(self._runtime.thread or '')}.jsonl"


def _digest(content: str) -> str:
    return hashlib.sha256(content.encode(errors="backslashreplace")).hexdigest()[:24]
