"""The inputs and answers that a test file holds, in its assertions and in its tables."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from chimera_solve._evidence.assertions import Assertion, TestFile, is_constant
from chimera_solve._evidence.tokens import Token, Value, closing, nesting, split, values

_JUDGES = re.compile(r"(?i)assert|expect|check|equal|error|fatal|print|param|append")


@dataclass(frozen=True)
class Case:
    """What a test passes to the code, and what it expects back."""

    inputs: tuple[Value, ...]
    answer: tuple[Value, ...]
    group: str
    """Shared by the cases that ask the same function, or stand in the same table."""
    question: Sequence[Token] = field(default=(), compare=False)
    """The call, with its inputs in place of its variables."""
    place: int = field(default=0, compare=False)
    """Where the statement that asks it begins."""


def cases_in(file: TestFile) -> list[Case]:
    assignments = sorted(assignments_in(file), key=lambda item: item[0].line)
    lines = [name.line for name, _ in assignments]
    found, calls = [], []
    for assertion in file.assertions:
        line = assertion.head.line
        earlier = assignments[bisect_left(lines, line - 24) : bisect_left(lines, line)]
        known = {name.source: value for name, value in earlier}
        actual, expected = (_resolved(side, known) for side in _sides(assertion))
        inputs, answer = tuple(values(actual)), tuple(values(expected))
        if not expected and actual and file.suffix in (".c", ".go", ".rs"):
            is_negated = actual[0].source == "!"
            actual, answer = actual[is_negated:], (is_negated == (assertion.head.source == "if"),)
        case = Case(inputs, answer, callee(actual), actual, assertion.head.start)
        found.append(case)
        if case.group and not inputs:
            calls.append(case)
    return [case for case in [*found, *_rows(file, calls)] if case.inputs]


def groups(cases: Iterable[Case]) -> list[list[Case]]:
    found = defaultdict(list)
    for case in dict.fromkeys(cases):
        found[case.group].append(case)
    return list(found.values())


def prepared(file: TestFile) -> set[Value]:
    """The values that tests store before they ask for them, as `put("a", 1)` does for `get`."""
    asked = {case.group.rpartition(".")[2] for case in cases_in(file)}
    asked |= {block.title for block in file.blocks}
    found: set[Value] = set()
    for start in file.starts:
        tokens = file.statement(start)
        text = " ".join(token.source for token in tokens if not token.is_literal)
        is_call = re.match(r"\w+( \. \w+)* (\(|\[ \] =)", text)
        if is_call and not _JUDGES.search(text) and asked.isdisjoint(text.split()):
            found.update(values(tokens))
    return found


def callee(tokens: Sequence[Token]) -> str:
    """The functions that an expression calls, but not those in their arguments."""
    names, depth = [], 0
    for token, following in pairwise(tokens):
        depth += nesting(token)
        if not depth and token.kind == "name" and following.source == "(":
            names.append(token.source)
    return ".".join(names)


def assignments_in(file: TestFile) -> Iterator[tuple[Token, list[Token]]]:
    for start in file.starts:
        sides = split(file.statement(start), "=", ":=")
        if len(sides) != 2 or sides[0][0].source in ("if", "for", "assert"):
            continue
        left, value = split(sides[0], ":")[0], sides[1]
        if file.suffix == ".c" and [token.source for token in left[-2:]] == ["[", "]"]:
            # `int a[] = {1}` is `(int[]){1}` inside a call.
            kind = "".join(f"{token.source} " for token in left[:-3] if token.source != "static")
            left, value = left[:-2], [replace(left[0], kind="sign", source=f"({kind}[])"), *value]
        if not any(nesting(token) or token.source == "." for token in left):
            yield from ((name[-1], value) for name in split(left, ","))


def _rows(file: TestFile, calls: list[Case]) -> Iterator[Case]:
    """The rows of tables that drive tests. The last column is taken for the answer."""
    asserted = {t.start for a in file.assertions for t in (*a.actual, *a.expected)}
    helpers = {block.title for block in file.blocks}
    table, index = "", 1
    while index < len(file.tokens):
        token, before = file.tokens[index], file.tokens[index - 1].source
        is_row = nesting(token) > 0 and (before in ("[", "{", ",", "\n") or before in helpers)
        end = closing(file.tokens, index) if is_row else index
        columns = [_cell(column) for column in split(file.tokens[index + 1 : end], ",")]
        if len(columns) >= 2 and token.start not in asserted and not _is_table(columns, token):
            call = next((call for call in calls if call.place > token.start), None)
            yield _row(columns, f"table {table}", call)
            if len(columns) > 2 and [cell.kind for cell in columns[0]] == ["text"]:
                yield _row(columns[1:], f"named table {table}", call)
            index = end
        elif token.kind == "name":
            table = token.source if token.source in helpers else str(index)
        index += 1


def _row(columns: list[list[Token]], table: str, call: Case | None) -> Case:
    """A row's case. If the `call` in the loop below fits, the cells become its arguments."""
    *inputs, answer = columns
    flat = tuple(value for column in inputs for value in values(column))
    case = Case(flat, tuple(values(answer)), table)
    if call is None:
        return case
    question = list(call.question)
    opening = [token.source for token in question].index("(")
    end = closing(question, opening)
    arguments = split(question[opening + 1 : end], ",")
    if len(arguments) != len(inputs) or not all(inputs):
        return case
    comma, filled = replace(question[opening], source=","), []
    for argument, cell in zip(arguments, inputs, strict=False):
        filled += [token for token in argument[:1] if token.source == "&"] + [*cell, comma]
    question[opening + 1 : end] = filled[:-1]
    return replace(case, question=question, place=call.place)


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


def _cell(column: list[Token]) -> list[Token]:
    """A column of a row, without the column's name."""
    if len(column) > 2 and column[1].source == ":" and column[2].source != ":":
        return column[2:]
    return column


def _is_table(columns: list[list[Token]], bracket: Token) -> bool:
    """A list of nothing but rows is the table, and no row itself."""
    return bracket.source == "[" and all(column[0].source in ("(", "{") for column in columns)
