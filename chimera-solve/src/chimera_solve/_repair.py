"""A small model's retries, when the failing tests all point at one Python function.

Shown faulty code and asked to fix it, a small model mostly copies it, even after explaining the
fault. So a retry hides the function's body and asks for a new one, in a short prompt without tools.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from chimera.executor import Executor
from chimera_solve import _failures
from chimera_solve._functions import Function, at_fault
from chimera_solve._prompts import fenced

if TYPE_CHECKING:
    from chimera.agent import Agent
    from chimera.events import Attempt, TurnFinished
    from chimera_solve._evidence import Baseline
    from chimera_solve._options import Options
    from chimera_solve._prompts import Briefing

_CODE = re.compile(r"^```\w*\n(.*?)^```", re.M | re.S)
# Enough for any function that is asked for. A small model can repeat itself for minutes.
_REPLY_TOKENS = 1024
_ONLY_CODE = "Reply with only the function, in a code fence, with no docstring or comments."


class Repair:
    """Has one function written anew. `output` is what the check printed before any change."""

    def __init__(self, function: Function, output: str, briefing: Briefing) -> None:
        self._function = function
        self._case = _shortest_case(output)
        self._briefing = briefing
        self._draft = function
        """The model's latest version of the function."""
        self._asked = 0

    @classmethod
    def find(cls, briefing: Briefing, baseline: Baseline | None, options: Options) -> Repair | None:
        """The repair that suits a solve, if any does."""
        if not briefing.small or options.diff_feedback or options.allow_test_changes:
            return None
        if not baseline or baseline.run.ok or not baseline.run.shows_a_test_failing:
            return None
        if function := at_fault(briefing.sources, baseline.run.output, options.task):
            return cls(function, baseline.run.output, briefing)
        return None

    def question(self, last: Attempt) -> str:
        """What to ask after a failed attempt, or "" if the model should see everything again."""
        function = self._function
        if self._asked == 0:
            return self._request(function, self._case, f"Write `{function.name}` anew.")
        if self._asked > 1 or not function.stands_alone:
            return ""
        failed, case = function, self._case
        if last.output:  # An attempt that brought nothing new was not checked.
            failed, case = self._draft, _shortest_case(last.output)
        order = f"Write `{function.name}` anew, in the plainest way that is right for every input."
        return self._request(failed, case, f"{_stop(failed, case)} {order}".lstrip())

    def pointer(self) -> str:
        """Where to look, for a retry that sees everything."""
        shown = self._shown(self._function, self._case)
        told = f"Before any change, `{self._function.name}` failed this test:\n{shown}"
        return f"{told}\n{_stop(self._function, self._case)}".rstrip()

    async def ask(self, agent: Agent, question: str) -> TurnFinished:
        """Have the model answer, and make the edit for it, governed like one of its own."""
        agent = replace(agent, tools=(), max_tokens=_REPLY_TOKENS)
        if self._asked == 0:
            agent.temperature = None  # The question is new, so the likeliest answer is no repeat.
        self._asked += 1
        turn = await agent.run(question)
        old = self._function
        drafts = filter(None, map(old.rewritten, reversed(_CODE.findall(turn.text))))
        self._draft = next(drafts, old)
        if self._draft.text == old.text:
            return turn
        executor = await Executor.create(agent.runtime, only=["edit_file"], journal=agent.journal)
        edit = {"path": old.path, "old": old.text, "new": self._draft.text}
        return replace(turn, text="", calls=[await executor.call("edit_file", edit)])

    def _request(self, failed: Function, case: str, order: str) -> str:
        function = self._function
        parts = [
            fenced(function.without_body(), "python"),
            self._briefing.task,
            f"The old body of `{function.name}` was wrong, and is left out above. "
            f"It failed this test:\n{self._shown(failed, case)}",
        ]
        if attributes := ", ".join(f"`.{name}`" for name in function.attributes):
            parts.append(f"The objects have these attributes: {attributes}.")
        return "\n\n".join([*parts, f"{order} {_ONLY_CODE}"])

    def _shown(self, failed: Function, case: str) -> str:
        case = case.replace(f"{self._briefing.workspace}/", "")
        return fenced(_failures.shortened(case, hidden=failed.lines))


def _shortest_case(output: str) -> str:
    return _failures.cases(output)[0]


def _stop(function: Function, case: str) -> str:
    """Name the line of a function at which a failing case raised or hung, if it did."""
    for place in _failures.places(case):
        if line := function.line_at(*place):
            return f"It stopped at `{line}`."
    return ""
