"""What was seen when a test's calls were repeated, also with other inputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chimera_solve._evidence.cases import Case
from chimera_solve._evidence.tokens import Value, tokenize, values


@dataclass(frozen=True)
class Near:
    """A call with inputs that differ a little from a test's."""

    inputs: str
    answer: str
    reached: Sequence[str] = ("called",)

    @cached_property
    def case(self) -> Case:
        return Case(values_of(self.inputs), values_of(self.answer), "")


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
    replaced: str = ""
    """An assertion of the test runner's that is now a function of the new code."""
    near: Sequence[Near] = ()

    @cached_property
    def case(self) -> Case:
        return Case(values_of(self.inputs), values_of(self.answer), self.function)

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


def is_error(answer: str) -> bool:
    return answer.startswith("<raises")


def values_of(text: str) -> tuple[Value, ...]:
    return tuple(values(tokenize(text, ".py")))
