"""One function of a Python file: finding the one at fault, and putting another in its place."""

from __future__ import annotations

import ast
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from chimera_solve import _failures

_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_BUILT_IN = {name for kind in (list, dict, set, str) for name in dir(kind)}
_LONGEST = 60
"""A longer function is more than a small model can write."""


@dataclass(frozen=True)
class Function:
    """A function or method, with the text of its file."""

    path: str
    text: str
    node: _Definition

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")[self.node.lineno - 1 : self.node.end_lineno]

    @property
    def is_stub(self) -> bool:
        """Whether it is still to be written."""
        return all(
            isinstance(node, ast.Pass | ast.Raise)
            or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
            for node in self.node.body
        )

    @property
    def stands_alone(self) -> bool:
        """Whether it uses nothing else of the project, where the fault might lie instead."""
        outside = set()
        for statement in parse(self.text).body:
            if isinstance(statement, ast.ClassDef | _Definition):
                outside.add(statement.name)
            elif isinstance(statement, ast.Import | ast.ImportFrom):
                outside |= _imported_from_project(statement)
            else:
                outside |= _names(statement)
        is_method = self.node.col_offset > 0
        return not is_method and _names(self.node) & outside <= {self.name}

    @property
    def attributes(self) -> list[str]:
        """The attributes that it uses, without those of lists, strings and the like."""
        used = (node.attr for node in ast.walk(self.node) if isinstance(node, ast.Attribute))
        return sorted(set(used) - _BUILT_IN)

    def line_at(self, path: str, number: int) -> str:
        """The line at a place of a traceback, or "" if that is not in this function."""
        index = number - self.node.lineno
        if f"/{path}".endswith(f"/{self.path}") and 0 <= index < len(self.lines):
            return self.lines[index].strip()
        return ""

    def without_body(self) -> str:
        """The file, with only the signature and the docstring left of the function."""
        return self._with_body([f"{self._margin}..."])

    def rewritten(self, code: str) -> Function | None:
        """The function with its body from `code`, or None if `code` has no body that fits.

        The imports and other functions of `code` come along. The docstring stays as it was.
        """
        code = textwrap.dedent(code)
        new = [found for found in functions_of(self.path, code) if found.name == self.name]
        if len(new) != 1:
            return None
        additions = _additions(code, self.text, self.name)
        text = self._with_body(new[0]._body(self._margin), additions)
        line = self.node.lineno + sum(addition.count("\n") + 3 for addition in additions)
        return next((f for f in functions_of(self.path, text) if f.node.lineno == line), None)

    @property
    def _margin(self) -> str:
        first = self.node.body[0]
        return self.text.split("\n")[first.lineno - 1][: first.col_offset]

    @property
    def _head_length(self) -> int:
        """How many lines the signature and the docstring take."""
        first = self.node.body[0]
        if ast.get_docstring(self.node) is not None:
            return (first.end_lineno or first.lineno) - self.node.lineno + 1
        length = _first_line(first) - self.node.lineno
        while self.lines[length - 1].strip()[:1] in ("", "#"):
            length -= 1
        return length

    def _body(self, margin: str) -> list[str]:
        body = self.lines[self._head_length :]
        return [re.sub(f"^{self._margin}", margin, line) for line in body]

    def _with_body(self, body: Sequence[str], additions: Sequence[str] = ()) -> str:
        lines = self.text.split("\n")
        lines[self.node.lineno - 1 + self._head_length : self.node.end_lineno] = body
        starts = map(_first_line, parse(self.text).body)
        above = max(start for start in starts if start <= self.node.lineno) - 1
        lines[above:above] = [f"{addition}\n\n" for addition in additions]
        return "\n".join(lines)


def at_fault(sources: Mapping[str, str], output: str, task: str) -> Function | None:
    """The one short function that all failing cases in a check's output point at, if any."""
    functions = [found for path, text in sources.items() for found in functions_of(path, text)]
    blamed = {_blamed(functions, case, task) for case in _failures.cases(output)}
    if len(blamed) != 1:
        return None
    function = blamed.pop()
    if function is None or function.is_stub or len(function.lines) > _LONGEST:
        return None
    return function


def _blamed(functions: Sequence[Function], case: str, task: str) -> Function | None:
    """The function in which a case broke, or else the only one that it or the task names."""
    for place in _failures.places(case):
        for function in functions:
            if function.line_at(*place):
                return function
    for clue in (case, task):
        words = set(re.findall(r"\w+", clue))
        named = [function for function in functions if function.name in words]
        if len(named) == 1:
            return named[0]
    return None


def functions_of(path: str, text: str) -> Iterator[Function]:
    """The functions and methods of a file, except those written on one line."""
    if not path.endswith(".py"):
        return
    for statement in parse(text).body:
        for node in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
            if isinstance(node, _Definition):
                function = Function(path, text, node)
                if function._margin.isspace():
                    yield function


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _imported_from_project(statement: ast.Import | ast.ImportFrom) -> set[str]:
    """The names that an import binds, unless they come from the standard library."""
    names = set()
    for alias in statement.names:
        module = getattr(statement, "module", None) or alias.name
        if module.partition(".")[0] not in sys.stdlib_module_names:
            names.add(alias.asname or alias.name.partition(".")[0])
    return names


def _additions(code: str, text: str, name: str) -> list[str]:
    """The imports and the helper functions that `code` has and `text` lacks."""
    old = parse(text).body
    imports = {ast.dump(node) for node in old}
    names = {name, *(node.name for node in old if isinstance(node, _Definition))}
    return [
        "\n".join(code.split("\n")[_first_line(node) - 1 : node.end_lineno])
        for node in parse(code).body
        if (isinstance(node, ast.Import | ast.ImportFrom) and ast.dump(node) not in imports)
        or (isinstance(node, _Definition) and node.name not in names)
    ]


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def parse(text: str) -> ast.Module:
    """The syntax tree, which is empty if the text is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])
