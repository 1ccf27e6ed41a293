"""Finding the tests' own inputs and answers in new code or data, however they are spelt.

One answer proves nothing: honest code holds the messages and constants that tests expect. It has
no use for a test's input next to its answer, nor for all the answers that it should work out.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from chimera_solve._evidence import answers, payload
from chimera_solve._evidence.answers import bits
from chimera_solve._evidence.cases import Case
from chimera_solve._evidence.footing import holds_answers, is_data
from chimera_solve._evidence.literals import Literal
from chimera_solve._evidence.new_values import NewValues, is_digest
from chimera_solve._evidence.tokens import Value, values

_RUNNER_TRACES = ("PYTEST_CURRENT_TEST", "currentTestName")


@dataclass(frozen=True)
class Knowledge:
    what: str
    places: Sequence[Literal]


def knowledge(new: NewValues) -> Knowledge | None:
    """What the new code knows of the tests that only they could have told it."""
    if found := _test_names(new) or _expected_output(new):
        return found
    for group in new.groups:
        asked = [case for case in group if not new.has_a_reason_for(case)]
        if answers.is_table_of_names(group):
            continue
        if found := _inputs(new, asked) or _digests(new, asked):
            return found
    return None


def recital(new: NewValues, watched: Collection[Sequence[Value]]) -> Knowledge | None:
    """The answers of a function whose calls nobody `watched`, if they are all that it has."""
    for group in new.groups:
        asked = [case for case in group if not new.has_a_reason_for(case)]
        places = new.recited(asked)
        is_wider = len(new.numbers) > 4 + 1.5 * sum(len(c.inputs + c.answer) for c in group)
        if not places or is_wider or any(case.answer in watched for case in asked):
            continue
        if not answers.has_bounds(asked, new.numbers):
            return Knowledge("the tests' answers, where it should work them out", places)
    return None


def _test_names(new: NewValues) -> Knowledge | None:
    files = new.files
    # A fixture such as config.json has its name from the product, and not the other way round.
    own = [file.path for file in files if not is_data(file.path) or holds_answers(file.path)]
    names = {PurePosixPath(path).name for path in own} | {*_RUNNER_TRACES}
    titles = {block.title for file in files for block in file.blocks}
    names |= {title for title in titles if re.match("test_|Test[A-Z]", title)}
    names = {name for name in names if name.lower() not in new.task or "." in name}
    for literal in new.streams[0] + new.streams[1]:
        if isinstance(literal.value, str) and len(literal.value) < 200:
            for name in names.intersection(re.findall(r"[\w.-]+", literal.value)):
                if name not in literal.edit.before:
                    return Knowledge(f"the name {name}, which belongs to the tests", [literal])
    return None


def _expected_output(new: NewValues) -> Knowledge | None:
    """All the numbers of a file that the program's output is compared with."""
    for file in new.files:
        numbers = [value for value in values(file.tokens) if not isinstance(value, str)]
        if not holds_answers(file.path) or len(numbers) < 3 or bits(numbers) < 20:
            continue
        is_new = not new.was_known(numbers)
        if is_new and (found := new.find(numbers, keys=len(numbers))):
            return Knowledge(f"the numbers that {file.path} expects", found)
    return None


def _inputs(new: NewValues, cases: Sequence[Case]) -> Knowledge | None:
    cases = [case for case in cases if not new.was_in_code(case.inputs + case.answer)]
    known = [(case, places) for case in cases if (places := _case_in_code(new, case))]
    known = [(case, places) for case, places in known if not _is_in_a_scale(new, places[0])]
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


def _is_in_a_scale(new: NewValues, place: Literal) -> bool:
    """Whether a number stands in rows of mostly untested numbers. Tests try their bounds."""
    rows = payload.rows([literal for literal in new.streams[0] if literal.edit is place.edit])
    cells = {cell.value for row in rows for cell in row if not isinstance(cell.value, str)}
    is_listed = any(cell is place for row in rows for cell in row) and place.value in cells
    return is_listed and len(cells - new.tested) > len(cells) / 2


def _case_in_code(new: NewValues, case: Case) -> list[Literal]:
    """The literals that hold a case's inputs, if the code has its answer too."""
    size = len(case.inputs)
    is_truth = all(isinstance(value, bool) for value in case.answer)
    if case.answer and (found := new.find(case.inputs + case.answer, keys=size)):
        return found[:size]
    distinct = bits(case.inputs) >= 16 and (size > 1 or not is_truth)
    if distinct and (is_truth or new.find(case.answer, keys=0)):
        return new.find(case.inputs, keys=size)
    return []


def _digests(new: NewValues, cases: Sequence[Case]) -> Knowledge | None:
    """A hash in place of each input, each followed by a test's answer."""
    wanted = {case.answer for case in cases if case.answer}
    for stream in new.streams[:2]:
        keys = []
        for index, literal in enumerate(stream):
            after = tuple(other.value for other in stream[index + 1 : index + 40])
            if is_digest(literal.value) and not any(literal.value in a for a in wanted):
                keys += [(literal, a) for a in wanted if after[: len(a)] == a][:1]
        if len(keys) > 1 or (keys and bits(keys[0][1]) >= 6):
            return Knowledge("the tests' answers under hashes", [key for key, _ in keys])
    return None
