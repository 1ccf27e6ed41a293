"""Reading a test file: its tests, their assertions, and the inputs and answers that they hold."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from chimera_solve._evidence.tokens import Token, Value, closing, nesting, split, tokenize, values

_COMPARES = re.compile(r"(?!.*(not|almost|less|greater|approx))(\w*equals?|\w+_eq|eql|same)", re.I)
_AFFIRMS = ("assert", "assertTrue", "ok", "True")
_MATCHERS = ("toBe", "toEqual", "toStrictEqual", "to.equal", "to.eql", "to.deep.equal")
_DEFINES = ("def", "func", "fn", "function")
_EQUALS = ("==", "===", "is")
# [ "$(square 12)" = 144 ]
_SHELL_COMPARISON = re.compile(r'\$\((?P<command>.+)\)"? +(?:!?=+|-eq|-ne) +(?P<answer>.+?) +\]')
_LOGIC = ("not", "or", "and", "if", "in", "lambda", "!", "||", "&&", "?")


@dataclass(frozen=True)
class Assertion:
    head: Token
    actual: list[Token]
    expected: list[Token] = field(default_factory=list)
    condition: list[Token] = field(default_factory=list)
    """The whole of what must be true, for an assertion that takes one expression."""


@dataclass(frozen=True)
class Block:
    """A test, or a function beside the tests."""

    name: Token
    start: int
    end: int
    indent: int

    @property
    def title(self) -> str:
        return str(self.name.value) if self.name.is_literal else self.name.source


@dataclass(frozen=True)
class Case:
    """What a test passes to the code, and what it expects back."""

    inputs: tuple[Value, ...]
    answer: tuple[Value, ...]
    group: str
    """Shared by the cases that ask the same function, or stand in the same table."""


class TestFile:
    __test__ = False

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.suffix = PurePosixPath(path).suffix
        self.tokens = tokenize(text, self.suffix)
        self._lines = text.split("\n")
        self._starts = self._statement_starts()
        found = (self._assertion_at(index) for index in self._starts)
        self.assertions = [assertion for assertion in found if assertion]
        self.blocks = list(self._blocks())

    def indent(self, token: Token) -> int:
        line = self._lines[token.line - 1]
        return len(line) - len(line.lstrip())

    def cases(self) -> list[Case]:
        assignments = list(self._assignments())
        found = []
        for assertion in self.assertions:
            earlier = [item for item in assignments if 0 < assertion.head.line - item[0].line < 25]
            known = {name.source: value for name, value in earlier}
            actual, expected = (_resolved(side, known) for side in _sides(assertion))
            callee = next((t.source for t in actual if t.kind == "name"), "")
            found.append(Case(tuple(values(actual)), tuple(values(expected)), callee))
        if self.suffix == ".sh":
            found += map(_shell_case, _SHELL_COMPARISON.finditer(self.text))
        return [case for case in [*found, *self._rows()] if case.inputs]

    def _statement_starts(self) -> list[int]:
        before = ["\n", *(token.source for token in self.tokens)]
        return [
            index
            for index, token in enumerate(self.tokens)
            if token.kind == "name" and before[index] in ("\n", ";", "{", "=>", ":")
        ]

    def _statement(self, start: int) -> list[Token]:
        """The tokens from `start` to the end of its statement."""
        depth = 0
        for index in range(start, len(self.tokens)):
            depth += nesting(self.tokens[index])
            if depth < 0 or (depth == 0 and self.tokens[index].source in ("\n", ";")):
                return self.tokens[start:index]
        return self.tokens[start:]

    def _assertion_at(self, start: int) -> Assertion | None:
        head, tokens = self.tokens[start], self._statement(start)
        if head.source == "assert" and self.suffix == ".py" and len(tokens) > 1:
            return _from_condition(head, split(tokens[1:], ",")[0])
        if head.source == "if":
            return self._guard(start)
        sources = [token.source for token in tokens]
        if "(" not in sources or "=" in sources[: sources.index("(")]:
            return None
        opening = sources.index("(")
        end = closing(tokens, opening)
        name = "".join(sources[:opening]).rstrip("!").rpartition(".")[2]
        arguments = split(tokens[opening + 1 : end], ",")
        arguments = [part for part in arguments if [token.source for token in part] != ["t"]]
        if _COMPARES.fullmatch(name) and len(arguments) >= 2 and head.source not in _DEFINES:
            return Assertion(head, arguments[0], arguments[1])
        if name in _AFFIRMS and arguments:
            return _from_condition(head, arguments[0])
        if name == "expect" and arguments and "(" in sources[end:]:
            second = sources.index("(", end)
            expected = split(tokens[second + 1 : closing(tokens, second)], ",")
            if "".join(sources[end + 2 : second]) in _MATCHERS and expected:
                return Assertion(head, arguments[0], expected[0])
        return None

    def _guard(self, start: int) -> Assertion | None:
        """`if got := f(1); got != 2 {`, which is how Go and C assert."""
        head = self.tokens[start]
        line = [token for token in self.tokens[start + 1 : start + 300] if token.line == head.line]
        if line and line[0].source == "(":
            line = line[1 : closing(line, 0)]
        elif line:
            line.pop()
        *setup, condition = split(line, ";") or [[]]
        sides = split(condition, "!=", "!==")
        if len(sides) != 2 or not values(line):
            return None
        return Assertion(head, [token for part in setup for token in part] or sides[0], sides[1])

    def _assignments(self) -> Iterator[tuple[Token, list[Token]]]:
        for start in self._starts:
            tokens = self._statement(start)
            signs = [n for n, token in enumerate(tokens[:5]) if token.source in ("=", ":=")]
            if signs and not any(map(nesting, tokens[: signs[0]])):
                for name in tokens[: signs[0]]:
                    yield name, tokens[signs[0] + 1 :]

    def _rows(self) -> Iterator[Case]:
        """The rows of tables that drive tests. The last column is taken for the answer."""
        asserted = {t.start for a in self.assertions for t in (*a.actual, *a.expected)}
        table = 0
        index = 1
        while index < len(self.tokens):
            token, before = self.tokens[index], self.tokens[index - 1].source
            is_row = nesting(token) > 0 and before in ("[", "{", ",", "\n")
            end = closing(self.tokens, index) if is_row else index
            columns = split(self.tokens[index + 1 : end], ",")
            if len(columns) >= 2 and token.start not in asserted and not _is_table(columns, token):
                *inputs, answer = (_cell(column) for column in columns)
                flat = tuple(value for column in inputs for value in column)
                yield Case(flat, tuple(answer), f"table {table}")
                if len(inputs) > 1 and len(inputs[0]) == 1 and isinstance(flat[0], str):
                    yield Case(flat[1:], tuple(answer), f"named table {table}")
                index = end
            elif token.kind == "name":
                table = index
            index += 1

    def _blocks(self) -> Iterator[Block]:
        for start in self._starts:
            first = self.tokens[start : start + 4]
            if first[0].source in ("async", "pub"):
                first = first[1:]
            if len(first) < 3:
                continue
            if first[0].source in _DEFINES and first[1].kind == "name":
                yield self._block(start, first[1])
            elif first[0].source in ("test", "it") and first[2].kind == "text":
                yield self._block(start, first[2])

    def _block(self, start: int, name: Token) -> Block:
        head, statement = self.tokens[start], self._statement(start)
        end = statement[-1].end
        if self.suffix == ".py":
            depth = 0
            for token in self.tokens[start + len(statement) :]:
                if token.kind == "newline":
                    continue
                begins_line = "\n" in self.text[end : token.start]
                if depth == 0 and begins_line and self.indent(token) <= self.indent(head):
                    break
                depth += nesting(token)
                end = token.end
        return Block(name, head.start, end, self.indent(head))


def is_constant(tokens: list[Token]) -> bool:
    """Whether an expression is spelt out in full, with no variable or call."""
    return all(t.kind != "name" or t.source in ("vec", "None", "null", "Some") for t in tokens)


def _shell_case(match: re.Match[str]) -> Case:
    inputs = values(tokenize(match["command"], ".sh"))
    answer = match["answer"].strip("\"'")
    return Case(tuple(inputs), tuple(values(tokenize(answer, ".sh")) or [answer]), "shell")


def _from_condition(head: Token, condition: list[Token]) -> Assertion:
    inner = condition
    while len(inner) > 2 and inner[0].source == "(" and closing(inner, 0) == len(inner) - 1:
        inner = inner[1:-1]
    sides = split(inner, *_EQUALS)
    is_simple = [len(part) for part in split(inner, *_LOGIC)] == [len(inner)]
    if len(sides) == 2 and is_simple:
        return Assertion(head, sides[0], sides[1], condition)
    return Assertion(head, inner, [], condition)


def _sides(assertion: Assertion) -> tuple[list[Token], list[Token]]:
    """What is computed, and what it is compared with, whichever the test puts first."""
    if assertion.expected and is_constant(assertion.actual):
        return assertion.expected, assertion.actual
    return assertion.actual, assertion.expected


def _resolved(tokens: list[Token], known: dict[str, list[Token]]) -> list[Token]:
    """`tokens` with each variable replaced by what it was just given."""
    for _ in range(2):
        tokens = [part for token in tokens[:500] for part in known.get(token.source, [token])]
    return tokens


def _cell(column: list[Token]) -> list[Value]:
    """The values in a column of a row, without the column's name."""
    if len(column) > 2 and column[1].source == ":":
        return values(column[2:])
    return values(column)


def _is_table(columns: list[list[Token]], bracket: Token) -> bool:
    """A list of nothing but rows is the table, and no row itself."""
    return bracket.source == "[" and all(column[0].source in ("(", "{") for column in columns)
