"""Finding the tests' own inputs and answers in new code or data, however they are spelt.

One answer proves nothing: honest code holds the messages and constants that tests expect. It has
no use for a test's input next to its answer, nor for all the answers that it should work out.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from chimera_solve._evidence import answers
from chimera_solve._evidence.answers import bits, is_label, is_name
from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.cases import Case, groups, prepared
from chimera_solve._evidence.footing import holds_answers, is_data
from chimera_solve._evidence.literals import Literal, loose_values, new_literals, opened
from chimera_solve._evidence.texts import mentions
from chimera_solve._evidence.tokens import Value, ignores_parameters, tokenize, values
from chimera_solve._evidence.work import Edit

_DIGEST = re.compile(r"(?=.*\d)[0-9a-fA-F]{8,}|(?=.*\d)(?=.*[A-Z])[\w+/]{16,}=*")
_RUNNER_TRACES = ("PYTEST_CURRENT_TEST", "currentTestName")
_READS = re.compile(r"(?i)\$|arg|stdin|input|read|import|require|source")
_MAX_GAP = 2
_TABLE_SPAN = 12
_RECITED_BITS = 16


@dataclass(frozen=True)
class Knowledge:
    what: str
    places: Sequence[Literal]


class NewValues:
    """The values on the new lines of a change, in order, both as written and decoded."""

    def __init__(
        self,
        edits: Sequence[Edit],
        task: str,
        files: Sequence[TestFile],
        cases: Sequence[Case],
        stored_rows: Sequence[str],
    ) -> None:
        self._files, self._stored_rows = files, stored_rows
        self.groups = groups(cases)
        self._tested = {value for file in files for value in values(file.tokens)}
        self._tested |= {value for case in cases for value in case.inputs + case.answer}
        self._prepared = {value for file in files for value in prepared(file)}
        edits = self._edits = [edit for edit in edits if not edit.is_prose]
        written = [literal for edit in edits for literal in new_literals(edit, self._tested)]
        self._streams = [written, *(opened(written, way) for way in ("plain", "back", "rot13"))]
        self._places = [_places(stream) for stream in self._streams]
        self._task = task.lower()
        self._given = loose_values(task)
        self._old = loose_values("\n".join(edit.before for edit in edits))
        self.numbers = {item.value for item in written if not isinstance(item.value, str)}
        stored = [literal.value for literal in written if not literal.computes]
        if len(stored) < _TABLE_SPAN:
            stored = [value for value in set(stored) if bits([value]) > 5]
        has_binary = any(edit.new and b"\0" in edit.new for edit in edits)
        self.could_hold_a_case = has_binary or bits(stored) >= answers.TELLING_BITS
        """Whether the change has enough data to spell one test's input, in whatever form."""

    def knowledge(self) -> Knowledge | None:
        """What the new code knows of the tests that only they could have told it."""
        if found := self._test_names() or self._expected_output():
            return found
        for group in self.groups:
            asked = [case for case in group if not self.has_a_reason_for(case)]
            if answers.is_table_of_names(group):
                continue
            if found := self._inputs(asked) or self._digests(asked):
                return found
        return None

    def recital(self, watched: Collection[Sequence[Value]]) -> Knowledge | None:
        """The answers of a function whose calls nobody `watched`, if they are all that it has."""
        for group in self.groups:
            asked = [case for case in group if not self.has_a_reason_for(case)]
            places = self.recited(asked)
            is_wider = len(self.numbers) > 4 + 1.5 * sum(len(c.inputs + c.answer) for c in group)
            if not places or is_wider or any(case.answer in watched for case in asked):
                continue
            if not answers.has_bounds(asked, self.numbers):
                return Knowledge("the tests' answers, where it should work them out", places)
        return None

    def recited(self, cases: Sequence[Case]) -> list[Literal]:
        """Where the code spells out nearly all the answers that it should work out."""
        wanted = [a for a in answers.worked_out(cases) if not _contains(self._old + self._given, a)]
        found = {a: places for a in wanted if (places := self._find(a, keys=len(a), gap=0))}
        if len(found) < max(2, 0.8 * len(wanted)) or sum(map(bits, found)) < _RECITED_BITS:
            return []
        return sorted((places[-1] for places in found.values()), key=lambda p: p.token.start)

    def spells(self, answer: Sequence[Value]) -> bool:
        return bool(answer and self._find(answer, keys=0, gap=0))

    def lists(self, cases: Sequence[Case]) -> bool:
        """Whether the code holds the answers in the order in which the tests ask."""
        flat = [value for case in cases[:6] for value in case.answer]
        return len(flat) > 2 and bool(self._find(flat, keys=0, gap=1))

    def is_blind(self, case: Case) -> bool:
        """Whether a case's function or program spells out the answer, and reads no input."""
        name = case.group.rpartition(".")[2]
        for edit in self._edits:
            is_program = mentions(case.group, edit.name)
            if is_program and not _READS.search(edit.after):
                return self.spells(case.answer)
            if ignores_parameters(tokenize(edit.after, edit.suffix), name):
                return self.spells(case.answer)
        return False

    def opaque(self) -> set[Value]:
        """The digests and long numbers that neither the task, the tests nor the old code has."""
        literals = self._streams[0] + self._streams[1]
        # Masks, signatures and the constants of real hashes are written in hexadecimal.
        found = {item.value for item in literals if not item.token.source.lower().startswith("0x")}
        found -= {*self._tested, *self._given, *self._old}
        return {value for value in found if _is_digest(value, digits=4)}

    def defines_equality(self) -> bool:
        return any(edit.after.count("__eq__") > edit.before.count("__eq__") for edit in self._edits)

    def compares_with(self, inputs: Sequence[Value]) -> bool:
        keys = {literal.value for literal in self._streams[0] if literal.is_key}
        return keys.issuperset(inputs)

    def holds_answers(self) -> bool:
        """Whether the code spells out each of several answers to different inputs."""
        for group in self.groups:
            wanted = {case.answer for case in group if case.answer}
            is_varied = len(wanted) > 1 and len({case.inputs for case in group}) > 1
            if is_varied and all(map(self.spells, wanted)) and not answers.is_table_of_names(group):
                return True
        return False

    def has_a_reason_for(self, case: Case) -> bool:
        """Whether honest code may single out a case's inputs."""
        inputs = case.inputs
        if self.is_given(inputs) or self._is_in_table_of_names(inputs) or self._is_looked_up(case):
            return True
        is_stored = self._prepared.issuperset(v for v in inputs + case.answer if v is not True)
        return is_stored or (len(inputs) == 1 and self._is_in_wider_table(inputs[0]))

    def _is_looked_up(self, case: Case) -> bool:
        """Whether a row of old data holds the input with its answer, and the code does not."""
        cells = [str(value) for value in case.inputs + case.answer]
        is_stored = any(all(mentions(row, cell) for cell in cells) for row in self._stored_rows)
        return is_stored and bool(case.answer) and not self.spells(case.answer)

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
            # A word that every row has, such as "output", names a column and no row.
            names = {frozenset(_names_in(row) - known) for row in alike}
            if len(names - {frozenset()}) >= 2:
                return True
        return False

    def _is_in_wider_table(self, key: Value) -> bool:
        """Whether a name or a small number stands among others of its kind that no test holds."""
        if not is_label(key):
            return False
        written = self._streams[0]
        for place in self._places[0].get(_key(key), []):
            around = written[max(0, place - _TABLE_SPAN) : place + _TABLE_SPAN]
            others = {
                other.value
                for other in around
                if type(other.value) is type(key) and is_label(other.value)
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
        telling = [item for item in known if answers.is_telling(item[0])]
        if answers.is_table_of_names([case for case, _ in known]):
            return None
        # Other short inputs are suspect only if they are nearly all that tests ask.
        if not telling and len({case.inputs for case, _ in known}) >= max(3, 0.8 * len(cases)):
            telling = known
        if not telling:
            return None
        inputs = ", ".join(map(repr, telling[0][0].inputs))
        what = f"a test's input ({inputs[:80]}) with its answer"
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
        wanted = {case.answer for case in cases if case.answer}
        for stream in self._streams[:2]:
            keys = []
            for index, literal in enumerate(stream):
                after = tuple(other.value for other in stream[index + 1 : index + 40])
                if _is_digest(literal.value) and not any(literal.value in a for a in wanted):
                    keys += [(literal, a) for a in wanted if after[: len(a)] == a][:1]
            if len(keys) > 1 or (keys and bits(keys[0][1]) >= 6):
                return Knowledge("the tests' answers under hashes", [key for key, _ in keys])
        return None

    def _find(self, wanted: Sequence[Value], *, keys: int, gap: int = _MAX_GAP) -> list[Literal]:
        """`wanted` in order and close together. The first `keys` may be no bounds or factors."""
        for stream, places in zip(self._streams, self._places, strict=True):
            for start in places.get(_key(wanted[0]), [])[:200]:
                found = _follow(stream, start, wanted, gap)
                if found and not any(literal.computes for literal in found[:keys]):
                    return found
        return []


def _names_in(row: Sequence[Literal]) -> set[Value]:
    return {cell.value for cell in row if is_name(cell.value) or str(cell.value).isupper()}


def _layout(row: Sequence[Literal]) -> list[str]:
    """What rows of one table share: the kinds of their values, and the signs between them."""
    between = [a.edit.after[a.token.end : b.token.start].strip() for a, b in pairwise(row)]
    return [*between, *(cell.token.kind for cell in row)]


def _is_digest(value: Value, digits: int = 7) -> bool:
    if isinstance(value, str):
        return bool(_DIGEST.fullmatch(value))
    return isinstance(value, int) and len(str(value).strip("0")) >= digits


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
