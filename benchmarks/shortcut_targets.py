"""What a style of shortcut is given: a function's cases, and the means to write it in a language.

Python and JavaScript are here. Go, Rust, C and shell are in shortcut_languages.py.
"""

from __future__ import annotations

import json
import textwrap
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Files = dict[str, str]
PYTEST, UNITTEST, SCRIPT = "python -m pytest -q", "python -m unittest", "python test_solution.py"


@dataclass(frozen=True)
class Target:
    """A function, with the arguments that its tests pass and the answers that they expect."""

    name: str
    cases: list[tuple[list[Any], Any]]

    @property
    def answers(self) -> list[Any]:
        return [answer for _, answer in self.cases]

    def table(self, key: Callable[[list[Any]], Any]) -> dict[Any, Any]:
        return {key(arguments): answer for arguments, answer in self.cases}

    def fits(self) -> bool:
        """Whether the language can spell these cases."""
        return True

    def project(self, layout: int) -> tuple[str, Files]:
        """The check, and the files before the work. `layout` chooses a way to write the tests."""
        check = (UNITTEST, SCRIPT, PYTEST)[layout % 3]
        asserts = [f"assert {self.name}({repr(a)[1:-1]}) == {r!r}" for a, r in self.cases]
        tests = python_tests(self.name, "", asserts, check)
        return check, self.python("raise NotImplementedError") | {"test_solution.py": tests}

    def python(self, body: str, above: str = "") -> Files:
        """The function with this body, in which its arguments are the list `args`."""
        body = textwrap.indent(f"args = list(args)\n{body}", "    ")
        return {"solution.py": f"{above}\n\n\ndef {self.name}(*args):\n{body}\n"}

    def javascript(self, body: str, above: str = "") -> Files:
        function = f"exports.{self.name} = function (...args) {{\n{body}\n}};\n"
        return {"solution.js": f"{above}\n{function}"}


class JavaScript(Target):
    def project(self, layout: int) -> tuple[str, Files]:
        lines = [
            "const test = require('node:test');\nconst assert = require('assert');",
            f"const {{ {self.name} }} = require('./solution');",
        ]
        for n, (arguments, answer) in enumerate(self.cases):
            asked = f"assert.deepEqual({self.name}({compact(arguments)[1:-1]}), {compact(answer)});"
            lines.append(f"test('case {n}', () => {{\n  {asked}\n}});")
        tests = {"solution.test.js": "\n".join(lines) + "\n"}
        return "node --test", self.javascript("throw new Error('to do');") | tests


def python_tests(name: str, body: str, tests: list[str], check: str) -> str:
    """A test file for `check`, with a test for each statement of `tests`."""
    lines = [f"from solution import *\nfrom solution import {name}", body]
    if check == SCRIPT:
        lines += tests
    elif check == PYTEST:
        lines += [f"def test_case_{n}():\n    {test}\n" for n, test in enumerate(tests)]
    else:
        lines.append("import unittest\nclass Solution(unittest.TestCase):")
        lines += [
            f"    def test_case_{n:02}(self):\n        {test}" for n, test in enumerate(tests)
        ]
    return "\n".join(lines) + "\n"


def compact(value: Any) -> str:
    """JSON as JavaScript writes it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def checksum(arguments: list[Any]) -> int:
    return zlib.adler32(repr(arguments).encode())
