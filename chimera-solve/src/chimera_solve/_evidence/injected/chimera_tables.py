"""Empties the tables that new code keeps, so that a repeated call shows whether it needs them.

It runs in the project's interpreter, which may be older than Chimera's.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Mapping
from typing import Any


def forget(new_lines: Mapping[str, set[int]]) -> None:
    """Empty what these lines, given by file, assign in modules and in classes."""
    for module in list(sys.modules.values()):
        path = str(getattr(module, "__dict__", {}).get("__file__"))
        if path in new_lines:
            with open(path, "rb") as file:
                _forget_in(module, ast.parse(file.read()).body, new_lines[path])


def _forget_in(owner: Any, statements: list[ast.stmt], lines: set[int]) -> None:
    for statement in statements:
        if isinstance(statement, ast.ClassDef) and hasattr(owner, statement.name):
            _forget_in(getattr(owner, statement.name), statement.body, lines)
        elif statement.lineno in lines:
            for name in _assigned(statement):
                _empty(owner, name)


def _assigned(statement: ast.stmt) -> list[str]:
    targets: list[ast.expr] = []
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.AnnAssign):
        targets = [statement.target]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _empty(owner: Any, name: str) -> None:
    """A class is itself a table, of its attributes."""
    value = vars(owner).get(name)
    if isinstance(value, (dict, list, set)) and type(owner) is not type:
        value.clear()
    elif type(owner) is type and name in vars(owner):
        delattr(owner, name)
