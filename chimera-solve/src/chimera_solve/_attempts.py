"""The loop in one workspace: plan, act, judge, and go on or start afresh."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.agent import Agent
from chimera.errors import BudgetError, ContextError
from chimera.events import Attempt, Notice, Progress, Report, ToolFinished
from chimera.models import Message, Request
from chimera.prompts import gather_context, system_prompt
from chimera_solve import _options, _prompts
from chimera_solve._examiner import Examiner
from chimera_solve._journals import Journals, own_changes
from chimera_solve._novelty import Tried
from chimera_solve._repair import Repair
from chimera_solve._result import KEPT, Result

if TYPE_CHECKING:
    from chimera.events import TurnFinished
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal

_STEPS, _SMALL_MODEL_STEPS = 50, 8
_SECOND_TEMPERATURE, _LATER_TEMPERATURE = 0.8, 1.0


@dataclass
class _Work:
    """One conversation and its changes. It may last for several attempts."""

    journal: Journal
    prompt: str
    """What the model is told next."""
    repair: Repair | None = None
    """Set if the prompt is one of this repair's questions."""
    history: list[Message] = field(default_factory=list)
    calls: list[ToolFinished] = field(default_factory=list)


class Solver:
    """Solves in `runtime.workspace`, which the caller has to itself."""

    def __init__(
        self,
        runtime: Runtime,
        options: _options.Options,
        *,
        temperature: float | None = None,
        pinned: bool = False,
    ) -> None:
        self.runtime = runtime
        self._options = options
        self._temperature = temperature
        self._journals = Journals(runtime, options.task)
        self._examiner = Examiner(runtime, options, self._journals)
        self._disputed: tuple[Attempt, Journal] | None = None
        self._tried = Tried(runtime.workspace)
        self._router = None
        if runtime.settings[_options.AUTO_FUSE] and not pinned:
            self._router = "auto"
        self.result = Result(discarded=self._journals.discarded)

    async def run(self) -> Result:
        """Whatever ends this early, even cancellation, leaves the workspace as it was."""
        try:
            await self._prepare()
            await self._loop()
        except BaseException:
            # Not on a thread: a second cancellation must not cut a revert short.
            self._journals.take_back_all()
            raise
        if self.result.journal:
            self._journals.keep_all()
        else:
            await blocking.in_thread(self._journals.take_back_all, grace=None)
        return self.result

    async def _prepare(self) -> None:
        runtime, options, examiner = self.runtime, self._options, self._examiner
        runtime.emit(Progress("Looking over the workspace"))
        if unprotected := await blocking.in_thread(self._journals.snapshots.prepare, grace=None):
            limits = "CHIMERA_SNAPSHOT_FILE_MB, CHIMERA_SNAPSHOT_TOTAL_MB"
            names = _prompts.some(unprotected, 20)
            text = f"Too large or unreadable, so not restorable ({limits}): {names}."
            runtime.emit(Notice(text, "warning"))
        shown = await examiner.first_check()
        self.result.already_passed = examiner.already_passed
        self.result.model = options.model or await runtime.default_model()
        small = (await runtime.model_info(self.result.model)).small
        context = [item.text for item in await gather_context(runtime, options.task, "task")]
        async with examiner.holdout.hidden():
            brief = partial(_prompts.brief, runtime, options, shown, context, small)
            self._briefing = await blocking.in_thread(brief)
        self._repair = Repair.find(self._briefing, shown, options)
        await examiner.commission_tests(self.result.model)

    async def _loop(self) -> None:
        options, attempts = self._options, self.result.attempts
        await self._plan("")
        work = self._start("")
        while True:
            attempt = await self._attempt(work)
            attempts.append(attempt)
            await self._report(attempt)
            if _is_final(attempt) or attempt.number == options.max_attempts:
                await blocking.in_thread(partial(self._finish, attempt, work.journal), grace=None)
                return
            work = await self._next(work, attempt)

    def _start(self, feedback: str) -> _Work:
        return _Work(self._begin(), self._briefing.prompt(self.result.plan, feedback))

    def _begin(self) -> Journal:
        return self._journals.begin(f"attempt {len(self.result.attempts) + 1}")

    async def _next(self, work: _Work, attempt: Attempt) -> _Work:
        """Go on from an attempt that was not good enough, or take it back and start afresh."""
        options, attempts, journals = self._options, self.result.attempts, self._journals
        stalled = _has_stalled(attempts, fuzzy=options.stagnation_fuzzy)
        # A small model copies its own last answer, and a shortcut is nothing to build on.
        afresh = stalled or self._briefing.small or options.diff_feedback
        if attempt.status == "disputed":
            self._disputed = attempt, work.journal
        if afresh or attempt.status == "suspect":
            await blocking.in_thread(partial(journals.take_back, work.journal), grace=None)
            feedback = self._briefing.feedback(attempts, diffs=options.diff_feedback, stuck=stalled)
            if self._repair and attempt.status in ("failed", "unfinished"):
                if question := self._repair.question(attempt):
                    return _Work(self._begin(), question, self._repair)
                feedback += f"\n\n{self._repair.pointer()}"
            if stalled:
                self.runtime.emit(Notice("No progress: starting afresh, with a new approach."))
                await self._plan(feedback)
            return self._start(feedback)
        journal = work.journal
        if attempt.status == "disputed":
            journal = await blocking.in_thread(partial(self._set_aside, journal), grace=None)
        return replace(work, journal=journal, prompt=self._briefing.go_on(attempt))

    def _set_aside(self, journal: Journal) -> Journal:
        """Leave a journal as it is now, to fall back on, and return one to go on in."""
        self._journals.revert(journal)
        return self._journals.replay(journal, f"attempt {len(self.result.attempts) + 1}")

    def _finish(self, attempt: Attempt, journal: Journal) -> None:
        result = self.result
        result.final = attempt
        # A reviewer's opinion must not cost the user a change that passed the check.
        can_fall_back = self._disputed is not None and attempt.status != "blocked"
        if attempt.status in KEPT:
            result.journal, result.changed = journal, own_changes(journal)
        elif self._options.keep_workspace and not can_fall_back:
            result.journal = journal
        else:
            self._journals.take_back(journal)
            if journal.id in result.discarded:
                result.recover = journal.id
            if can_fall_back:
                self._fall_back()

    def _fall_back(self) -> None:
        assert self._disputed
        attempt, journal = self._disputed
        result = self.result
        if journal.id in result.discarded:
            result.discarded.remove(journal.id)
        if journal.redo(dry_run=True).kept:
            result.discarded.append(journal.id)
            return
        result.journal = self._journals.replay(journal, f"attempt {attempt.number} again")
        result.final, result.changed, result.recover = attempt, own_changes(result.journal), None
        self.runtime.emit(Notice(f"Going back to attempt {attempt.number}, which passed."))

    async def _report(self, attempt: Attempt) -> None:
        if attempt.output and not attempt.passed:
            tail = "\n".join(f"  {line}" for line in attempt.output.splitlines()[-20:])
            self.runtime.emit(Report("check", tail, {"output": attempt.output}))
        if attempt.reason:
            text = f"✗ Attempt {attempt.number}, {attempt.status}: {attempt.reason.rstrip('.')}."
            self.runtime.emit(Notice(text, "failure", about="attempt_failed"))
        await self.runtime.record(attempt)

    def _wants_plan(self) -> bool:
        if self._options.plan is not None:
            return self._options.plan
        return self._options.fuse or not self._briefing.small

    async def _plan(self, feedback: str) -> None:
        runtime, options = self.runtime, self._options
        if not self._wants_plan():
            return
        runtime.emit(Progress("Planning"))
        request = Request.of(
            self._briefing.prompt("", feedback),
            system=system_prompt(runtime, _prompts.PLANNER),
            model=options.model,
            max_tokens=100 if self._briefing.small and not options.fuse else None,
            thinking=None if options.thinking else False,
            stage="plan",
        )
        router = "fusion" if options.fuse else self._router
        try:
            reply = await runtime.complete(request, router=router)
        except (BudgetError, ContextError):
            return  # The attempt meets the same limit, and reports it.
        self.result.plan = reply.text.strip()
        if self.result.plan:
            runtime.emit(Report("plan", f"Plan:\n{self.result.plan}", {"plan": self.result.plan}))

    async def _attempt(self, work: _Work) -> Attempt:
        number = len(self.result.attempts) + 1
        self.runtime.emit(
            Notice(f"Attempt {number} of {self._options.max_attempts}", about="attempt")
        )
        async with self._examiner.holdout.hidden(work.journal) as view:
            agent = self._agent(view, number, work.journal)
            if work.repair:
                turn = await work.repair.ask(agent, work.prompt)
            else:
                turn = await agent.run(work.prompt, history=work.history)
        work.history += turn.messages
        work.calls += turn.calls
        # To a listener, an attempt that goes on means little without what came before it.
        turn = replace(turn, messages=list(work.history), calls=list(work.calls))
        return await self._examine(number, turn, work.journal)

    async def _examine(self, number: int, turn: TurnFinished, journal: Journal) -> Attempt:
        examine = partial(self._examiner.examine, number, turn, journal)
        if not self._briefing.small:
            return await examine(small=False)
        stale = await blocking.in_thread(partial(self._tried.note, number, journal))
        if self._repair:
            return await examine(small=True, futile=stale)
        # With no failing function in sight, the check may be about layout, as a formatter's is.
        attempt = await examine(small=True)
        if stale and attempt.status == "failed" and attempt.diff:
            return replace(attempt, reason=f"{stale}, and {attempt.reason}")
        return attempt

    def _agent(self, view: Runtime, number: int, journal: Journal) -> Agent:
        options = self._options
        agent = Agent(
            # Nothing unverified may be remembered.
            view.derive(memory=False),
            model=options.model,
            router=self._router,
            max_steps=options.max_steps or _STEPS,
            thinking=None if options.thinking else False,
            temperature=self._temperature,
            journal=journal,
            stage="act",
            inner=True,
        )
        if not self._briefing.small:
            return agent
        agent.max_steps = options.max_steps or _SMALL_MODEL_STEPS
        if options.verify:
            agent.enough = _wrote_something
        # A small model decodes greedily, and would only repeat itself.
        if number > 1:
            agent.temperature = _SECOND_TEMPERATURE if number == 2 else _LATER_TEMPERATURE
        return agent


def _is_final(attempt: Attempt) -> bool:
    """Whether another attempt would be pointless."""
    if attempt.status in ("verified", "unverified", "blocked"):
        return True
    # A model that has seen the cross-check's tests could only be fitted to them.
    if attempt.evidence.get("cross_check", {}).get("passed") is False:
        return True
    return attempt.turn is not None and attempt.turn.stop == "budget"


def _has_stalled(attempts: Sequence[Attempt], *, fuzzy: bool) -> bool:
    """Whether the last attempt is out of context or stuck, or ended as an earlier one did."""
    last = attempts[-1]
    assert last.turn
    if last.turn.stop in ("context", "stuck"):
        return True
    if last.turn.stop == "steps" and all(last.diff != other.diff for other in attempts[:-1]):
        return False  # It was cut off at work.
    return _prompts.repeats(attempts, fuzzy=fuzzy)


def _wrote_something(calls: Sequence[ToolFinished]) -> bool:
    return any(call.ok and call.diff for call in calls)
