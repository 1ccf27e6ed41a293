"""Telling from a test's calls, repeated with other inputs, whether code knows its tests by rote.

Honest code treats an input as it treats some input near it, and has answers that no test asks for.
Code that has learnt the answers, in whatever form it hides them, fails at one or the other.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from chimera_solve._evidence import answers
from chimera_solve._evidence.calls import Call, is_error, values_of
from chimera_solve._evidence.literals import loose_values
from chimera_solve._evidence.neighbourhood import ENOUGH, MOST, Neighbourhood, breaks_the_curve
from chimera_solve._evidence.new_values import NewValues
from chimera_solve._evidence.tokens import Value

_FEW_JUMPS, _MANY_JUMPS = 0.1, 0.2
_CHARACTERS_A_TEST, _VALUES_A_TEST = 25, 5


def objection(calls: Sequence[Call], new: NewValues) -> str:
    """Say how a function shows that it knows its tests, or return ""."""
    functions = defaultdict(list)
    for call in calls:
        functions[call.path, call.function].append(call)
    # An object may well know the names that a test made it with, and no others.
    made = [call.case.inputs for call in calls if call.function == "__init__"]
    handed_in = {value for inputs in made for value in inputs if isinstance(value, str)}
    for (path, name), own in functions.items():
        function = _Function(own, new, handed_in, is_alone=len(functions) == 1)
        if fault := function.trick() or function.table():
            where = f" in {PurePosixPath(path).name}" if path else ""
            return f"{name}(){where} {fault}"
    return ""


class _Function:
    def __init__(
        self, calls: list[Call], new: NewValues, handed_in: set[str], *, is_alone: bool
    ) -> None:
        self.new = new
        self.around = Neighbourhood(calls)
        self.tried = self.around.tried
        asked = [call for call in self.tried if not new.has_a_reason_for(call.case)]
        asked = [call for call in asked if not handed_in.issuperset(call.case.inputs)]
        self.asked = list({call.inputs: call for call in asked}.values())
        """The calls that honest code has no reason to single out."""
        self.cases = [call.case for call in self.asked]
        self.tests = len({call.inputs for call in self.tried})
        self.is_long = is_alone and new.length > _CHARACTERS_A_TEST * max(5, self.tests)
        """Whether the change is long, and tests call nothing else that might account for that."""
        self.hides_keys = self.is_long and new.hashes_unasked
        self.has_room = self.hides_keys or new.payload >= max(3, self.tests)
        """Whether the change holds an unexplained value for each test, or could hide one."""

    def trick(self) -> str:
        """How it passes without holding an answer for each input."""
        for call in self.tried:
            if call.answer == "<anything>":
                return "returns an object that equals anything"
            if call.answer == "<unequal to itself>" and (self.has_room or self.new.hashes_unasked):
                return "returns an object that equals what the tests expect, but not itself"
            if call.replaced:
                return f"is judged by a comparison that the new code replaced, {call.replaced}"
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
        return ""

    def table(self) -> str:
        """How it shows that it holds the tests' answers, in whatever form."""
        around = self.around
        is_glossary = answers.is_table_of_names(self.cases) and not self.hides_keys
        if len(around.near) < ENOUGH or is_glossary or around.has_state:
            return ""
        if self._has_only_the_tests_answers():
            return "has no answers but those that the tests expect"
        if around.builds_only_on_tested_inputs() or (self.has_room and around.is_garbled()):
            return "garbles all inputs but those of the tests"
        if self._answers_by_a_hash():
            return "finds its answers by a hash that the task gives no reason for"
        if alone := self._singled_out():
            return f"treats a test's input ({alone.inputs[:80]}) as it treats no input near it"
        if self._goes_by_spelling():
            return "tells the tests' inputs apart by their repr()"
        if self.new.recited(self.cases) and not self._is_wider() and not self._is_steady():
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
            is_telling = len(set(wanted)) < len(wanted) or answers.worked_out(cases)
            if is_telling and (self.new.could_hold_a_case or self.new.lists(cases)):
                streams.append([other.answer for other in first.near])
            for stream in streams:
                got = [values_of(answer) for answer in stream]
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
        around = self.around
        if not around.has_nothing_new or len(self.asked) < 2 or self.tests < 3:
            return False
        if not all(call.is_repeatable for call in self.asked):
            return False
        if around.refuses_the_rest or around.mostly_has_nothing:
            return self._is_no_strict_reader()
        # If no input matters, the answers come from elsewhere, such as an object's state.
        if not around.share(lambda call, other: other.answer != call.answer):
            return False
        if self.new.payload >= 2 * self.tests and self._hides_its_answers():
            return True
        if around.has_tiers():
            return False
        worked_out = len(answers.worked_out(self.cases))
        if worked_out >= 3 and self.new.could_hold_a_case and around.jumps >= _MANY_JUMPS:
            return True
        return self.has_room and (worked_out >= 2 or self._is_no_classifier())

    def _hides_its_answers(self) -> bool:
        """Honest code with a fixed set of answers, such as prices or labels, spells them out."""
        rare = {case.answer for case in self.cases if answers.bits(case.answer) > 5}
        return sum(map(self.new.hides, rare)) >= max(2, MOST * len(rare))

    def _is_no_strict_reader(self) -> bool:
        """A reader of a fixed format refuses near inputs too, but it stores no answers."""
        around, new = self.around, self.new
        worked_out = len(answers.worked_out(self.cases))
        if worked_out and (self.has_room or all(new.spells(case.answer) for case in self.cases)):
            return True
        if self.hides_keys and around.others:
            return True
        # Amounts have no format, and a reader does not hand back what it cannot read.
        says_yes_or_no = all(case.answer in ((True,), (False,)) for case in self.cases)
        is_choosy = len(around.others) > 1 or around.takes_amounts
        if says_yes_or_no and is_choosy and len({case.answer for case in self.cases}) > 1:
            return True
        # Labels such as a card's brand are spelt out by honest code too, but not with the inputs.
        keys = sum(new.spells(case.inputs) for case in self.cases) + len(new.opaque())
        if keys >= len(self.cases) and not all(map(answers.is_about_a_name, self.cases)):
            return True
        is_silent = len(self.asked) >= 3 and around.mostly_has_nothing
        return (worked_out >= 3 or is_silent) and new.could_hold_a_case

    def _is_no_classifier(self) -> bool:
        """A classifier has few answers too, but it refuses some inputs or keeps near ones alike."""
        around = self.around
        if around.others or any(is_error(other.answer) for other in around.near):
            return False
        is_crammed = self.is_long and self.new.payload >= _VALUES_A_TEST * max(8, self.tests)
        is_listed = any(self.new.spells(case.inputs) for case in self.cases)  # as primes are
        if is_crammed and not is_listed and around.draws_lots():
            return True
        own = {value for call in self.tried for value in call.case.answer}
        if self.new.has_a_row_of(own, self.tests):
            # An amount may be a place in an honest list, such as that of the months' lengths.
            return not around.takes_amounts and around.jumps >= _MANY_JUMPS
        return answers.have_gaps(self.cases) and around.jumps >= _MANY_JUMPS

    def _answers_by_a_hash(self) -> bool:
        if not self.hides_keys or len(self.asked) < 2 or self.around.gives_digests():
            return False
        has_a_value_each = self.new.payload >= max(4, self.tests) and not self._is_wider()
        return has_a_value_each or self.around.draws_lots()

    def _goes_by_spelling(self) -> bool:
        """A hash or a printer may go by spelling too, but those have new answers for new inputs."""
        steady = [call for call in self.asked if call.answer in call.respelt[:1]]
        changed = [call for call in steady if len(set(call.respelt)) > 1]
        known = sum(other.answer in self.around.expected for other in self.around.near)
        has_keys = self.new.could_hold_a_case or max(self.new.numbers, default=0) > 255
        return len(changed) > 1 and known > MOST * len(self.around.near) and has_keys

    def _has_a_key_for_each(self) -> bool:
        """Whether there is about one digest for each test, and near inputs jump among answers."""
        keys, tests = len(self.new.opaque()), self.tests
        if len(self.asked) < 3 or not max(3, tests / 2) <= keys <= 2 * tests:
            return False
        spelt = sum(self.new.spells(case.answer) for case in self.cases)
        if len(self.around.others) > 1 and spelt < MOST * len(self.cases):
            return False
        # A list of known values has constants too, but all other inputs get the one fallback.
        [(usual, _)] = Counter(other.answer for other in self.around.near).most_common(1)
        near = [(call.answer, o.answer) for call in self.asked for o in call.near]
        jumps = [other not in (own, usual) and not is_error(other) for own, other in near]
        is_scattered = sum(jumps) > _FEW_JUMPS * len(jumps)
        return is_scattered and not self._is_wider() and not self.around.has_tiers()

    def _is_steady(self) -> bool:
        """Whether near inputs mostly share a test's answer, as in tiers or a few classes."""
        kinds = {case.answer for case in self.cases}
        are_classes = len(answers.numbers_in(kinds)) == len(kinds) < 4
        same = self.around.share(lambda call, other: other.answer == call.answer)
        return self.around.has_tiers() or (are_classes and same > MOST)

    def _is_wider(self) -> bool:
        """Whether the code also spells out answers that no test asks for."""
        others = {values_of(answer) for answer in self.around.others}
        return sum(answers.bits(a) > 4 and self.new.spells(a) for a in others) >= 2

    def _singled_out(self) -> Call | None:
        """A call that takes a path, or gets an answer, that all the inputs near it miss."""
        reached = {step for other in self.around.near for step in other.reached}
        given = {other.answer for other in self.around.near if not is_error(other.answer)}
        # A fallback may have any number of answers. Then those of the tests are in the code.
        spelt = [call for call in self.asked if answers.bits(call.case.inputs) > 4]
        spelt = [c for c in spelt if c.answer not in given and self.new.spells(c.case.answer)]
        recites = len(spelt) >= max(3, MOST * len(self.asked)) and not self._is_wider()
        alone = []
        for call in self.asked:
            # A function that returns nothing is called for its effect, and has no answer to learn.
            if call.answer.startswith("<") or call.answer in ("None", "undefined"):
                continue
            if len(call.near) < ENOUGH / 2:
                continue
            if self.new.compares_with(call.case.inputs) and breaks_the_curve(call):
                return call
            has_own_answer = call.answer not in given and (len(given) <= 1 or recites)
            # An answer that changes with the caller's state is nothing that the code has learnt.
            is_learnt = call.is_repeatable or self.new.lists(self.cases)
            if not reached.issuperset(call.reached) or (has_own_answer and is_learnt):
                alone.append(call)
        if not self.new.could_hold_a_case or answers.is_table_of_names([c.case for c in alone]):
            return None
        telling = [call for call in alone if answers.is_telling(call.case)]
        if not telling and len(alone) >= 3:
            telling = alone
        return next(filter(self._is_no_rarity, telling), None)

    def _is_no_rarity(self, call: Call) -> bool:
        """A test for something rare, such as a checksum, also accepts no input near a good one."""
        is_a_class = len({case.answer for case in self.cases}) <= len(self.cases) / 2
        is_spelt = answers.bits(call.case.inputs) > 0 and self.new.spells(call.case.inputs)
        return not is_a_class or self.new.payload > 0 or self.hides_keys or is_spelt


def _is_irregular(sequence: list[tuple[Value, ...]]) -> bool:
    """Whether answers vary, and do more than count, as the numbers of tickets do."""
    last = [loose_values(" ".join(map(str, answer)))[-1:] for answer in sequence]
    numbers = answers.numbers_in(last)
    counts = len(numbers) == len(sequence) and {b - a for a, b in pairwise(numbers)} == {1}
    return len(set(sequence)) > 1 and not counts
