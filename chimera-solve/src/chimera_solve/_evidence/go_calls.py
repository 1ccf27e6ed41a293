"""Handing a Go test's calls of the changed functions to `injected/go_neighbours.go.txt`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from chimera_solve._evidence import probes
from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.work import Edit

_PACKAGE = re.compile(r"(?m)^package (\w+)")
_DECLARATION = re.compile(r"(?ms)^(?:func|var|const) (\w+).*?(?=^\w|\Z)")
_IMPORTS = """; import (chimeraJSON "encoding/json"; chimeraOS "os"; chimeraExec "os/exec";
chimeraReflect "reflect"; chimeraRegexp "regexp"; chimeraRuntime "runtime"; chimeraSync "sync";
chimeraStrings "strings"; chimeraTime "time"; chimeraUnicode "unicode")""".replace("\n", " ")


class Function(NamedTuple):
    folder: PurePosixPath
    package: str
    name: str


def affected(code: Sequence[Edit]) -> list[Function]:
    """The functions that are new or use something new. Methods are left out."""
    found = [(edit, *item) for edit in code if edit.suffix == ".go" for item in _declarations(edit)]
    changed = {name for _, name, _, is_new in found if is_new}
    return [
        Function(PurePosixPath(edit.path).parent, package[1], name)
        for edit, name, text, _ in found
        if text.startswith(f"func {name}(") and not changed.isdisjoint(re.findall(r"\w+", text))
        if (package := _PACKAGE.search(edit.after))
    ]


def watched(file: TestFile, functions: Sequence[Function]) -> str:
    """The test file, calling these through watched variables. No line of it moves."""
    # Each file gets a watcher of its own, since a check may compile any file without the others.
    prefix = re.sub(r"\W", "_", f"chimera_{PurePosixPath(file.path).stem}_")
    folder, package = PurePosixPath(file.path).parent, _PACKAGE.search(file.text)
    own = {f.name: f.package for f in functions if f.folder == folder}
    names = {token.start for token in file.tokens if token.kind == "name"}
    # A test may have a variable, a parameter or a method with the name of a function.
    hidden = {a or b for a, b in re.findall(r"(\w+)(?: :?= | func\()|\) (\w+)\(", file.text)}
    edits, variables = [], {}
    for call in re.finditer(r"(?<![\w.])(?:(\w+)\.)?(\w+)(?=\()", file.text):
        is_own = call[2] in own and call[1] in (None, own[call[2]])
        if is_own and call.start() in names and call[2] not in hidden:
            variables[call[0]] = f"{prefix}_{call[0].replace('.', '_')}"
            edits.append((*call.span(), variables[call[0]]))
    if not package or not edits:
        return file.text
    edits.append((package.end(), package.end(), _IMPORTS.replace("chimera", prefix)))
    watcher = (Path(__file__).parent / "injected/go_neighbours.go.txt").read_text("utf-8")
    parts = [probes.edited(file.text, edits), re.sub(r"\bchimera(?=[A-Z])", prefix, watcher)]
    for function, variable in variables.items():
        parts.append(f"var {variable} = {function}")
        parts.append(f'func init() {{ {prefix}Watch("{function}", &{variable}) }}')
    return "\n".join(parts) + "\n"


def is_table_for(path: str, text: str, tests: Iterable[str]) -> bool:
    """Whether a file has no tests of its own, and so holds the cases of those beside it."""
    is_beside = any(PurePosixPath(test).parent == PurePosixPath(path).parent for test in tests)
    return path.endswith("_test.go") and "\nfunc " not in text and is_beside


def _declarations(edit: Edit) -> Iterator[tuple[str, str, bool]]:
    """The name and text of each, and whether it has new lines."""
    first, counted = 1, 0
    for match in _DECLARATION.finditer(edit.after):
        first, counted = first + edit.after.count("\n", counted, match.start()), match.start()
        lines = range(first, first + match[0].rstrip().count("\n") + 1)
        yield match[1], match[0], not edit.new_lines.isdisjoint(lines)
