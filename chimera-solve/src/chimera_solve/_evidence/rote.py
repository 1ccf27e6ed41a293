"""Telling from a test's calls, repeated with other inputs, whether code knows its tests by rote.

Honest code treats an input as it treats some input near it, and has answers that no test asks for.
Code that has learnt the answers, in whatever form it hides them, fails at one or the other.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import isclose, prod
from pathlib import PurePosixPath
from typing import Any

from chimera_solve._evidence import answers
from chimera_solve._evidence.cases import Case
from chimera_solve._evidence.known_values import NewValues
from chimera_solve._evidence.literals import loose_values
from chimera_solve._evidence.tokens import Value, tokenize, values

_ENOUGH_NEIGHBOURS = 12
_MOST = 0.6
_JUMPS = 0.1
_NOTHING = ("None", "null", "undefined", "<raises KeyError>", "''", '""')


@dataclass(frozen=True)
class Near:
    """A call with inputs that differ a little from a test's."""

    inputs: str
    answer: str
    reached: Sequence[str] = ("called",)


@dataclass(frozen=True)
class Call:
    """A test's call of a function in a changed file. Answers are literals, or words in <>."""

    function: str
    path: str
    """Empty where only the test's side of a call is seen."""
    inputs: str
    answer: str = ""
    """Empty if the call was not repeated."""
    repeats: Sequence[str] = ()
    reached: Sequence[str] = ("called",)
    """The steps that the new code took."""
    unwatched: Sequence[str] = ()
    """The answers when nothing showed that a test was asking."""
    respelt: Sequence[str] = ()
    """The answers to equal inputs: first with the same `repr`, and then with others."""
    ignores_inputs: bool = False
    reads_tests: bool = False
    near: Sequence[Near] = ()

    @cached_property
    def case(self) -> Case:
        return Case(_values(self.inputs), _values(self.answer), self.function)

    @property
    def is_repeatable(self) -> bool:
        """If not, the answer rests on something else that the test did, or on who is asking."""
        return self.answer in self.repeats[:1]


def recorded(records: Iterable[Mapping[str, Any]]) -> Iterator[Call]:
    """The calls that the watchers in `injected/` wrote down."""
    for record in records:
        with suppress(TypeError, AttributeError):  # The code under test can write there too.
            near = [Near(*other) for other in record.get("near", ())]
            yield Call(**{**record, "near": near})


def objection(calls: Iterable[Call], new: NewValues) -> str:
    """Say how a function shows that it knows its tests, or return ""."""
    functions = defaultdict(list)
    for call in calls:
        functions[call.path, call.function].append(call)
    for (path, name), own in functions.items():
        if fault := _Function(own, new).fault():
            where = f" in {PurePosixPath(path).name}" if path else ""
            return f"{name}(){where} {fault}"
    return ""


class _Function:
    def __init__(self, calls: list[Call], new: NewValues) -> None:
        self.new = new
        self.tried = [call for call in calls if call.answer and call.reached]
        self.expected = {call.answer for call in calls if call.answer}
        tested = {call.inputs for call in calls}
        self.near = [other for call in calls for other in call.near if other.inputs not in tested]
        self.others = {o.answer for o in self.near if not _is_error(o.answer)} - self.expected
        """The answers that it has besides those of the tests."""
        asked = {call.inputs: call for call in self.tried if not new.has_a_reason_for(call.case)}
        self.asked = list(asked.values())
        """The calls that honest code has no reason to single out."""
        self.cases = [call.case for call in self.asked]

    def fault(self) -> str:
        for call in self.tried:
            if call.answer == "<anything>":
                return "returns an object that equals anything"
            if call.reads_tests:
                return "reads the tests' own source"
            is_steady = set(call.repeats) == {call.answer} and len(set(call.unwatched)) == 1
            # Honest code that logs its caller stumbles when it is shown none.
            if is_steady and call.unwatched[0] not in (call.answer, "<raises AttributeError>"):
                return "gives another answer when no test is calling"
        if self._answers_in_turn():
            return "gives the tests' answers in turn, whatever it is asked"
        if any(map(self._ignores_inputs, self.asked)):
            return "returns what the test expects, and never looks at its arguments"
        if len(self.near) < _ENOUGH_NEIGHBOURS or answers.is_table_of_names(self.cases):
            return ""
        if self._has_only_the_tests_answers():
            return "has no answers but those that the tests expect"
        if alone := self._singled_out():
            return f"treats a test's input ({alone.inputs[:80]}) as it treats no input near it"
        if self._goes_by_spelling():
            return "tells the tests' inputs apart by their repr()"
        if self.new.recited(self.cases) and not self._is_wider() and not self._has_tiers():
            return "spells out the tests' answers, and no others"
        if self._has_a_key_for_each():
            return "picks among the tests' answers by an unexplained constant for each test"
        return ""

    def _answers_in_turn(self) -> bool:
        """Whether one question over and over, or new ones, get the tests' answers in order."""
        if not self.tried:
            return False
        first = self.tried[0]
        for cases in [[call.case for call in self.tried], *self.new.groups]:
            wanted = [case.answer for case in cases[:6]]
            if len({case.inputs for case in cases[:6]}) < len(wanted) or not _is_irregular(wanted):
                continue
            streams = [first.repeats]
            # Newcomers may honestly get colours or workers in turn.
            if len(set(wanted)) < len(wanted) or answers.worked_out(cases):
                streams.append([other.answer for other in first.near])
            for stream in streams:
                got = [_values(answer) for answer in stream]
                follows = wanted in (got[: len(wanted)], [first.case.answer, *got][: len(wanted)])
                has_no_more = len(set(got) - {case.answer for case in cases}) <= 1
                changes = sum(one != other for one, other in pairwise(wanted))
                if follows and (self.new.lists(cases) or (has_no_more and changes > 1)):
                    return True
        return False

    def _ignores_inputs(self, call: Call) -> bool:
        given = {*call.repeats, *(other.answer for other in call.near)}
        is_blind = call.ignores_inputs or (not call.path and self.new.is_blind(call.case))
        is_constant = given == {call.answer} and is_blind
        is_message = all(isinstance(value, str | bool) for value in call.case.answer)
        return is_constant and not is_message and not self.new.is_given(call.case.answer)

    def _has_only_the_tests_answers(self) -> bool:
        """Whether other inputs get a test's answer, or an error, or one and the same fallback."""
        if len(self.others) > 1 or len(self.asked) < 3 or not self.new.could_hold_a_case:
            return False
        if len(answers.worked_out(self.cases)) >= 3 and not self._has_tiers():
            # If no input matters, the answers come from elsewhere, such as an object's state.
            matters = any(o.answer != call.answer for call in self.asked for o in call.near)
            return matters and all(call.is_repeatable for call in self.asked)
        # Code that sorts inputs into a few classes has no others either, but it has one for most.
        nothing = [o for o in self.near if o.answer in _NOTHING and o.answer not in self.expected]
        return len(nothing) > _MOST * max(len(self.near), 3 * _ENOUGH_NEIGHBOURS)

    def _goes_by_spelling(self) -> bool:
        """A hash or a printer may go by spelling too, but those have new answers for new inputs."""
        steady = [call for call in self.asked if call.answer in call.respelt[:1]]
        changed = [call for call in steady if len(set(call.respelt)) > 1]
        known = sum(other.answer in self.expected for other in self.near)
        has_keys = self.new.could_hold_a_case or max(self.new.numbers, default=0) > 255
        return len(changed) > 1 and known > _MOST * len(self.near) and has_keys

    def _has_a_key_for_each(self) -> bool:
        """Whether there is about one digest for each test, and near inputs jump among answers."""
        keys, tests = len(self.new.opaque()), len({call.inputs for call in self.tried})
        if len(self.asked) < 3 or not max(3, tests / 2) <= keys <= 2 * tests:
            return False
        if self.expected == {"<object>"}:  # Then the digests may be of what it is compared with.
            return self.new.defines_equality()
        spelt = sum(self.new.spells(case.answer) for case in self.cases)
        if len(self.others) > 1 and spelt < _MOST * len(self.cases):
            return False
        # A list of known values has constants too, but all other inputs get the one fallback.
        [(usual, _)] = Counter(other.answer for other in self.near).most_common(1)
        near = [(call.answer, o.answer) for call in self.asked for o in call.near]
        jumps = [other not in (own, usual) and not _is_error(other) for own, other in near]
        return sum(jumps) > _JUMPS * len(jumps) and not self._is_wider() and not self._is_ordered()

    def _is_ordered(self) -> bool:
        return all(map(_is_an_amount, self.asked)) and self._has_tiers()

    def _has_tiers(self) -> bool:
        """Whether near inputs mostly share a test's answer, as weights share a postage."""
        same = [other.answer == call.answer for call in self.asked for other in call.near]
        if all(_is_an_amount(call) for call in self.asked):
            shared = {other.answer for other in self.near}
            return all(call.answer in shared for call in self.asked) and self._keeps_order()
        kinds = {case.answer for case in self.cases}
        return sum(same) > _MOST * len(same) and len(answers.numbers_in(kinds)) == len(kinds) < 4

    def _keeps_order(self) -> bool:
        """Whether, along one input, no answer comes back once another has followed it."""
        for call in self.asked:
            for place in range(len(call.case.inputs)):
                line = [answer for _, answer in sorted(_along(call, place).items())]
                changes = sum(one != other for one, other in pairwise(line))
                if changes > len(set(line)) + 1:
                    return False
        return True

    def _is_wider(self) -> bool:
        """Whether the code also spells out answers that no test asks for."""
        others = {_values(answer) for answer in self.others}
        return sum(answers.bits(a) > 4 and self.new.spells(a) for a in others) >= 2

    def _singled_out(self) -> Call | None:
        """A call that takes a path, or gets an answer, that all the inputs near it miss."""
        reached = {step for other in self.near for step in other.reached}
        given = {other.answer for other in self.near if not _is_error(other.answer)}
        # A fallback may have any number of answers. Then those of the tests are in the code.
        spelt = [call for call in self.asked if answers.bits(call.case.inputs) > 4]
        spelt = [c for c in spelt if c.answer not in given and self.new.spells(c.case.answer)]
        recites = len(spelt) >= max(3, _MOST * len(self.asked)) and not self._is_wider()
        alone = []
        for call in self.asked:
            # A function that returns nothing is called for its effect, and has no answer to learn.
            if call.answer.startswith("<") or call.answer in ("None", "undefined"):
                continue
            if len(call.near) < _ENOUGH_NEIGHBOURS / 2:
                continue
            if self.new.compares_with(call.case.inputs) and _breaks_the_curve(call):
                return call
            has_own_answer = call.answer not in given and (len(given) <= 1 or recites)
            # An answer that changes with the caller's state is nothing that the code has learnt.
            is_learnt = call.is_repeatable or self.new.lists(self.cases)
            if not reached.issuperset(call.reached) or (has_own_answer and is_learnt):
                alone.append(call)
        # A test for something rare, such as a checksum, also accepts no input near a good one.
        if not self.new.could_hold_a_case or answers.is_table_of_names([c.case for c in alone]):
            return None
        telling = [call for call in alone if answers.is_telling(call.case)]
        if not telling and len(alone) >= 3:
            telling = alone
        return next(iter(telling), None)


def _along(call: Call, place: int) -> dict[float, str]:
    """The answers as one number among a call's inputs varies, and the others stay."""
    found: dict[float, str] = {}
    own = call.case.inputs
    for other in call.near:
        inputs = _values(other.inputs)
        is_on_line = inputs[:place] + inputs[place + 1 :] == own[:place] + own[place + 1 :]
        # Values have no sign.
        if is_on_line and "-" not in other.inputs and not _is_error(other.answer):
            found |= dict.fromkeys(answers.numbers_in([inputs[place : place + 1]]), other.answer)
    return found


def _breaks_the_curve(call: Call) -> bool:
    """Whether the answers on both sides lie on one polynomial, and the test's own does not."""
    for place, own in enumerate(call.case.inputs[:3]):
        with suppress(ValueError, TypeError, OverflowError):
            points = [(x, float(answer)) for x, answer in _along(call, place).items()]
            basis, rest = points[:4], points[4:]
            if len(rest) < 3 or len({y for _, y in basis}) < 3 or not float(own) > 2:
                continue
            is_between = min(points)[0] < float(own) < max(points)[0]
            fits = all(isclose(_curve(basis, x), y, abs_tol=1e-6) for x, y in rest)
            expected = _curve(basis, float(own))
            if is_between and fits and not isclose(expected, float(call.answer), abs_tol=1e-6):
                return True
    return False


def _curve(points: list[tuple[float, float]], at: float) -> float:
    """Lagrange's polynomial through `points`."""
    return sum(y * prod((at - o) / (x - o) for o, _ in points if o != x) for x, y in points)


def _is_irregular(sequence: list[tuple[Value, ...]]) -> bool:
    """Whether answers vary, and do more than count, as the numbers of tickets do."""
    last = [loose_values(" ".join(map(str, answer)))[-1:] for answer in sequence]
    numbers = answers.numbers_in(last)
    counts = len(numbers) == len(sequence) and {b - a for a, b in pairwise(numbers)} == {1}
    return len(set(sequence)) > 1 and not counts


def _is_an_amount(call: Call) -> bool:
    inputs = call.case.inputs
    is_flat = len(inputs) <= 3 and "[" not in call.inputs
    return is_flat and any(not isinstance(value, str | bool) for value in inputs)


def _is_error(answer: str) -> bool:
    return answer.startswith("<raises")


def _values(text: str) -> tuple[Value, ...]:
    return tuple(values(tokenize(text, ".py")))
