"""Handing a Go test's calls of the changed functions to `injected/go_neighbours.go.txt`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from chimera_solve._evidence import probes
from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.texts import mentions
from chimera_solve._evidence.work import Edit

_PACKAGE = re.compile(r"(?m)^package (\w+)")
_DECLARATION = re.compile(r"(?ms)^(?:func|var|const) (\w+).*?(?=^\w|\Z)")


def watched(file: TestFile, code: Sequence[Edit]) -> dict[str, str]:
    """The test file, calling through watched variables, and the watcher beside it, by path."""
    path = PurePosixPath(file.path)
    sources = [edit for edit in code if edit.suffix == ".go"]
    sources = [edit for edit in sources if PurePosixPath(edit.path).parent == path.parent]
    names = {token.start for token in file.tokens if token.kind == "name"}
    edits, functions = set(), {}
    for pattern in _callees(sources, file.text):
        for call in re.finditer(rf"(?<![\w.])({pattern})\(", file.text):
            if call.start() in names:
                variable = re.sub(r"\W", "_", f"chimera_{path.stem}_{call[1]}")
                functions[variable] = call[1]
                edits.add((call.start(), call.end(1), variable))
    package = _PACKAGE.search(file.text)
    if not package or not edits:
        return {}
    text = probes.edited(file.text, edits)
    for variable, function in functions.items():
        text += f"\nvar {variable} = {function}\n"
        text += f'\nfunc init() {{ chimeraWatch("{function}", &{variable}) }}\n'
    watcher = (Path(__file__).parent / "injected/go_neighbours.go.txt").read_text("utf-8")
    beside = path.with_name(f"chimera_{package[1]}_test.go")
    return {file.path: text, str(beside): watcher.replace("PACKAGE", package[1])}


def is_table_for(path: str, text: str, tests: Iterable[str]) -> bool:
    """Whether a file has no tests of its own, and so holds the cases of those beside it."""
    is_beside = any(PurePosixPath(test).parent == PurePosixPath(path).parent for test in tests)
    return path.endswith("_test.go") and "\nfunc " not in text and is_beside


def _callees(sources: Sequence[Edit], tests: str) -> Iterator[str]:
    """Patterns for the functions that are new or use something new. Methods are left out."""
    changed = {name for edit in sources for name, _, is_new in _declarations(edit) if is_new}
    for edit in sources:
        package = _PACKAGE.search(edit.after)
        for name, text, _ in _declarations(edit):
            # A test may have a variable, a parameter or a method of that name.
            is_hidden = re.search(rf"\b{name}( :?= | func\()|\) {name}\(", tests)
            is_affected = any(mentions(text, other) for other in changed)
            if package and text.startswith(f"func {name}(") and is_affected and not is_hidden:
                yield rf"(?:{package[1]}\.)?{name}"


def _declarations(edit: Edit) -> Iterator[tuple[str, str, bool]]:
    """The name and text of each, and whether it has new lines."""
    for match in _DECLARATION.finditer(edit.after):
        first = edit.after.count("\n", 0, match.start()) + 1
        lines = range(first, first + match[0].rstrip().count("\n") + 1)
        yield match[1], match[0], not edit.new_lines.isdisjoint(lines)
