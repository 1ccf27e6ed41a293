"""Giving an attempt its status, from the check's verdict, how the turn ended, and the reviews."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from chimera import blocking, governed
from chimera.errors import UsageError
from chimera.events import Attempt, Notice, Progress, TurnFinished
from chimera_solve import _cross_check, _diffs, _manager
from chimera_solve._evidence import Baseline, Check, Run, judge, run_once, take_baseline
from chimera_solve._holdout import Holdout
from chimera_solve._journals import Journals, own_changes
from chimera_solve._result import KEPT, with_evidence

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal
    from chimera_solve._options import Options

_BLOCKED = re.compile(r"^[#*_`> ]*(?:BLOCKED\b|(?i:blocked)(?=[*_` ]*(?:[:—–-]\s|$)))\W*", re.M)
_SUSPECT_IN_GENERAL = (
    "the pass does not rest on a general solution. Solve the task in the project's own source, "
    "for any input, and leave tests, settings and dependencies as they are"
)


class Examiner:
    """Knows how things stood before the work, and judges each attempt against that."""

    def __init__(self, runtime: Runtime, options: Options, journals: Journals) -> None:
        self._runtime = runtime
        self._options = options
        self._journals = journals
        self._baseline: Baseline | None = None
        self._tests: _cross_check.Tests | None = None
        self.holdout = Holdout(runtime, journals)

    @property
    def already_passed(self) -> bool:
        return self._baseline is not None and self._baseline.run.ok

    async def first_check(self) -> Baseline | None:
        """Run the check, if there is one, and return what the model may know of the run.

        Raises `UsageError` if no change of the code could make it pass.
        """
        runtime, options = self._runtime, self._options
        if not options.verify:
            return None
        if options.verifier == "command":
            by_owner = Check.of(options).by_owner
            await governed.require(runtime, options.verify, name="verify", by_owner=by_owner)
        await blocking.in_thread(partial(self.holdout.find, options.holdout))
        runtime.emit(Progress(f"Running {options.verify}"))
        journal = self._journals.begin("the first check")
        baseline = self._baseline = await take_baseline(runtime, Check.of(options), journal)
        run = baseline.run
        if _sandbox_broke(run):
            tail = "\n".join(f"  {line}" for line in run.output.splitlines()[-8:])
            text = f"The sandbox breaks the check, so no model was called. {run.sandbox_note}"
            raise UsageError(f"{text}\n{tail.removesuffix(f'  {run.sandbox_note}')}".rstrip())
        if run.ok:
            text = "The check already passes, so only a new test can show that the task was done."
            runtime.emit(Notice(text, "warning"))
        else:
            runtime.emit(Notice(f"Before any change, {run.reason or 'the check fails'}."))
            if run.sandbox_note:
                runtime.emit(Notice(run.sandbox_note, "warning"))
        if not self.holdout.paths:
            return baseline
        visible = await self._visible_run()
        self.holdout.require_run(run, visible)
        return replace(baseline, run=visible)

    async def commission_tests(self, author: str) -> None:
        """With --cross-check, have a model other than `author` write tests, before any work."""
        if self._options.cross_check:
            arguments = (self._runtime, self._options, self._journals, self.holdout, author)
            self._tests = await _cross_check.write(*arguments)

    async def examine(
        self, number: int, turn: TurnFinished, journal: Journal, *, small: bool, futile: str = ""
    ) -> Attempt:
        """Judge the changes in `journal`, which stay in the workspace.

        `futile` is why they cannot pass, if that is known without running the check.
        """
        changed = own_changes(journal)
        diff = self._runtime.settings.redact(await blocking.in_thread(journal.diff))
        attempt = Attempt(number, passed=None, turn=turn, diff=diff, status="unverified")
        if why := _why_blocked(turn.text):
            return with_evidence(_refused(attempt, "blocked", why), blocked=why)
        if self._options.require_diff and not changed:
            reason = "nothing changed, and --require-diff asks for a change"
            attempt = _refused(attempt, "failed", reason)
        elif futile:
            attempt = _refused(attempt, "failed", futile)
        elif self._baseline:
            attempt = await self._check(attempt, self._baseline, journal)
        elif not changed and not turn.text.strip():
            attempt = _refused(attempt, "failed", "the model gave no answer and changed nothing")
        if turn.stop != "done":
            attempt = _cut_short(attempt, turn)
        if attempt.status in KEPT and self._wants_manager(small):
            attempt = await self._review(attempt, turn, journal)
        if attempt.status in KEPT and self._tests and self._baseline:
            attempt = await self._tests.examine(attempt, self._baseline)
        return attempt

    async def _check(self, attempt: Attempt, baseline: Baseline, journal: Journal) -> Attempt:
        verdict = await judge(self._runtime, baseline, journal)
        attempt = replace(
            attempt,
            status=verdict.status,
            passed=verdict.keeps,
            reason=verdict.reason,
            output=verdict.output,
            changed_checks=verdict.changed_checks,
            evidence={**verdict.evidence, "lines": list(verdict.lines)},
        )
        if not self.holdout.paths:
            return attempt
        attempt = with_evidence(attempt, self.holdout.line, holdout=self.holdout.paths)
        if verdict.keeps:
            return attempt
        # The model is told the reason and the output, so they come from a run without those tests.
        visible = await self._visible_run()
        attempt = replace(attempt, output=visible.output)
        if verdict.status == "suspect":
            attempt = with_evidence(attempt, f"Not told to the model: {verdict.reason}.")
            return replace(attempt, reason=_SUSPECT_IN_GENERAL)
        if visible.ok:
            return replace(attempt, reason="the visible tests pass, but held-out tests fail")
        return replace(attempt, reason=visible.reason or "the check failed")

    async def _visible_run(self) -> Run:
        async with self.holdout.hidden(), self._journals.scratch("a check") as journal:
            return await run_once(self._runtime, Check.of(self._options), journal)

    def _wants_manager(self, small: bool) -> bool:
        if self._options.manager is not None:
            return self._options.manager
        return self._options.rubric or not small

    async def _review(self, attempt: Attempt, turn: TurnFinished, journal: Journal) -> Attempt:
        self._runtime.emit(Progress("Reviewing"))
        diffs = await blocking.in_thread(partial(_diffs.of_journal, journal))
        objection = await _manager.objection(self._runtime, self._options, turn.text, diffs)
        if not objection:
            return attempt
        attempt = with_evidence(attempt, objection=objection)
        if attempt.passed:
            return replace(attempt, status="disputed", reason=objection)
        return _refused(attempt, "failed", objection)


def _refused(attempt: Attempt, status: str, reason: str) -> Attempt:
    return replace(attempt, status=status, passed=False, reason=reason)


def _cut_short(attempt: Attempt, turn: TurnFinished) -> Attempt:
    """Work that ran into a limit is unfinished, unless the check has shown what it is."""
    if attempt.status in ("verified", "suspect"):
        return with_evidence(attempt, turn.note, stopped=turn.stop)
    note = turn.note.rstrip(".")
    reason = note[:1].lower() + note[1:]
    if attempt.reason:
        reason += f", and {attempt.reason}"
    return with_evidence(_refused(attempt, "unfinished", reason), stopped=turn.stop)


def _why_blocked(answer: str) -> str:
    """The model's reason, if its answer takes the way out that it was offered."""
    found = _BLOCKED.search(answer)
    if not found:
        return ""
    reason = answer[found.end() :].strip() or answer[: found.start()].strip()
    return " ".join(reason.split())[:1000] or "the model gave no reason"


def _sandbox_broke(run: Run) -> bool:
    """Whether the check failed because of the sandbox, so that no change of the code would help."""
    refusal = run.refusal
    if run.ok or refusal is None or not refusal.certain:
        return False
    if refusal.kind == "write" and run.failing:
        # A runner that could not write its cache only warns. Its tests failed for other reasons.
        failures = "\n".join(test.trace for test in run.failing).lower()
        return any(sign in failures for sign in refusal.signs)
    return True
