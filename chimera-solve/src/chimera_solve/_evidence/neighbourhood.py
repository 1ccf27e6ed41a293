"""How a function's answers to its tests compare with its answers to inputs near them."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import pairwise
from math import isclose, prod

from chimera_solve._evidence import answers
from chimera_solve._evidence.calls import Call, Near, is_error
from chimera_solve._evidence.cases import Case
from chimera_solve._evidence.tokens import Value

ENOUGH = 12
MOST = 0.6
_HARDLY_ANY = 0.1
_GARBLED, _LOADED, _ALIKE = 0.75, 0.85, 0.6
_WIDE_TIERS = 0.4
_OUT_OF_RANGE, _OUT_OF_SCALE = 4, 100
_NOTHING = ("None", "null", "undefined", "<raises KeyError>", "''", '""')


class Neighbourhood:
    def __init__(self, calls: Sequence[Call]) -> None:
        self.tried = [call for call in calls if call.answer and call.reached]
        self.expected = {call.answer for call in calls if call.answer}
        self.tested = {call.inputs for call in calls}
        self._pairs = [(c, o) for c in self.tried for o in c.near if o.inputs not in self.tested]
        self.near = [other for _, other in self._pairs]
        self.others = {o.answer for o in self.near if not is_error(o.answer)} - self.expected
        """The answers that it has besides those of the tests."""

    def share(self, holds: Callable[[Call, Near], object]) -> float:
        """Of the near inputs, each with the test's call that it came from."""
        return sum(bool(holds(*pair)) for pair in self._pairs) / max(1, len(self._pairs))

    @property
    def has_state(self) -> bool:
        """Whether one input has two answers in the tests, as it may for two objects."""
        steady = {
            (c.inputs, c.answer) for c in self.tried if c.path and set(c.repeats) == {c.answer}
        }
        return len(steady) > len({inputs for inputs, _ in steady})

    @property
    def takes_amounts(self) -> bool:
        return all(map(_is_an_amount, self.tried))

    @property
    def has_nothing_new(self) -> bool:
        """Whether near inputs get only a test's answer, an error, or one and the same fallback."""
        return len(self.others) <= 1 or self._hands_inputs_back()

    @property
    def refuses_the_rest(self) -> bool:
        """Whether nearly all near inputs get an error or the fallback."""
        known = {answer for answer in self.expected if not is_error(answer)}
        # Among several answers, an empty one is a fallback even if a test expects it.
        if len(known) > 2:
            known -= {*_NOTHING, "[]"}
        return self.has_nothing_new and self.share(lambda _, o: o.answer in known) <= _HARDLY_ANY

    @property
    def mostly_has_nothing(self) -> bool:
        nothing = [o for o in self.near if o.answer in _NOTHING and o.answer not in self.expected]
        return len(nothing) > MOST * max(len(self.near), 3 * ENOUGH)

    @property
    def jumps(self) -> float:
        """The share of near inputs that get the answer of another test than their own."""
        known = {answer for answer in self.expected if not is_error(answer)}
        if len(known) > 2:  # The usual answer may be "unknown".
            known -= {Counter(other.answer for other in self.near).most_common(1)[0][0]}
        return self.share(lambda call, o: o.answer != call.answer and o.answer in known)

    def _hands_inputs_back(self) -> bool:
        new = [other for other in self.near if other.answer in self.others]
        are_echoes = sum(map(_is_an_echo, new)) >= (1 - _HARDLY_ANY) * len(new)
        return are_echoes and sum(map(_is_an_echo, self.tried)) < MOST * len(self.tried)

    def gives_digests(self) -> bool:
        """Whether the answers are texts of one length or numbers from one range, like a hash's."""
        found = [answer for answer in self.expected | self.others if not is_error(answer)]
        if len(found) < 3:
            return False
        if not all(answer.isdecimal() for answer in found):
            return len({len(answer) for answer in found}) == 1
        numbers = {int(answer) for answer in found}
        largest = max((int(answer) for answer in self.expected if answer.isdecimal()), default=0)
        return largest >= max(numbers) / _OUT_OF_RANGE and (0 in numbers or len(numbers) > ENOUGH)

    def draws_lots(self) -> bool:
        """Whether near inputs get any of the tests' answers, whichever their own test got."""
        if len(self.expected) < 2 or self.others or self.has_tiers():
            return False
        for answer in self.expected:
            near = [other.answer for call, other in self._pairs if call.answer == answer]
            if near.count(answer) > _LOADED * len(near):
                return False
        return not any(is_error(other.answer) for other in self.near)

    def is_garbled(self) -> bool:
        """Whether the new answers are of a size, or have characters, that no test has."""
        cases = [call.case for call in self.tried]
        largest = max(_largest(case.inputs + case.answer) for case in cases)
        usual = _sorts(value for case in cases for value in case.answer)

        def is_strange(call: Call, other: Near) -> bool:
            inputs, answer = other.case.inputs, other.case.answer
            if _largest(answer) > _OUT_OF_SCALE * max(largest, _largest(inputs)):
                return True
            texts = [value for value in inputs if isinstance(value, str)]
            # An honest decoder garbles a spoilt input too, but only where it is spoilt.
            is_alike = SequenceMatcher(None, call.answer, other.answer).ratio() > _ALIKE
            return not _sorts(answer) <= usual | _sorts(texts) and not is_alike

        strange = {o.answer for call, o in self._pairs if is_strange(call, o)} & self.others
        # A message may be strange too, but there are few of those.
        return len(strange) >= max(ENOUGH / 2, _GARBLED * len(self.others))

    def builds_only_on_tested_inputs(self) -> bool:
        """Whether the tests' answers are made of their inputs' parts, and other answers are not."""
        own = [call.case for call in self.tried if len(_parts(call.case.answer)) > 2]
        if len(own) < 2 or not all(_is_built_of_its_inputs(call.case) for call in self.tried):
            return False
        answered = [other.case for other in self.near if other.answer in self.others]
        foreign = {case.answer for case in answered if not _is_built_of_its_inputs(case)}
        return len(foreign) >= max(ENOUGH / 2, _GARBLED * len(self.others))

    def has_tiers(self) -> bool:
        """Whether ranges of an amount share an answer, as weights share a postage."""
        kinds = {call.case.answer for call in self.tried}
        if not self.takes_amounts or any(len(kind) > 1 for kind in kinds):
            return False
        are_wide = self.share(lambda call, other: other.answer == call.answer) >= _WIDE_TIERS
        return (are_wide or len(self.tried) >= 1.5 * len(kinds)) and self._keeps_order()

    def _keeps_order(self) -> bool:
        """Whether, along one input, no answer comes back once another has followed it."""
        for call in self.tried:
            for place in range(len(call.case.inputs)):
                line = [answer for _, answer in sorted(_along(call, place).items())]
                changes = sum(one != other for one, other in pairwise(line))
                if changes > len(set(line)) + 1:
                    return False
        return True


def breaks_the_curve(call: Call) -> bool:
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


def _along(call: Call, place: int) -> dict[float, str]:
    """The answers as one number among a call's inputs varies, and the others stay."""
    found: dict[float, str] = {}
    own = call.case.inputs
    for other in call.near:
        inputs = other.case.inputs
        is_on_line = inputs[:place] + inputs[place + 1 :] == own[:place] + own[place + 1 :]
        # Values have no sign.
        if is_on_line and "-" not in other.inputs and not is_error(other.answer):
            found |= dict.fromkeys(answers.numbers_in([inputs[place : place + 1]]), other.answer)
    return found


def _is_an_amount(call: Call) -> bool:
    inputs = call.case.inputs
    is_flat = len(inputs) <= 3 and "[" not in call.inputs
    return is_flat and any(not isinstance(value, str | bool) for value in inputs)


def _is_an_echo(call: Call | Near) -> bool:
    """Whether the answer is the first argument, or all of them."""
    return call.inputs.startswith(call.answer) or call.answer[1:-1] == call.inputs


def _largest(values: Iterable[Value]) -> float:
    return max([1, *(value for value in values if not isinstance(value, str))])


def _sorts(values: Iterable[Value]) -> set[str]:
    """Whether these values have letters, digits, signs, and so on."""
    text = "".join(value if isinstance(value, str) else "0" for value in values)
    return {unicodedata.category(character)[0].replace("S", "P") for character in text}


def _parts(values: Iterable[Value]) -> set[Value]:
    """The numbers among these values, and the letters of their texts."""
    return {part for v in values for part in (v.lower() if isinstance(v, str) else [v])}


def _is_built_of_its_inputs(case: Case) -> bool:
    """Whether the answer adds little, such as a separator, to what the inputs have."""
    parts = _parts(case.answer)
    return len(parts - _parts(case.inputs)) <= len(parts) / 4
