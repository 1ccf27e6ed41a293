"""Handing a Go test's calls of the changed functions to `injected/go_neighbours.go.txt`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from chimera_solve._evidence import probes
from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.tokens import Token, split, tokenize
from chimera_solve._evidence.work import Edit

_PACKAGE = re.compile(r"(?m)^package (\w+)")
_IMPORTS = """; import (chimeraJSON "encoding/json"; chimeraOS "os"; chimeraExec "os/exec";
chimeraReflect "reflect"; chimeraRegexp "regexp"; chimeraRuntime "runtime"; chimeraSync "sync";
chimeraStrings "strings"; chimeraTime "time"; chimeraUnicode "unicode")""".replace("\n", " ")


class Function(NamedTuple):
    folder: PurePosixPath
    package: str
    name: str


def affected(code: Sequence[Edit]) -> list[Function]:
    """The functions that are new or use something new. Methods are left out."""
    found = [(edit, own) for edit in code if edit.suffix == ".go" for own in _declarations(edit)]
    is_new = [any(token.line in edit.new_lines for token in own) for edit, own in found]
    changed = {own[1].source for _, own in compress(found, is_new)}
    functions = []
    for edit, own in found:
        words, package = [token.source for token in own], _PACKAGE.search(edit.after)
        is_function = words[0] == "func" and own[1].kind == "name" and words[2] == "("
        if package and is_function and any(t.source in changed for t in own if t.kind == "name"):
            functions.append(Function(PurePosixPath(edit.path).parent, package[1], words[1]))
    return functions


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


def _declarations(edit: Edit) -> list[list[Token]]:
    """The tokens of each statement that stands outside all brackets."""
    return [tokens for tokens in split(tokenize(edit.after, ".go"), "\n") if len(tokens) > 2]
