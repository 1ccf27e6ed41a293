"""Which of the tests' values honest code may spell out, and which it would work out."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from http import HTTPStatus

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
    answers = [case.answer for case in cases]
    if len(set(answers)) < 2:
        return False
    is_one_to_one = len(set(answers)) == len(answers) and {len(c.inputs) for c in cases} == {1}
    are_texts = all(len(answer) == 1 and isinstance(answer[0], str) for answer in answers)
    keys, numbers = numbers_in([case.inputs for case in cases]), numbers_in(answers)
    if len(keys) == len(cases) > 2 and max(keys) - min(keys) == len(keys) - 1:
        # The days of a week, or the months of a year.
        is_level = len(numbers) == len(cases) > 6 and max(numbers) - min(numbers) < 4
        return is_level or (is_one_to_one and are_texts)
    if not all(_is_word(value) for case in cases for value in case.inputs):
        return False
    # The moves of a game and the states of a machine come up again and again.
    uses = Counter(value for case in cases for value in {*case.inputs, *case.answer})
    recurring = [uses[value] > 1 for case in cases for value in case.inputs]
    asked = {value for case in cases for value in case.inputs}
    leads_on = [bool((asked - {*case.inputs}) & {*case.answer}) for case in cases]
    if sum(recurring) >= 0.7 * len(recurring) or sum(leads_on) >= 0.7 * len(cases):
        return True
    if is_one_to_one and are_texts:
        same_length = all(len(str(c.answer[0])) == len(str(c.inputs[0])) for c in cases)
        return not same_length and sum(map(_is_made_of_the_input, cases)) <= len(cases) / 3
    is_ranking = len(numbers) == len(cases) and max(numbers) - min(numbers) == len(cases) - 1
    are_amounts = all(isinstance(n, float) or _is_round(n) or n == 1 for n in numbers)
    return is_one_to_one and len(numbers) == len(cases) and (is_ranking or are_amounts)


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
    """Each row that is a single number."""
    single = [row[0] for row in rows if len(row) == 1]
    return [value for value in single if not isinstance(value, str | bool)]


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


def _is_worked_out(case: Case) -> bool:
    amounts = [v for v in loose_values(" ".join(map(str, case.inputs))) if not isinstance(v, str)]
    # The answer for one mile, or for no degrees, is a constant.
    if (len(amounts) == 1 and amounts[0] in (0, 1)) or not bits(case.answer):
        return False
    if len(case.answer) == 1 and isinstance(case.answer[0], str):
        is_a_part = _is_word(case.answer[0]) and len(case.answer[0]) < len(str(case.inputs[0]))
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
