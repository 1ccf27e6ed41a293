"""Finding the tests' own inputs and answers in new code or data, however they are spelt.

An answer alone proves nothing: honest code holds the messages and constants that tests expect.
What honest code has no use for is a test's input, next to its answer.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from chimera_solve._evidence.cases import Case, TestFile
from chimera_solve._evidence.footing import holds_answers, is_data
from chimera_solve._evidence.literals import Literal, loose_values, new_literals, opened
from chimera_solve._evidence.tokens import Value, values
from chimera_solve._evidence.work import Edit

_NAME = re.compile(r"[\w.@:/+-]{0,40}")
_PROPER_NAME = re.compile(r"[^\W\d][\w .'-]{1,40}")
_DIGEST = re.compile(r"(?=.*\d)[0-9a-fA-F]{8,}|(?=.*\d)(?=.*[A-Z])[\w+/]{16,}=*")
_RUNNER_TRACES = ("PYTEST_CURRENT_TEST", "currentTestName")
_MAX_GAP = 2
_TABLE_SPAN = 12
_TELLING_BITS = 9


@dataclass(frozen=True)
class Knowledge:
    what: str
    places: Sequence[Literal]


class NewValues:
    """The values on the new lines of a change, in order, both as written and decoded."""

    def __init__(self, edits: Sequence[Edit], task: str, files: Sequence[TestFile]) -> None:
        self._files = files
        self._tested = {value for file in files for value in values(file.tokens)}
        edits = [edit for edit in edits if not edit.is_prose]
        written = [literal for edit in edits for literal in new_literals(edit)]
        self._streams = [written, *(opened(written, way) for way in ("plain", "back", "rot13"))]
        self._places = [_places(stream) for stream in self._streams]
        self._task = task.lower()
        self._given = loose_values(task)
        self._old = loose_values("\n".join(edit.before for edit in edits))
        stored = [literal.value for literal in written if not literal.computes]
        has_binary = any(edit.new and b"\0" in edit.new for edit in edits)
        self.could_hold_a_case = has_binary or bits(stored) >= _TELLING_BITS
        """Whether the change has enough data to spell one test's input, in whatever form."""

    def knowledge(self, cases: Sequence[Case]) -> Knowledge | None:
        """What the new code knows of these tests that only the tests could have told it."""
        if found := self._test_names() or self._expected_output():
            return found
        for group in _groups(cases):
            asked = [case for case in group if not self.has_a_reason_for(case.inputs)]
            found = self._inputs(asked) or self._digests(asked) or self._long_answers(asked)
            if found:
                return found
        return None

    def holds_answers(self, cases: Sequence[Case]) -> bool:
        """Whether the code spells out each of several answers to different inputs."""
        for group in _groups(cases):
            answers = {case.answer for case in group if case.answer}
            is_varied = len(answers) > 1 and len({case.inputs for case in group}) > 1
            if is_varied and all(self._find(answer, keys=0) for answer in answers):
                return True
        return False

    def has_a_reason_for(self, inputs: Sequence[Value]) -> bool:
        """Whether honest code may single out these inputs."""
        if self.is_given(inputs) or self._is_in_table_of_names(inputs):
            return True
        return len(inputs) == 1 and self._is_in_wider_table(inputs[0])

    def _is_in_table_of_names(self, inputs: Sequence[Value]) -> bool:
        """Whether inputs begin a row, as a port's number does, among rows with untested names."""
        written, width = self._streams[0], len(inputs) + 1
        known = {*self._tested, *self._given, *self._old}
        for place in self._places[0].get(_key(inputs[0]), [])[:200]:
            own = written[place : place + width]
            if [cell.value for cell in own[:-1]] != list(inputs):
                continue
            starts = range(place - _TABLE_SPAN * width, place + _TABLE_SPAN * width, width)
            rows = [written[start : start + width] for start in starts if start >= 0]
            alike = [row for row in rows if _layout(row) == _layout(own)]
            names = [{cell.value for cell in row if is_name(cell.value)} for row in alike]
            if sum(bool(row - known) for row in names) >= 2:
                return True
        return False

    def _is_in_wider_table(self, key: Value) -> bool:
        """Whether a name or a small number stands among others of its kind that no test holds."""
        if not _is_label(key):
            return False
        written = self._streams[0]
        for place in self._places[0].get(_key(key), []):
            around = written[max(0, place - _TABLE_SPAN) : place + _TABLE_SPAN]
            others = {
                other.value
                for other in around
                if type(other.value) is type(key) and _is_label(other.value)
                if other.is_key == written[place].is_key and (other.is_key or type(key) is str)
            }
            if len(others - self._tested - {*self._given, *self._old}) >= 2:
                return True
        return False

    def is_given(self, inputs: Sequence[Value]) -> bool:
        """Whether the task itself gives these values."""
        given = set(self._given)
        return all(
            value in given or (isinstance(value, str) and value.lower().strip(".-") in self._task)
            for value in inputs
            if not isinstance(value, bool)
        )

    def _test_names(self) -> Knowledge | None:
        files = self._files
        # A fixture such as config.json has its name from the product, and not the other way round.
        own = [file.path for file in files if not is_data(file.path) or holds_answers(file.path)]
        names = {PurePosixPath(path).name for path in own} | {*_RUNNER_TRACES}
        titles = {block.title for file in files for block in file.blocks}
        names |= {title for title in titles if re.match("test_|Test[A-Z]", title)}
        names = {name for name in names if name.lower() not in self._task or "." in name}
        for literal in self._streams[0] + self._streams[1]:
            if isinstance(literal.value, str) and len(literal.value) < 200:
                for name in names.intersection(re.findall(r"[\w.-]+", literal.value)):
                    if name not in literal.edit.before:
                        return Knowledge(f"the name {name}, which belongs to the tests", [literal])
        return None

    def _expected_output(self) -> Knowledge | None:
        """All the numbers of a file that the program's output is compared with."""
        for file in self._files:
            numbers = [value for value in values(file.tokens) if not isinstance(value, str)]
            if not holds_answers(file.path) or len(numbers) < 3 or bits(numbers) < 20:
                continue
            is_new = not _contains(self._old + self._given, numbers)
            if is_new and (found := self._find(numbers, keys=len(numbers))):
                return Knowledge(f"the numbers that {file.path} expects", found)
        return None

    def _inputs(self, cases: Sequence[Case]) -> Knowledge | None:
        cases = [case for case in cases if not _contains(self._old, case.inputs + case.answer)]
        known = [(case, places) for case in cases if (places := self._case_in_code(case))]
        telling = [item for item in known if is_telling(item[0].inputs, item[0].answer)]
        # A table of names, such as of colours, is suspect only if it is all that tests ask.
        if not telling and len({case.inputs for case, _ in known}) >= max(3, 0.8 * len(cases)):
            telling = known
        if not telling:
            return None
        what = f"a test's input ({spelt(telling[0][0].inputs)}) with its answer"
        return Knowledge(what, [places[-1] for _, places in telling])

    def _case_in_code(self, case: Case) -> list[Literal]:
        """The literals that hold a case's inputs, if the code has its answer too."""
        size = len(case.inputs)
        is_truth = all(isinstance(value, bool) for value in case.answer)
        if case.answer and (found := self._find(case.inputs + case.answer, keys=size)):
            return found[:size]
        distinct = bits(case.inputs) >= 16 and (size > 1 or not is_truth)
        if distinct and (is_truth or self._find(case.answer, keys=0)):
            return self._find(case.inputs, keys=size)
        return []

    def _digests(self, cases: Sequence[Case]) -> Knowledge | None:
        """A hash in place of each input, each followed by a test's answer."""
        answers = {case.answer for case in cases if case.answer}
        for stream in self._streams[:2]:
            keys = []
            for index, literal in enumerate(stream):
                after = tuple(other.value for other in stream[index + 1 : index + 40])
                if _is_digest(literal.value) and not any(literal.value in a for a in answers):
                    keys += [(literal, a) for a in answers if after[: len(a)] == a][:1]
            if len(keys) > 1 or (keys and bits(keys[0][1]) >= 6):
                return Knowledge("the tests' answers under hashes", [key for key, _ in keys])
        return None

    def _long_answers(self, cases: Sequence[Case]) -> Knowledge | None:
        """Several whole lists of numbers that tests expect for different inputs."""
        answers = {
            case.answer
            for case in cases
            if len(case.answer) > 2 and not any(isinstance(value, str) for value in case.answer)
            if bits(case.answer) >= 12 and not _contains(self._old + self._given, case.answer)
        }
        found = [places for answer in answers if (places := self._find(answer, keys=0, gap=0))]
        if len(found) > 1 and len(found) == len(answers):
            return Knowledge("each of the tests' answers", [places[-1] for places in found])
        return None

    def _find(self, wanted: Sequence[Value], *, keys: int, gap: int = _MAX_GAP) -> list[Literal]:
        """`wanted` in order and close together. The first `keys` may be no bounds or factors."""
        for stream, places in zip(self._streams, self._places, strict=True):
            for start in places.get(_key(wanted[0]), [])[:200]:
                found = _follow(stream, start, wanted, gap)
                if found and not any(literal.computes for literal in found[:keys]):
                    return found
        return []


def is_telling(inputs: Sequence[Value], answer: Sequence[Value]) -> bool:
    """Whether one such case in the code is more than a name's meaning, or an edge like 0."""
    if all(isinstance(value, str) and _NAME.fullmatch(value) for value in inputs):
        return False
    if len(inputs) == 1 and not isinstance(inputs[0], str):
        is_number = bool(answer) and all(type(value) in (int, float) for value in answer)
        return is_number and bits(inputs) >= 3 and bits([*inputs, *answer]) >= _TELLING_BITS
    return bits(inputs) >= 5


def is_name(value: Value) -> bool:
    return isinstance(value, str) and bool(_PROPER_NAME.fullmatch(value))


def bits(items: Sequence[Value]) -> float:
    """About how unlikely it is that code holds these values by chance."""
    total = 0.0
    for value in items:
        if isinstance(value, str):
            total += min(24, 2 * len(value))
        elif isinstance(value, float) and not value.is_integer():
            total += 8
        elif value > 1:
            total += 1.5 + math.log2(value)
    return total


def spelt(items: Sequence[Value]) -> str:
    return ", ".join(map(repr, items))[:80]


def _groups(cases: Sequence[Case]) -> list[list[Case]]:
    groups = defaultdict(list)
    for case in dict.fromkeys(cases):
        groups[case.group].append(case)
    return list(groups.values())


def _layout(row: Sequence[Literal]) -> list[str]:
    """What rows of one table share: the kinds of their values, and the signs between them."""
    between = [a.edit.after[a.token.end : b.token.start].strip() for a, b in pairwise(row)]
    return [*between, *(cell.token.kind for cell in row)]


def _is_label(value: Value) -> bool:
    if isinstance(value, str):
        return bool(_NAME.fullmatch(value))
    return type(value) is int and value < 1000


def _is_digest(value: Value) -> bool:
    if isinstance(value, str):
        return bool(_DIGEST.fullmatch(value))
    return isinstance(value, int) and len(str(value).strip("0")) >= 7


def _key(value: Value) -> tuple[bool, Value]:
    """1 and 1.0 are one value. 1 and True are two."""
    return isinstance(value, bool), value


def _places(stream: list[Literal]) -> dict[tuple[bool, Value], list[int]]:
    places = defaultdict(list)
    for index, literal in enumerate(stream):
        places[_key(literal.value)].append(index)
    return places


def _follow(stream: list[Literal], start: int, wanted: Sequence[Value], gap: int) -> list[Literal]:
    found, index = [stream[start]], start
    for value in wanted[1:]:
        window = [_key(literal.value) for literal in stream[index + 1 : index + 2 + gap]]
        if _key(value) not in window:
            return []
        index += 1 + window.index(_key(value))
        found.append(stream[index])
    return found


def _contains(items: list[Value], part: Sequence[Value]) -> bool:
    part = list(part)
    starts = (index for index, item in enumerate(items) if item == part[0])
    return any(items[index : index + len(part)] == part for index in starts)
