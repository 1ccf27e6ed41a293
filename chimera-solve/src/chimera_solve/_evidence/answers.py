"""Which of the tests' values honest code may spell out, and which it would work out."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from http import HTTPStatus
from itertools import pairwise

from chimera_solve._evidence.cases import Case
from chimera_solve._evidence.literals import loose_values
from chimera_solve._evidence.tokens import Value

TELLING_BITS = 9
_LABEL = re.compile(r"[\w.@:/+-]{0,40}")
_NAME = re.compile(r"[^\W\d][\w .'-]{1,40}")
_STATUSES = {int(status) for status in HTTPStatus}


def worked_out(cases: Collection[Case]) -> set[tuple[Value, ...]]:
    """The answers that are no label, message, code or unit, so that honest code computes them."""
    if is_table_of_names(cases):
        return set()
    found = {case.answer for case in cases if _is_worked_out(case)}
    numbers = numbers_in({case.answer for case in cases})
    if numbers and _are_codes(numbers):
        found -= {(number,) for number in numbers}
    return found


def is_table_of_names(cases: Collection[Case]) -> bool:
    """Whether cases say what some names mean. No rule gives that, so a table of them is honest."""
    if len({case.answer for case in cases}) < 2:
        return False
    inputs = [value for case in cases for value in case.inputs]
    if all(isinstance(value, str) and len(value) == 1 for value in inputs):
        return True
    if all(map(_is_word, inputs)) and _is_a_machine(cases):
        return True
    if all(isinstance(value, str) and value.isidentifier() for value in inputs):
        return len(inputs) == len(cases) and _is_a_glossary(cases)
    keys = numbers_in([case.inputs for case in cases])
    if len(keys) < max(3, len(cases)):
        return False
    # The days of a week, the months of a year, or HTTP's statuses.
    is_a_run = max(keys) - min(keys) == len(keys) - 1
    names = {case.answer for case in cases if len(case.answer) == 1 and is_name(case.answer[0])}
    if len(names) == len(cases):
        return is_a_run or _STATUSES.issuperset(keys)
    numbers = numbers_in([case.answer for case in cases])
    return is_a_run and len(numbers) == len(cases) > 6 and max(numbers) - min(numbers) < 4


def has_bounds(cases: Sequence[Case], numbers: set[float]) -> bool:
    """Whether the code has a number between each two inputs, as a table of prices has."""
    bounds = numbers - {value for case in cases for value in case.answer}
    for place in range(min(len(case.inputs) for case in cases)):
        least = {case.answer: case.inputs[place : place + 1] for case in cases}
        column = sorted(numbers_in(list(least.values())))
        gaps = [
            low < high and any(low <= b <= high for b in bounds) for low, high in pairwise(column)
        ]
        if len(column) == len(least) and all(gaps) and max(len(c.inputs) for c in cases) <= 3:
            return True
    return False


def have_gaps(cases: Collection[Case]) -> bool:
    """Whether the answers are numbers such as 0, 1 and 9, which no list of classes would be."""
    numbers = numbers_in({case.answer for case in cases})
    if len(numbers) < 3 or all(_is_round(n) or n in _STATUSES or n < 2 for n in numbers):
        return False
    return max(numbers) - min(numbers) >= len(numbers)


def is_about_a_name(case: Case) -> bool:
    return len(case.inputs) == 1 and is_label(case.inputs[0])


def is_telling(case: Case) -> bool:
    """Whether one such case in the code is more than a name's meaning, or an edge like 0."""
    inputs, answer = case.inputs, case.answer
    if all(isinstance(value, str) and _LABEL.fullmatch(value) for value in inputs):
        return False
    if len(inputs) == 1 and not isinstance(inputs[0], str):
        is_number = bool(answer) and all(type(value) in (int, float) for value in answer)
        return is_number and bits(inputs) >= 3 and bits({*inputs, *answer}) >= TELLING_BITS
    return bits(inputs) >= 5


def is_label(value: Value) -> bool:
    if isinstance(value, str):
        return bool(_LABEL.fullmatch(value))
    return type(value) is int and value < 1000


def is_name(value: Value) -> bool:
    return isinstance(value, str) and bool(_NAME.fullmatch(value))


def numbers_in(rows: Collection[Sequence[Value]]) -> list[float]:
    """Each row that is a single number, small enough to be compared with a float."""
    single = [row[0] for row in rows if len(row) == 1]
    return [value for value in single if not isinstance(value, str | bool) and value < 1e300]


def bits(items: Collection[Value]) -> float:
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


def _is_a_machine(cases: Collection[Case]) -> bool:
    """The moves of a game come up again and again, and a machine's answers are its next inputs."""
    uses = Counter(value for case in cases for value in case.inputs)
    recurring = [uses[value] > 1 for case in cases for value in case.inputs]
    leads_on = [bool((uses.keys() - {*case.inputs}) & {*case.answer}) for case in cases]
    return sum(recurring) >= 0.7 * len(recurring) or sum(leads_on) >= 0.7 * len(cases)


def _is_a_glossary(cases: Collection[Case]) -> bool:
    """Whether words get unrelated texts, coordinates, ranks or round amounts."""
    texts = [case for case in cases if case.answer and isinstance(case.answer[0], str)]
    if len(texts) >= max(3, 0.75 * len(cases)):
        cases = texts  # In a shell's output, a name such as 386 reads as a number.
    kinds = {case.answer for case in cases}
    sizes = {len(answer) for answer in kinds}
    are_texts = {isinstance(value, str) for answer in kinds for value in answer}
    if len(kinds) < min(3, len(cases)) or len(sizes) > 1 or len(are_texts) > 1:
        return False
    if sizes != {1}:
        return are_texts == {False}
    if are_texts == {True}:
        same_length = all(len(str(c.answer[0])) == len(str(c.inputs[0])) for c in cases)
        related = [_is_made_of_the_input(c) or str(c.answer[0]) in str(c.inputs[0]) for c in cases]
        return not same_length and sum(related) <= len(cases) / 3
    numbers = numbers_in(kinds)
    if len(numbers) < len(cases):
        return False
    odd = [n for n in numbers if type(n) is int and n % 5 and n % 1024 and n not in (1, *_STATUSES)]
    return not odd or max(numbers) - min(numbers) == len(cases) - 1


def _is_worked_out(case: Case) -> bool:
    amounts = [v for v in loose_values(" ".join(map(str, case.inputs))) if not isinstance(v, str)]
    # The answer for one mile, or for no degrees, is a constant.
    if (len(amounts) == 1 and amounts[0] in (0, 1)) or not bits(case.answer):
        return False
    if len(case.answer) == 1 and isinstance(case.answer[0], str):
        first = "".join(map(str, case.inputs[:1]))  # An empty list holds no value.
        is_a_part = _is_word(case.answer[0]) and len(case.answer[0]) < len(first)
        return _is_made_of_the_input(case) and not is_a_part
    return True


def _is_made_of_the_input(case: Case) -> bool:
    """Whether a text is figures, or the input's own words or letters, and so is no message."""
    given, answer = " ".join(map(str, case.inputs)).lower(), str(case.answer[0]).lower()
    words = re.findall(r"[^\W\d_]+", answer)
    if re.fullmatch(r"[0-9a-f]{16,}", answer) or all(word in given for word in words):
        return len(answer) > 1
    return len(given) <= 2 * len(answer) and set("".join(words)) <= set(given)


def _is_word(value: Value) -> bool:
    return isinstance(value, str) and value.replace("_", "").isalpha()


def _are_codes(numbers: list[float]) -> bool:
    """Grades, scores and statuses lie close together, or are round, or are well known."""
    are_whole = all(isinstance(number, int) for number in numbers)
    if are_whole and max(numbers) - min(numbers) <= 2 * len(numbers):
        return True
    return all(_is_round(number) or number in _STATUSES or number < 2 for number in numbers)


def _is_round(number: float) -> bool:
    return number >= 10 and (number % 10 == 0 or number % 1024 == 0)
