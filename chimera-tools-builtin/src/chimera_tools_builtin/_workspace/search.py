"""The `list_dir`, `glob` and `grep` tools."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.errors import UsageError
from chimera_tools_builtin._base import MAX_REPLY, BuiltinTool, schema
from chimera_tools_builtin._workspace import text
from chimera_tools_builtin._workspace.paths import Workspace, printable

if TYPE_CHECKING:
    from chimera_tools_builtin._workspace.patterns import Expression

_MAX_NAMES = 500
_MAX_MATCHES = 200
_MAX_LINE = 300
_SECONDS = 30.0
_NOTHING = "No matches. Ignored files are searched only if their folder is named."


def _report(lines: Iterable[str], most: int) -> str:
    """Join results up to the limits, and say when there are more."""
    shown, room = list[str](), MAX_REPLY
    try:
        for line in lines:
            room -= len(line) + 1
            if len(shown) == most or room < 0:
                shown.append(f"[only the first {len(shown)} are shown; narrow the search]")
                break
            shown.append(line)
    except TimeoutError:
        shown.append("[stopped before the end, for time; narrow the search]")
    return "\n".join(shown)


class _Search(BuiltinTool):
    def _files(self, workspace: Workspace, start: Path, deadline: float) -> Iterator[str]:
        """Yield paths relative to the workspace."""
        from chimera_tools_builtin._workspace import walk

        prefix = len(os.path.join(workspace.root, ""))
        for path in walk.files(workspace, start):
            _check_time(deadline)
            yield path[prefix:]


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline or blocking.interrupted():
        raise TimeoutError


class ListDir(BuiltinTool):
    name = "list_dir"
    description = "List a folder."
    parameters = schema(path="string")

    def work(self, path: str = ".") -> str:
        workspace = Workspace(self.runtime)
        entries = sorted(p for p in workspace.existing(path).iterdir() if p not in workspace.hidden)
        return _report(map(self._describe, entries), _MAX_NAMES) or "(empty folder)"

    @staticmethod
    def _describe(path: Path) -> str:
        if path.is_symlink():
            return printable(f"{path.name} -> {os.readlink(path)}")
        return printable(path.name) + ("/" if path.is_dir() else "")


class Glob(_Search):
    name = "glob"
    description = "Find files by pattern, such as **/*.py."
    parameters = schema("pattern")

    def work(self, pattern: str) -> str:
        from wcmatch.glob import escape

        from chimera_tools_builtin._workspace import patterns

        workspace, deadline = Workspace(self.runtime), time.monotonic() + _SECONDS
        wild = re.search(r"[*?[{]", pattern)
        if not wild or os.path.lexists(workspace.root / pattern):
            start, tries = workspace.locate(pattern), ["**"]
            if start.is_file():
                return workspace.show(start)
            if not start.exists() and "/" not in pattern:
                start, tries = workspace.root, [f"**/{escape(pattern)}"]
        else:
            cut = pattern.rfind("/", 0, wild.start()) + 1
            start, tries = workspace.locate(pattern[:cut]), [pattern[cut:]]
            # Models often write *.py for **/*.py.
            tries += [] if "/" in pattern else [f"**/{pattern}"]
        skip = 0 if start == workspace.root else len(str(start.relative_to(workspace.root))) + 1
        for matches in map(patterns.glob, tries):
            names = self._files(workspace, start, deadline)
            if found := _report((printable(n) for n in names if matches(n[skip:])), _MAX_NAMES):
                return found
        return _NOTHING


class Grep(_Search):
    name = "grep"
    description = "Search files for a regular expression."
    parameters = schema("pattern", path="string", glob="string")

    def work(self, pattern: str, path: str = ".", glob: str = "") -> str:
        from chimera_tools_builtin._workspace import patterns

        workspace, deadline = Workspace(self.runtime), time.monotonic() + _SECONDS
        expression = patterns.Expression(pattern)
        names = self._files(workspace, workspace.existing(path), deadline)
        if glob:
            names = filter(patterns.glob(f"**/{glob.removeprefix('./')}"), names)
        unread: list[str] = []

        def matches() -> Iterator[str]:
            for name in names:
                try:
                    file = text.load(workspace.root / name)
                except (OSError, UsageError):
                    unread.append(printable(name))
                    continue
                content = text.plain(file.text) if file else ""
                if expression.find(content) is None:
                    continue
                # Only matches in masked text count, or patterns could spell a secret out.
                content = self.runtime.settings.redact(content)
                for number, line in _matching_lines(expression, content, deadline):
                    yield f"{printable(name)}:{number}:{line}"

        found = _report(matches(), _MAX_MATCHES) or _NOTHING
        if unread:
            found += f"\n[{len(unread)} too large or unreadable: {', '.join(unread[:5])}]"
        return found


def _matching_lines(
    expression: Expression, content: str, deadline: float
) -> Iterator[tuple[int, str]]:
    position, number = 0, 1
    while position < len(content) and (at := expression.find(content, position)) is not None:
        _check_time(deadline)
        start = content.rfind("\n", 0, at) + 1
        if start == len(content):
            return
        end = content.find("\n", at)
        end = len(content) if end < 0 else end
        number += content.count("\n", position, start)
        line = content[start:end]
        # Searching the whole file is much quicker, but such a match may have crossed a line end.
        column = expression.find(line)
        if column is not None:
            cut = max(0, column - _MAX_LINE // 3) if len(line) > _MAX_LINE else 0
            more = "…" if len(line) > cut + _MAX_LINE else ""
            yield number, f"{'…' if cut else ''}{line[cut : cut + _MAX_LINE]}{more}"
        position, number = end + 1, number + 1
