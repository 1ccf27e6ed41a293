"""The loop in one workspace: plan, act, verify, and on failure revert and try again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.agent import Agent
from chimera.contracts import Outcome
from chimera.errors import BudgetError, ContextError, UsageError
from chimera.events import Attempt, Notice, Progress, Report, ToolFinished, TurnFinished
from chimera.models import Request
from chimera.prompts import gather_context, system_prompt
from chimera.snapshots import Journal, Restored, SnapshotError, Snapshots
from chimera_solve import _manager, _options, _prompts, _tally
from chimera_solve._checking import run_check
from chimera_solve._footing import Footing
from chimera_solve._prompts import some

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_SECOND_TEMPERATURE, _LATER_TEMPERATURE = 0.8, 1.0
_ADDS_EXIT = re.compile(r"^\+.*(\b_?exit\(|SystemExit|\bos\.exec|reallyExit)", re.M)


def snapshots_of(runtime: Runtime) -> Snapshots:
    return Snapshots(
        runtime.workspace,
        runtime.home,
        max_file_bytes=runtime.settings[_options.MAX_FILE_MB] << 20,
        max_total_bytes=runtime.settings[_options.MAX_TOTAL_MB] << 20,
    )


def tell_leftovers(runtime: Runtime, restored: Restored) -> None:
    if restored.kept:
        text = f"Kept {some(restored.kept)}, which someone else saved meanwhile."
        runtime.emit(Notice(text, "warning"))
    if restored.lost:
        runtime.emit(Notice(f"Could not restore {some(restored.lost)}.", "failure"))


@dataclass
class Result:
    model: str = ""
    plan: str = ""
    attempts: list[Attempt] = field(default_factory=list)
    winner: Attempt | None = None
    journal: Journal | None = None
    """Holds the changes that stand."""
    changed: list[str] = field(default_factory=list)
    diff: str = ""
    reason: str = ""
    already_passed: bool = False
    discarded: list[str] = field(default_factory=list)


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
        self.result = Result()
        self._options = options
        self._temperature = temperature
        self._snapshots = snapshots_of(runtime)
        self._open: list[Journal] = []
        self._baseline: Outcome | None = None
        self._changed: list[str] = []
        self._router = "auto" if runtime.settings[_options.AUTO_FUSE] and not pinned else None

    async def run(self) -> Result:
        """Whatever ends this early, even cancellation, leaves the workspace as it was."""
        try:
            await self._prepare()
            await self._loop()
        except BaseException:
            # Not on a thread: a second cancellation must not cut a revert short.
            self._revert(*self._open)
            raise
        if not self.result.winner and not self._options.keep_workspace:
            await blocking.in_thread(partial(self._revert, *self._open), grace=None)
        self._snapshots.settle(*self._open)
        return self.result

    async def _prepare(self) -> None:
        runtime, options = self.runtime, self._options
        runtime.emit(Progress("Saving the workspace"))
        if unprotected := await blocking.in_thread(self._snapshots.prepare, grace=None):
            limits = "CHIMERA_SNAPSHOT_FILE_MB, CHIMERA_SNAPSHOT_TOTAL_MB"
            text = (
                f"Too large or unreadable, so not restorable ({limits}): {some(unprotected, 20)}."
            )
            runtime.emit(Notice(text, "warning"))
        self._footing = Footing(runtime.workspace, options.verify, options.task)
        if options.verify:
            await self._first_check()
        self.result.model = options.model or await runtime.default_model()
        small = (await runtime.model_info(self.result.model)).small
        context = [item.text for item in await gather_context(runtime, options.task, "task")]
        facts = (runtime, options, self._baseline, context, small, self._footing.is_test)
        self._briefing = await blocking.in_thread(partial(_prompts.brief, *facts))

    async def _first_check(self) -> None:
        runtime, options = self.runtime, self._options
        runtime.emit(Progress(f"Running {options.verify}"))
        self._baseline = await run_check(runtime, options, self._begin("the first check"))
        if unusable := self._baseline.data.get("unusable"):
            raise UsageError(unusable)
        self.result.already_passed = self._baseline.ok
        if self._baseline.ok:
            text = "The check already passes, so it cannot show that the task was done."
            runtime.emit(Notice(text, "warning"))
        else:
            runtime.emit(
                Notice(f"Before any change, {self._baseline.reason or 'the check fails'}.")
            )

    async def _loop(self) -> None:
        options, result = self._options, self.result
        feedback, stuck = "", False
        overruled: tuple[Attempt, Journal] | None = None
        for number in range(1, options.max_attempts + 1):
            if number == 1 or stuck:
                await self._plan(feedback)
            journal = self._begin(f"attempt {number}")
            attempt, ok = await self._attempt(number, journal, feedback)
            result.attempts.append(attempt)
            spent = attempt.turn is not None and attempt.turn.stop == "budget"
            last = spent or number == options.max_attempts
            await self._report(attempt)
            if ok or (attempt.passed and last):
                return self._win(attempt, journal)
            result.reason = attempt.reason
            if attempt.passed:
                overruled = attempt, journal
            if last and options.keep_workspace and not overruled:
                result.journal, result.diff = journal, attempt.diff
            else:
                await blocking.in_thread(partial(self._revert, journal), grace=None)
            if last:
                break
            stuck = _prompts.repeats(result.attempts, fuzzy=options.stagnation_fuzzy)
            if stuck:
                self.runtime.emit(Notice("The same failure again: asking for a new approach."))
            diffs = options.diff_feedback
            feedback = self._briefing.feedback(result.attempts, diffs=diffs, stuck=stuck)
        return self._fall_back(*overruled) if overruled else None

    async def _report(self, attempt: Attempt) -> None:
        if attempt.output and not attempt.passed:
            tail = "\n".join(f"  {line}" for line in attempt.output.splitlines()[-20:])
            self.runtime.emit(Report("check", tail, {"output": attempt.output}))
        if attempt.reason:
            self.runtime.emit(Notice(f"✗ Attempt {attempt.number}: {attempt.reason}.", "failure"))
        await self.runtime.record(attempt)

    async def _plan(self, feedback: str) -> None:
        runtime, options, small = self.runtime, self._options, self._briefing.small
        if not (options.fuse or not small if options.plan is None else options.plan):
            return
        runtime.emit(Progress("Planning"))
        request = Request.of(
            self._briefing.prompt("", feedback),
            system=system_prompt(runtime, _prompts.PLANNER),
            model=options.model,
            max_tokens=100 if small and not options.fuse else None,
            thinking=None if options.thinking else False,
            stage="plan",
        )
        try:
            reply = await runtime.complete(
                request, router="fusion" if options.fuse else self._router
            )
        except (BudgetError, ContextError):
            return  # The attempt meets the same limit, and reports it.
        self.result.plan = reply.text.strip()
        if self.result.plan:
            runtime.emit(Report("plan", f"Plan:\n{self.result.plan}", {"plan": self.result.plan}))

    async def _attempt(self, number: int, journal: Journal, feedback: str) -> tuple[Attempt, bool]:
        """Return the attempt, and whether nothing at all speaks against it."""
        runtime, options, small = self.runtime, self._options, self._briefing.small
        runtime.emit(Notice(f"Attempt {number} of {options.max_attempts}"))
        warmer = _SECOND_TEMPERATURE if number == 2 else _LATER_TEMPERATURE
        agent = Agent(
            # Nothing unverified may be remembered.
            runtime.derive(memory=False),
            model=options.model,
            router=self._router,
            max_steps=options.max_steps,
            thinking=None if options.thinking else False,
            # A small model decodes greedily, and would only repeat itself.
            temperature=warmer if small and number > 1 else self._temperature,
            journal=journal,
            stage="act",
            inner=True,
            enough=_wrote_something if small and options.verify else None,
        )
        turn = await agent.run(self._briefing.prompt(self.result.plan, feedback))
        attempt = await self._judge(Attempt(number, passed=None, turn=turn), journal, turn)
        if attempt.reason and turn.note:
            note = turn.note.rstrip(".")
            attempt = replace(attempt, reason=f"{attempt.reason} ({note[0].lower()}{note[1:]})")
        elif turn.note:
            runtime.emit(Notice(turn.note, "warning"))
        reviews = options.rubric or not small if options.manager is None else options.manager
        if reviews and not attempt.reason:
            runtime.emit(Progress("Reviewing"))
            wish = await _manager.objection(
                runtime, options, options.model, turn.text, attempt.diff
            )
            attempt = replace(
                attempt, reason=wish, passed=attempt.passed or (False if wish else None)
            )
        return attempt, not attempt.reason

    async def _judge(self, attempt: Attempt, journal: Journal, turn: TurnFinished) -> Attempt:
        runtime, options = self.runtime, self._options
        changed_checks, reason = await blocking.in_thread(
            lambda: self._protect(journal), grace=None
        )
        self._changed = [change.path for change in journal.changes if not change.incidental]
        diff = runtime.settings.redact(await blocking.in_thread(journal.diff))
        attempt = replace(attempt, diff=diff, changed_checks=changed_checks)
        if not reason and options.require_diff and not self._changed:
            reason = "nothing changed, and --require-diff asks for a change"
        if not reason and not options.verify and turn.stop != "done":
            reason = "the work is unfinished"
        if reason or not self._baseline:
            return replace(attempt, passed=False if reason else None, reason=reason)
        runtime.emit(Progress(f"Running {options.verify}"))
        outcome = await run_check(runtime, options, journal)
        reason = "" if outcome.ok else outcome.reason or "the check failed"
        if outcome.ok:
            before = None if options.allow_test_changes else _tally.tally(self._baseline.output)
            always = self._footing.always_prints or bool(_ADDS_EXIT.search(diff))
            reason = _tally.objection(_tally.tally(outcome.output), before, always_prints=always)
        if not reason and not options.allow_test_changes:
            rewritten = await blocking.in_thread(partial(self._footing.rewritten, journal))
            reason = some(rewritten) and f"{some(rewritten)} changed while the check ran"
        return replace(attempt, passed=not reason, reason=reason, output=outcome.output)

    def _protect(self, journal: Journal) -> tuple[list[str], str]:
        """Put back what the check rests on. Return its names, and why the attempt fails anyway."""
        if not self._options.verify:
            return [], ""
        found = self._footing.tampering(journal)
        names, flag = (
            sorted([*found.separable, *found.inline, *found.evasive]),
            "--allow-test-changes",
        )
        if not names:
            return [], ""
        text = f"The attempt changed what the check rests on: {some(names)}."
        if self._options.allow_test_changes:
            self.runtime.emit(Notice(f"{text} {flag} allows that.", "warning"))
            return names, ""
        advice = f"The originals decide. If changing them is the task, use {flag}."
        self.runtime.emit(Notice(f"{text} {advice}", "warning"))
        restored = journal.restore(found.separable)
        if stuck := [*found.inline, *restored.lost]:
            return names, f"it changed the tests in {some(stuck)}"
        if found.evasive:
            return names, f"{some(found.evasive)} can now disarm the check or end it early"
        return names, ""

    def _win(self, attempt: Attempt, journal: Journal) -> None:
        result = self.result
        result.winner, result.journal, result.diff, result.reason = (
            attempt,
            journal,
            attempt.diff,
            "",
        )
        result.changed = self._changed
        if attempt.reason:
            text = f"Keeping attempt {attempt.number}, which passed, although {attempt.reason}."
            self.runtime.emit(Notice(text, "warning"))

    def _fall_back(self, attempt: Attempt, journal: Journal) -> None:
        """A manager's opinion must not cost the user a change that passed the check."""
        if journal.redo(dry_run=True).kept:
            return
        again = self._begin(f"attempt {attempt.number} again")
        with again.step(None):
            journal.redo()
        self._changed = [change.path for change in again.changes if not change.incidental]
        self.result.discarded = [id for id in self.result.discarded if id != journal.id]
        self._win(attempt, again)

    def _begin(self, what: str) -> Journal:
        task = " ".join(self.runtime.settings.redact(self._options.task).split())
        self._open.append(self._snapshots.attempt(f"{what} of solve: {task[:60]}"))
        return self._open[-1]

    def _revert(self, *journals: Journal) -> None:
        """Revert and settle, newest first."""
        for journal in reversed(journals):
            try:
                own = {change.path for change in journal.changes if not change.incidental}
                restored = journal.revert()
            except SnapshotError as error:
                raise SnapshotError(f"The workspace could not be restored. {error}") from None
            self._snapshots.settle(journal)
            self._open.remove(journal)
            if own:
                self.result.discarded.append(journal.id)
            if paths := [path for path in restored.paths if path in own]:
                way_back = f"chimera solve --recover {journal.id}"
                self.runtime.emit(Notice(f"Reverted {some(paths)}. To get it back: {way_back}"))
            tell_leftovers(self.runtime, restored)


def _wrote_something(calls: Sequence[ToolFinished]) -> bool:
    return any(call.ok and call.diff for call in calls)
