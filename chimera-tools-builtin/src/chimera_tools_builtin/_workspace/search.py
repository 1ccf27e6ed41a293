"""The `list_dir`, `glob` and `grep` tools."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.errors import UsageError
from chimera_tools_builtin._base import MAX_REPLY, BuiltinTool, schema
from chimera_tools_builtin._workspace import ripgrep, text
from chimera_tools_builtin._workspace.paths import Workspace, printable

if TYPE_CHECKING:
    from chimera_tools_builtin._workspace.patterns import Expression
    from chimera_tools_builtin._workspace.walk import Walk

_MAX_NAMES = 500
_MAX_MATCHES = 200
_MAX_LINE = 300
_BLOCK = 4 << 20
_SECONDS = 30.0
_NOTHING = (
    "No matches. Ignored files, dependencies and linked folders are searched only if their "
    "folder is named."
)


def _report(lines: Iterable[str], most: int, skip: int) -> str:
    """Join results up to the limits, and say how to get the rest."""
    shown, room, skip = list[str](), MAX_REPLY, max(int(skip), 0)
    try:
        for line in islice(lines, skip, None):
            room -= len(line) + 1
            if len(shown) == most or room < 0:
                shown.append(f"[there are more; go on with skip={skip + len(shown)}]")
                break
            shown.append(line)
    except TimeoutError:
        shown.append("[stopped before the end, for time; narrow the search]")
    if skip and not shown:
        return f"There are at most {skip}."
    return "\n".join(shown)


def _with_unread(found: str, unread: list[str]) -> str:
    """Never say that there is no match in what was not read."""
    if not unread:
        return found or _NOTHING
    names = f"{len(unread)} could not be read: {', '.join(map(printable, unread[:5]))}"
    return f"{found}\n[{names}]" if found else f"The search is incomplete: {names}."


def _in_time(names: Iterable[str], deadline: float) -> Iterator[str]:
    for name in names:
        _check_time(deadline)
        yield name


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline or blocking.interrupted():
        raise TimeoutError


class ListDir(BuiltinTool):
    name = "list_dir"
    description = "List a folder."
    parameters = schema(path="string", skip="integer")

    def work(self, path: str = ".", skip: int = 0) -> str:
        workspace = Workspace.reading(self.runtime, path)
        entries = sorted(p for p in workspace.existing(path).iterdir() if p not in workspace.hidden)
        return _report(map(self._describe, entries), _MAX_NAMES, skip) or "(empty folder)"

    @staticmethod
    def _describe(path: Path) -> str:
        if path.is_symlink():
            return printable(f"{path.name} -> {os.readlink(path)}")
        return printable(path.name) + ("/" if path.is_dir() else "")


class Glob(BuiltinTool):
    name = "glob"
    description = "Find files by pattern, such as **/*.py."
    parameters = schema("pattern", skip="integer")

    def work(self, pattern: str, skip: int = 0) -> str:
        from chimera_tools_builtin._workspace.walk import Walk

        workspace = Workspace.reading(self.runtime, pattern)
        start, tries = _glob_start(workspace, pattern)
        if not tries:
            return workspace.show(start)
        walk, depth = Walk(workspace, start), len(start.relative_to(workspace.root).parts)
        names = self._matches(walk, depth, tries)
        found = _report((workspace.show(workspace.root / n) for n in names), _MAX_NAMES, skip)
        return _with_unread(found, walk.unread)

    def _matches(self, walk: Walk, depth: int, tries: list[str]) -> Iterator[str]:
        """The files for the first of the patterns that has any."""
        from chimera_tools_builtin._workspace import patterns
        from chimera_tools_builtin._workspace.walk import order

        deadline, tests = time.monotonic() + _SECONDS, [patterns.glob(each) for each in tries]
        names = list(walk.ripgrep(ripgrep.program(self.runtime), ["--files"], deadline) or ())
        names = sorted([*names, *walk.links_beside(names)], key=order)
        for matches in tests:
            walk.unread.clear()
            found = False
            for name in _in_time(names or walk.files(), deadline):
                if matches(name.split("/", depth)[-1]):
                    found = True
                    yield name
            if found:
                return


def _glob_start(workspace: Workspace, pattern: str) -> tuple[Path, list[str]]:
    """The folder to look in, and the patterns to try there. A file that is named has none."""
    from wcmatch.glob import escape

    wild = re.search(r"[*?[{]", pattern)
    if wild and not os.path.lexists(workspace.base / pattern):
        cut = pattern.rfind("/", 0, wild.start()) + 1
        if "/" in pattern:
            return workspace.locate(pattern[:cut]), [pattern[cut:]]
        return workspace.root, [pattern, f"**/{pattern}"]  # Models often write *.py for **/*.py.
    start = workspace.locate(pattern)
    if start.is_file():
        return start, []
    if not start.exists() and "/" not in pattern:
        return workspace.root, [f"**/{escape(pattern)}"]
    return start, ["**"]


class Grep(BuiltinTool):
    name = "grep"
    description = "Search files for a regular expression."
    parameters = schema("pattern", path="string", glob="string", skip="integer")

    def work(self, pattern: str, path: str = ".", glob: str = "", skip: int = 0) -> str:
        from chimera_tools_builtin._workspace import patterns
        from chimera_tools_builtin._workspace.walk import Walk

        workspace, deadline = Workspace.reading(self.runtime, path), time.monotonic() + _SECONDS
        expression = patterns.Expression(pattern)
        wanted = patterns.glob(f"**/{glob.removeprefix('./')}") if glob else None
        walk = Walk(workspace, workspace.existing(path))
        binary: list[str] = []

        def matches() -> Iterator[str]:
            arguments = ripgrep.containing(pattern, glob)
            names = walk.ripgrep(ripgrep.program(self.runtime), arguments, deadline) or walk.files()
            for name in filter(wanted, _in_time(names, deadline)):
                shown = workspace.show(workspace.root / name)
                try:
                    for line in self._lines(workspace.root / name, expression, deadline):
                        if line is None:
                            binary.append(shown)
                            break
                        yield f"{shown}:{line}"
                except TimeoutError:
                    raise
                except OSError:
                    walk.unread.append(name)

        found = _report(matches(), _MAX_MATCHES, skip)
        if binary and not found:
            found = f"Only files that are not text match: {', '.join(binary[:20])}"
        return _with_unread(found, walk.unread)

    def _lines(self, path: Path, expression: Expression, deadline: float) -> Iterator[str | None]:
        """Each matching line after its number, or None for a match in a file that is not text."""
        before = 0
        for block, is_text in _blocks(path):
            _check_time(deadline)
            if expression.find(block) is not None:
                # Only matches in masked text count, or patterns could spell a secret out.
                masked = self.runtime.settings.redact(block)
                for number, line in _matching_lines(expression, masked, deadline):
                    yield f"{before + number}:{line}" if is_text else None
            before += block.count("\n")


def _blocks(path: Path) -> Iterator[tuple[str, bool]]:
    """A file's whole lines, and whether it is text. A large one comes in parts, read as UTF-8."""
    with suppress(UsageError):
        if path.stat().st_size <= text.MAX_BYTES and (file := text.load(path)):
            yield text.plain(file.text), True
            return
    with path.open("rb") as stream:
        is_text = b"\0" not in stream.peek()[:8192]
        while block := stream.read(_BLOCK) + stream.readline(text.MAX_BYTES):
            yield text.plain(block.decode(errors="replace")), is_text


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
            yield number, _around(line, column)
        position, number = end + 1, number + 1


def _around(line: str, column: int) -> str:
    """A short line whole. Of a long one, the part around the match, and how to read on."""
    if len(line) <= _MAX_LINE:
        return line
    start = max(0, column - _MAX_LINE // 3)
    part = f"{'…' if start else ''}{line[start : start + _MAX_LINE]}"
    return f"{part}[… cut; read_file with start_column={start + 1}]"
