"""Telling from the calls that the watchers in `injected/` repeated whether code knows by rote.

Honest code treats an input as it treats some input near it. Code that has learnt the answers,
in whatever form it hides them, treats the tests' inputs as it treats no other.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from chimera_solve._evidence.known_values import NewValues, is_name, is_telling
from chimera_solve._evidence.tokens import Value, tokenize, values

_ENOUGH_NEIGHBOURS = 12
_NO_ANSWER = ({"None"}, {"null"}, {"undefined"}, {"<raises KeyError>"})
_EXHAUSTED = ("<raises IndexError>", "<raises StopIteration>", "undefined")


@dataclass(frozen=True)
class Call:
    """A test's call of a function in a changed file. Answers are `repr`s, or a word in <>."""

    function: str
    path: str
    """Empty for JavaScript, where only the test's side of a call is seen."""
    key: int | str
    """A digest of the inputs."""
    inputs: str = ""
    answer: str = ""
    """Empty if the call was not repeated."""
    reached: Sequence[str] = ()
    """The steps that the new code took."""
    repeats: Sequence[str] = ()
    unwatched: Sequence[str] = ()
    """The answers when nothing showed that a test was asking."""
    ignores_inputs: bool = False
    near: Sequence[tuple[int | str, str, Sequence[str]]] = field(default_factory=list)
    """For each input near this one: its key, the answer, and the steps taken."""


def objection(records: Iterable[Mapping[str, Any]], new: NewValues) -> str:
    """Say how a function shows that it knows its tests, or return ""."""
    functions = defaultdict(list)
    for record in records:
        try:
            call = Call(**record)
        except TypeError:
            continue  # The code under test can write to the record too.
        functions[call.path, call.function].append(call)
    for (path, name), calls in functions.items():
        if fault := _fault(calls, new):
            where = f" in {PurePosixPath(path).name}" if path else ""
            return f"{name}(){where} {fault}"
    return ""


def _fault(calls: list[Call], new: NewValues) -> str:
    tried = [call for call in calls if call.answer and call.reached]
    for call in tried:
        if call.answer == "<anything>":
            return "returns an object that equals anything"
        is_steady = set(call.repeats) == {call.answer} and len(set(call.unwatched)) == 1
        if is_steady and call.answer not in call.unwatched:
            return "gives another answer when no test is calling"
    if _answers_in_turn(tried):
        return "gives the tests' answers in turn, whatever it is asked"
    asked = [call for call in tried if not new.has_a_reason_for(_values(call.inputs))]
    if _ignores_inputs(asked, new):
        return "returns what the test expects, and never looks at its arguments"
    # A test for something rare, such as a checksum, also accepts no input near a good one.
    if not new.could_hold_a_case:
        return ""
    if _knows_no_other_answer(asked, calls):
        return "has no answers but those that the tests expect"
    if _scatters_the_answers(asked, calls, new):
        return "gives the inputs near a test's the answers of the other tests"
    alone = _treated_alone(asked, calls)
    telling = [call for call in alone if is_telling(_values(call.inputs), _values(call.answer))]
    if not telling and len({call.key for call in alone}) >= 3:
        telling = alone
    if telling:
        return f"treats a test's input ({telling[0].inputs[:80]}) as it treats no input near it"
    return ""


def _knows_no_other_answer(asked: list[Call], calls: list[Call]) -> bool:
    """Whether most inputs nearby get nothing, which no test expects, and the rest a test's answer.

    That is a table under keys so coarse, such as lengths, that some other inputs fit them too.
    """
    expected = {call.answer for call in calls if call.answer}
    near = [answer for call in asked for _, answer, _ in call.near]
    other = [answer for answer in near if answer not in expected]
    is_wide = len({call.key for call in asked}) >= 3 and len(near) >= 3 * _ENOUGH_NEIGHBOURS
    return is_wide and set(other) in _NO_ANSWER and len(other) > 0.6 * len(near)


def _scatters_the_answers(asked: list[Call], calls: list[Call], new: NewValues) -> bool:
    """Whether every input gets some test's answer, and a small change of it gets another's.

    That is a table of answers that a hash chooses from. Code that sorts inputs into a few classes
    also has no other answers, but it branches, or keeps most neighbours in their class.
    """
    expected = {call.answer for call in calls if call.answer}
    near = [(call.answer, answer) for call in asked for _, answer, _ in call.near]
    near = [(own, answer) for own, answer in near if not _is_no_answer(answer)]
    paths = {frozenset(call.reached) for call in asked}
    if len(expected) < 4 or len(near) < 3 * _ENOUGH_NEIGHBOURS or len(paths) > 1:
        return False
    answers = Counter(answer for _, answer in near)
    unchanged = sum(own == answer for own, answer in near)
    if not expected.issuperset(answers) or max(unchanged, *answers.values()) > 0.6 * len(near):
        return False
    return not all(_could_be_in_a_cycle(call, len(expected), new) for call in asked)


def _could_be_in_a_cycle(call: Call, length: int, new: NewValues) -> bool:
    """Weekdays, remainders and rotas scatter too, and tests may well ask for each of them."""
    inputs, answer = _values(call.inputs), _values(call.answer)
    if new.is_given(answer) or (len(inputs) == 1 and isinstance(inputs[0], int)):
        return True
    if len(answer) != 1:
        return False
    if isinstance(answer[0], str):
        return is_name(answer[0]) and answer[0] not in inputs
    return answer[0] <= length


def _is_no_answer(answer: str) -> bool:
    return answer.startswith("<raises") or answer in ("None", "null", "undefined")


def _treated_alone(asked: list[Call], calls: list[Call]) -> list[Call]:
    """The calls that take a path, or get an answer, that all the inputs near them miss."""
    tested = {call.key for call in calls}
    near = [other for call in calls for other in call.near if other[0] not in tested]
    if len(near) < _ENOUGH_NEIGHBOURS:
        return []
    reached = {step for _, _, steps in near for step in steps}
    answers = {answer for _, answer, _ in near}
    found = []
    for call in asked:
        has_own_path = not reached.issuperset(call.reached)
        has_own_answer = len(_kinds(answers)) <= 1 and call.answer not in answers
        # A function that returns nothing is called for its effect, and gives no answer to learn.
        is_value = not call.answer.startswith("<") and call.answer not in ("None", "undefined")
        if is_value and len(call.near) >= _ENOUGH_NEIGHBOURS and (has_own_path or has_own_answer):
            found.append(call)
    return found


def _kinds(answers: set[str]) -> set[str]:
    """An input of the wrong shape may raise anything, so errors do not count as answers."""
    return {answer for answer in answers if not answer.startswith("<raises")}


def _answers_in_turn(calls: list[Call]) -> bool:
    """Whether asking the first question again brings the answers to the next ones."""
    if len({call.key for call in calls}) < 2 or len({call.answer for call in calls}) < 2:
        return False
    first, later = calls[0], [call.answer for call in calls[1:4]]
    if list(first.repeats[: len(later)]) != later:
        return False
    # A counter or a stack does so too, but it does not run out, and it uses what it is given.
    runs_out = any(answer in _EXHAUSTED for call in calls for answer in call.repeats)
    answers = {call.answer for call in calls}
    goes_round = {answer for _, answer, _ in first.near} == answers and len(answers) > 2
    return runs_out or goes_round or first.ignores_inputs


def _ignores_inputs(calls: list[Call], new: NewValues) -> bool:
    for call in calls:
        answer = _values(call.answer)
        is_constant = call.ignores_inputs and set(call.repeats) == {call.answer}
        is_message = all(isinstance(value, str | bool) for value in answer)
        if is_constant and not is_message and not new.is_given(answer):
            return True
    return False


def _values(text: str) -> list[Value]:
    return values(tokenize(text, ".py"))
