"""Reading a test file: its tests, and what each of their assertions compares."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from chimera_solve._evidence.tokens import Token, closing, nesting, split, tokenize, values

_COMPARES = re.compile(r"(?!.*(not|almost|less|greater|approx))(\w*equals?|\w+_eq|eql|same)", re.I)
_AFFIRMS = ("assert", "assertTrue", "ok", "True", "ASSERT", "CHECK", "EXPECT", "REQUIRE")
# C has no runner, so its tests compare through functions of their own.
_C_COMPARES = re.compile(r"(check|expect|assert)(_(int|long|str|string))?", re.I)
_SAME_CONTENT = ("DeepEqual", "Equal", "strcmp")
_FAILS = re.compile(r"\bt\.(Error|Fatal|Fail)|FAIL|\bfail|\b(exit\(|return )[1-9]|\babort\(")
_MATCHERS = ("toBe", "toEqual", "toStrictEqual", "to.equal", "to.eql", "to.deep.equal")
_DEFINES = ("def", "func", "fn", "function")
_EQUALS = ("==", "===", "is")
_SPELLING = ("vec", "None", "null", "Some", "to_string", "int", "string")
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


class TestFile:
    __test__ = False

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.suffix = PurePosixPath(path).suffix
        self.tokens = tokenize(text, self.suffix)
        self._lines = text.split("\n")
        self.starts = self._statement_starts()
        """The index of each statement's first token."""
        found = (self._assertion_at(index) for index in self.starts)
        self.assertions = [assertion for assertion in found if assertion]
        self.blocks = list(self._blocks())

    def indent(self, token: Token) -> int:
        line = self._lines[token.line - 1]
        return len(line) - len(line.lstrip())

    def _statement_starts(self) -> list[int]:
        before = ["\n", *(token.source for token in self.tokens)]
        return [
            index
            for index, token in enumerate(self.tokens)
            if token.kind == "name" and before[index] in ("\n", ";", "{", "=>", ":")
        ]

    def statement(self, start: int) -> list[Token]:
        """The tokens from `start` to the end of its statement."""
        depth = 0
        for index in range(start, len(self.tokens)):
            depth += nesting(self.tokens[index])
            if depth < 0 or (depth == 0 and self.tokens[index].source in ("\n", ";")):
                return self.tokens[start:index]
        return self.tokens[start:]

    def _assertion_at(self, start: int) -> Assertion | None:
        head, tokens = self.tokens[start], self.statement(start)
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
        compares = _COMPARES.fullmatch(name)
        if self.suffix == ".c" and len(arguments) == 2:
            compares = compares or _C_COMPARES.fullmatch(name)
        if compares and len(arguments) >= 2 and head.source not in _DEFINES:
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
        elif braces := [index for index, token in enumerate(line) if token.source == "{"]:
            line = line[: braces[-1]]
        else:
            line = line[:-2]  # Python's colon, and the end of the line
        *setup, condition = split(line, ";") or [[]]
        if not _FAILS.search(self._guarded(start)) or len(split(condition, "&&")) > 1:
            return None
        sides = _same_content(condition) or split(condition, "!=", "!==")
        if len(sides) == 2:
            given = split([token for part in setup for token in part], ":=")
            return Assertion(head, given[-1] if given else sides[0], sides[1])
        is_call = len(split(condition, *_EQUALS, "<", ">", "<=", ">=", "||")) == 1
        is_call = is_call and bool(values(condition)) and condition[-1].source == ")"
        if is_call and not setup and self.suffix != ".py":
            return Assertion(head, condition, [], condition)
        return None

    def _guarded(self, start: int) -> str:
        """What an `if` does, unless that has further conditions."""
        tokens = self.statement(start)
        after = start + len(tokens)
        # Go's may begin with a statement of its own, and the body of others with a new line.
        ends = [token.source for token in self.tokens[after - 1 : after + 1]]
        if ends in ([")", "\n"], [":", "\n"]) or (self.suffix == ".go" and ends[-1] == ";"):
            tokens = tokens + self.statement(after + 1)
        if any(token.source in ("if", "for", "else") for token in tokens[1:]):
            return ""
        return self.text[tokens[0].start : tokens[-1].end]

    def _blocks(self) -> Iterator[Block]:
        for start in self.starts:
            first = self.tokens[start : start + 4]
            if first[0].source in ("async", "pub"):
                first = first[1:]
            if len(first) < 3:
                continue
            if first[0].source in _DEFINES and first[1].kind == "name":
                yield self._block(start, first[1])
            elif first[0].source in ("test", "it") and first[2].kind == "text":
                yield self._block(start, first[2])
            elif self.suffix == ".c" and _is_c_function(first):
                yield self._block(start, first[-2] if first[-1].source == "(" else first[1])

    def _block(self, start: int, name: Token) -> Block:
        head, statement = self.tokens[start], self.statement(start)
        end = statement[-1].end
        after = start + len(statement) + 1
        if self.suffix == ".c" and [t.source for t in self.tokens[after : after + 1]] == ["{"]:
            end = self.tokens[closing(self.tokens, after)].end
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
    return all(t.kind != "name" or t.source in _SPELLING for t in tokens)


def _is_c_function(first: list[Token]) -> bool:
    return bool(re.match(r"(static )?(int|void) \w+ \(", " ".join(t.source for t in first)))


def _same_content(condition: list[Token]) -> list[list[Token]]:
    """The two sides of `!reflect.DeepEqual(a, b)` or of `strcmp(a, b) == 0`."""
    for index, token in enumerate(condition[:4]):
        if token.source in _SAME_CONTENT and len(condition) > index + 2:
            end = closing(condition, index + 1)
            if [token.source for token in condition[end + 2 :]] in ([], ["0"]):
                return split(condition[index + 2 : end], ",")
    return []


def _from_condition(head: Token, condition: list[Token]) -> Assertion:
    inner = condition
    while len(inner) > 2 and inner[0].source == "(" and closing(inner, 0) == len(inner) - 1:
        inner = inner[1:-1]
    sides = _same_content(inner) or split(inner, *_EQUALS)
    is_simple = [len(part) for part in split(inner, *_LOGIC)] == [len(inner)]
    if len(sides) == 2 and (is_simple or inner[1].source == "strcmp"):
        return Assertion(head, sides[0], sides[1], condition)
    return Assertion(head, inner, [], condition)
