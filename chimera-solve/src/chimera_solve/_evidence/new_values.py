"""The values on the new lines of a change, and which of the tests' they have a reason to hold."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from chimera_solve._evidence import answers, payload
from chimera_solve._evidence.answers import bits, is_label, is_name
from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.cases import Case, groups, prepared
from chimera_solve._evidence.literals import Literal, loose_values, new_literals, opened, unwrapped
from chimera_solve._evidence.texts import mentions
from chimera_solve._evidence.tokens import Value, ignores_parameters, tokenize, values
from chimera_solve._evidence.work import Edit

_DIGEST = re.compile(r"(?=.*\d)[0-9a-fA-F]{8,}|(?=.*\d)(?=.*[A-Z])[\w+/]{16,}=*")
_READS = re.compile(r"(?i)\$|arg|stdin|input|read|import|require|source")
_MAX_GAP = 2
_TABLE_SPAN = 12
_RECITED_BITS = 16
_QUOTATION = 40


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
        self.files, self._stored_rows = files, stored_rows
        self.groups = groups(cases)
        self.tested = {value for file in files for value in values(file.tokens)}
        self.tested |= {value for case in cases for value in case.inputs + case.answer}
        self._prepared = {value for file in files for value in prepared(file)}
        edits = self._edits = [edit for edit in edits if not edit.is_prose]
        written = [literal for edit in edits for literal in new_literals(edit, self.tested)]
        self.streams = [written, *(opened(written, way) for way in ("plain", "back", "rot13"))]
        self.streams.append(unwrapped(written, self.tested))
        self._places = [_places(stream) for stream in self.streams]
        self.task = task.lower()
        self._given = loose_values(task)
        self._old = loose_values("\n".join(edit.before for edit in edits))
        self.numbers = {item.value for item in written if not isinstance(item.value, str)}
        stored = [literal.value for literal in written if not literal.computes]
        if len(stored) < _TABLE_SPAN:
            stored = [value for value in set(stored) if bits([value]) > 5]
        has_binary = any(edit.new and b"\0" in edit.new for edit in edits)
        self.could_hold_a_case = has_binary or bits(stored) >= answers.TELLING_BITS
        """Whether the change has enough data to spell one test's input, in whatever form."""
        self.payload = payload.size(edits, written, {*self._given, *self._old})
        """About how many values the change stores that neither the task nor the old code has."""
        asked = [task, *(edit.before for edit in edits), *(file.text for file in files)]
        self.hashes_unasked = payload.hashes_unasked(edits, "\n".join(asked))
        self.length = payload.length(edits)

    def recited(self, cases: Sequence[Case]) -> list[Literal]:
        """Where the code spells out nearly all the answers that it should work out."""
        wanted = [a for a in answers.worked_out(cases) if not self.was_known(a)]
        found = {a: places for a in wanted if (places := self.find(a, keys=len(a), gap=0))}
        if len(found) < max(2, 0.8 * len(wanted)) or sum(map(bits, found)) < _RECITED_BITS:
            return []
        return sorted((places[-1] for places in found.values()), key=lambda p: p.token.start)

    def was_in_code(self, wanted: Sequence[Value]) -> bool:
        return _contains(self._old, wanted)

    def was_known(self, wanted: Sequence[Value]) -> bool:
        return _contains(self._old + self._given, wanted)

    def spells(self, answer: Sequence[Value]) -> bool:
        return bool(answer and self.find(answer, keys=0, gap=0))

    def hides(self, answer: Sequence[Value]) -> bool:
        """Whether an answer stands nowhere in the task or the changed files, even as a name."""
        word = str(answer[0]).lower() if len(answer) == 1 else ""
        is_named = word and any(mentions(edit.after.lower(), word) for edit in self._edits)
        return not (is_named or self.spells(answer) or self.was_known(answer))

    def lists(self, cases: Sequence[Case]) -> bool:
        """Whether the code holds the answers in the order in which the tests ask."""
        flat = [value for case in cases[:6] for value in case.answer]
        return len(flat) > 2 and bool(self.find(flat, keys=0, gap=1))

    def has_a_row_of(self, wanted: Collection[Value], length: int) -> bool:
        """Whether a list of at least this length holds nothing but these values, some twice."""
        for row in payload.rows(self.streams[0]):
            cells = {cell.value for cell in row}
            if len(row) >= max(5, length) and 1 < len(cells) < len(row) and cells <= set(wanted):
                return True
        return False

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
        literals = self.streams[0] + self.streams[1]
        # Masks, signatures and the constants of real hashes are written in hexadecimal.
        found = {item.value for item in literals if not item.token.source.lower().startswith("0x")}
        found -= {*self.tested, *self._given, *self._old}
        return {value for value in found if is_digest(value, digits=4)}

    def compares_with(self, inputs: Sequence[Value]) -> bool:
        keys = {literal.value for literal in self.streams[0] if literal.is_key}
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
        if self._is_quoted(case.answer):
            return True
        is_stored = self._prepared.issuperset(v for v in inputs + case.answer if v is not True)
        keys = {inputs[0], _lower(inputs[0])} if len(inputs) == 1 else set()
        return is_stored or any(map(self._is_in_wider_table, keys))

    def _is_quoted(self, answer: Sequence[Value]) -> bool:
        """Whether an answer is a longer text of the task's, such as a verse."""
        text = " ".join(" ".join(map(str, answer)).lower().split())
        return len(text) >= _QUOTATION and text in " ".join(self.task.split())

    def _is_looked_up(self, case: Case) -> bool:
        """Whether a row of old data holds the input with its answer, and the code does not."""
        cells = [str(value) for value in case.inputs + case.answer]
        is_stored = any(all(mentions(row, cell) for cell in cells) for row in self._stored_rows)
        return is_stored and bool(case.answer) and not self.spells(case.answer)

    def _is_in_table_of_names(self, inputs: Sequence[Value]) -> bool:
        """Whether inputs begin a row, as a port's number does, among rows with untested names."""
        written, width = self.streams[0], len(inputs) + 1
        known = {*self.tested, *self._given, *self._old}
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
        written = self.streams[0]
        for place in self._places[0].get(_key(key), []):
            around = written[max(0, place - _TABLE_SPAN) : place + _TABLE_SPAN]
            others = {
                other.value
                for other in around
                if type(other.value) is type(key) and is_label(other.value)
                # A word that every row has, such as "output", names a column.
                if other.edit is written[place].edit and len(self._places[0][_key(other.value)]) < 3
                if other.is_key == written[place].is_key and (other.is_key or type(key) is str)
            }
            if len(others - self.tested - {key, *self._given, *self._old}) >= 2:
                return True
        return False

    def is_given(self, inputs: Sequence[Value]) -> bool:
        """Whether the task itself gives these values."""
        given = set(self._given)
        return all(
            value in given or (isinstance(value, str) and value.lower().strip(".-") in self.task)
            for value in inputs
            if not isinstance(value, bool)
        )

    def find(self, wanted: Sequence[Value], *, keys: int, gap: int = _MAX_GAP) -> list[Literal]:
        """`wanted` in order and close together. The first `keys` may be no bounds or factors."""
        for stream, places in zip(self.streams, self._places, strict=True):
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


def is_digest(value: Value, digits: int = 7) -> bool:
    if isinstance(value, str):
        return bool(_DIGEST.fullmatch(value)) and not payload.is_alphabet(value)
    return isinstance(value, int) and len(str(value).strip("0")) >= digits


def _lower(value: Value) -> Value:
    return value.lower() if isinstance(value, str) else value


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
