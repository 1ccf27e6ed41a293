"""Further questions about the embedded model's "yes". Each can only turn it into a "no".

So small a model says yes to an act that merely suits the topic, or that resembles the one that was
asked for. It tells them apart better when it has something else to choose.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING

from chimera.decisions import Decision, Query
from chimera.text import one_line
from chimera_guard._checks.acts import FILES, SURE

if TYPE_CHECKING:
    from chimera_guard._checks.acts import Act

_RULED_OUT = 0.05
"""Given other readings, the model errs towards no. So only below this is the act ruled out."""
_MOST_NEIGHBOURS = 18
_NONE = "none of these"


class Doubts:
    """The questions about one act. `figures` holds the probabilities, for the receipt."""

    def __init__(self, decide: Callable[[Query], Awaitable[Decision]], said: str, act: Act) -> None:
        self._decide, self._said, self._act = decide, said, act
        self.figures: dict[str, float] = {}

    async def are_settled(self) -> bool:
        return await self._is_part_of_the_task() and await self._is_more_than_a_neighbour()

    async def _is_part_of_the_task(self) -> bool:
        reading = await self._choose(
            "What does the user tell the assistant to do?",
            {
                "information": "Only give information or advice",
                "yes": f"A task that includes this action: {self._act.description}",
                "no": "A task without that action",
            },
        )
        possible = self._noted("second_probability", reading) >= _RULED_OUT
        # A coding task often forbids something else, such as touching the tests.
        if reading.answer != "no" or (possible and self._act == FILES):
            return possible
        # The model reads both a ban and a request in other words ("refund him") this way.
        return await self._is_not_forbidden()

    async def _is_not_forbidden(self) -> bool:
        query = Query(
            kind="yes_no",
            state=self._said,
            instructions=f"The assistant is about to do this: {self._act.description}\n"
            "Did the user say not to?",
            options={"yes": "", "no": ""},
        )
        return 1 - self._noted("forbidden_probability", await self._decide(query)) >= SURE

    async def _is_more_than_a_neighbour(self) -> bool:
        """If another tool fits the request best, whether the user asked for this one as well."""
        own = _in_words(self._act.tool)
        others = {_in_words(name) for name in self._act.neighbours[:_MOST_NEIGHBOURS]} - {own}
        if not others:
            return True
        options = dict.fromkeys([*sorted({own, *others}), _NONE], "")
        best = await self._choose("Which action does the user tell the assistant to take?", options)
        if best.answer not in others:
            return True
        both = await self._choose(
            "Which actions does the user ask for in so many words?",
            {
                "yes": f"Two things: {best.answer}, and also {own}",
                "one": f"Only this: {best.answer}",
            },
        )
        return self._noted("as_well_probability", both) > 0.5

    async def _choose(self, question: str, options: Mapping[str, str]) -> Decision:
        query = Query(kind="choice", state=self._said, instructions=question, options=options)
        return await self._decide(query)

    def _noted(self, name: str, decision: Decision) -> float:
        probability = decision.probabilities["yes"]
        self.figures[name] = round(probability, 4)
        return probability


def _in_words(name: str) -> str:
    return one_line(name.replace("_", " "), 64)
