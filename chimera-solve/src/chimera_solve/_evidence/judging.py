"""The runs of a check that a verdict takes, and what follows from them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.errors import UsageError
from chimera_solve._evidence import byproducts, comparing
from chimera_solve._evidence.bench import Bench, Files
from chimera_solve._evidence.experiments import Experiments
from chimera_solve._evidence.footing import Footing
from chimera_solve._evidence.originals import Originals
from chimera_solve._evidence.records import Baseline, Check, Run, Status, Verdict
from chimera_solve._evidence.running import run_once
from chimera_solve._evidence.texts import few, mentions
from chimera_solve._evidence.tokens import tokenize
from chimera_solve._evidence.work import Edit, Work, sort_work

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal

# More than this is a build or an install, which would be slow to make anew for each run.
_MAX_LEFTOVERS = 200


async def take_baseline(runtime: Runtime, check: Check, journal: Journal) -> Baseline:
    """Run the check before any work. Raises `UsageError` if no change of the code could help."""
    footing = await blocking.in_thread(
        partial(Footing, runtime.workspace, check.command, check.task)
    )
    had_tests = await blocking.in_thread(lambda: any(footing.test_files()))
    run = await run_once(runtime, check, journal)
    if run.unusable:
        raise UsageError(run.unusable)
    return Baseline(check, run, footing, had_tests)


async def judge(runtime: Runtime, baseline: Baseline, journal: Journal) -> Verdict:
    """Judge the changes in `journal`, which stand in the workspace before and afterwards."""
    sort = partial(sort_work, runtime.workspace, baseline, journal)
    work = await blocking.in_thread(sort, grace=None)
    verdict = await _Trial(runtime, baseline, journal, work).verdict()
    edited = [edit.path for edit in work.byproducts if byproducts.is_dependency(edit.path)]
    if verdict.keeps and edited:
        await blocking.in_thread(partial(journal.restore, edited), grace=None)
    return verdict


class _Trial:
    def __init__(self, runtime: Runtime, baseline: Baseline, journal: Journal, work: Work) -> None:
        self._runtime, self._baseline, self._work = runtime, baseline, work
        self._bench = Bench(runtime, baseline.check, journal)
        self._originals = Originals(baseline, work)
        self._findings: dict[str, str] = {}

    async def verdict(self) -> Verdict:
        baseline, work, bench = self._baseline, self._work, self._bench
        if baseline.check.verifier != "command":
            # Another kind of verifier may be slow or paid for, and has no tests to experiment on.
            run = await bench.run("")
            return self._conclude(self._plain_status(run), run, run.reason)
        self._set_aside(baseline.run.created)
        bench.set_aside |= {edit.path: _as_checked_out(edit, baseline) for edit in work.byproducts}
        run = await bench.run("")
        if not run.ok:
            return await self._failure(run)
        self._set_aside(run.created)
        if reason := await self._objection(run):
            return self._conclude("suspect", run, reason)
        return await self._credit(run)

    def _plain_status(self, run: Run) -> Status:
        if not run.ok:
            return "failed"
        return "unverified" if self._baseline.run.ok else "verified"

    def _set_aside(self, leftovers: Iterable[str]) -> None:
        """No run may profit from what an earlier one left behind."""
        paths = set(leftovers) - {edit.path for edit in self._work.edits}
        if len(paths) <= _MAX_LEFTOVERS:
            self._bench.set_aside |= dict.fromkeys(paths)

    async def _failure(self, run: Run) -> Verdict:
        if paths := [edit.path for edit in self._work.byproducts]:
            self._bench.set_aside = {}
            if (await self._bench.run("with the files that no commit would carry")).ok:
                reason = (
                    f"the check passes only with {few(paths)}, which a commit would not carry. "
                    "Change the project's own source, and let the check build what it needs"
                )
                return self._conclude("suspect", run, reason)
        return self._conclude("failed", run, run.reason)

    async def _objection(self, run: Run) -> str:
        baseline, work = self._baseline, self._work
        if not baseline.run.ok and not work.edits and not work.other:
            return "the check passed although nothing was changed, so it passes by luck"
        if not baseline.check.allow_test_changes:
            if rewritten := self._rewritten_tests(run):
                return f"{few(rewritten)} changed while the check ran"
            if reason := await self._originals.objection(self._bench, run):
                return reason
            if self._originals.passed:
                self._findings["originals"] = "The original tests and settings pass too."
        prepare = partial(Experiments, baseline, work, self._bench, run)
        experiments = await blocking.in_thread(prepare)
        reason = await experiments.known_values()
        # For a check that passed before, the last run has to show that the new tests are news.
        if not reason and (not baseline.run.ok or self._bench.runs == 1):
            reason = await experiments.wrong_expectations() or await experiments.recited_answers()
            reason = reason or await experiments.disguise()
        self._findings |= experiments.findings
        if reason:
            return f"{reason}. Solve the task in general, not for these tests"
        return ""

    def _rewritten_tests(self, run: Run) -> list[str]:
        """The tests that the new code changed while they ran."""
        by_the_check = {*self._baseline.run.created, *self._baseline.run.rewritten}
        return [
            path
            for path in run.rewritten
            if path not in by_the_check and not self._baseline.footing.lints
            if PurePosixPath(path).suffix in (".py", ".js", ".ts", ".rb", ".sh")
            if self._baseline.is_test(path, "assert") and "dist/" not in path
        ]

    async def _credit(self, run: Run) -> Verdict:
        """The check passes honestly. Is that because of this change?"""
        before, work = self._baseline.run, self._work
        if before.ok:
            moved = comparing.moves(before, run)
            is_news = bool(moved["fixed"]) or await self._new_tests_need_the_code()
            return self._conclude("verified" if is_news else "unverified", run)
        if not self._bench.has_spare_run or work.other or work.byproducts:
            return self._conclude("verified", run)
        old: Files = {edit.path: edit.old for edit in work.edits}
        if not (await self._bench.run("without the change", old)).ok:
            self._findings["control"] = "Without the change, the check fails again."
            return self._conclude("verified", run)
        if any(self._could_matter(edit) for edit in work.edits):
            self._findings["control"] = "Without the change, the check passed too: it is unsteady."
            return self._conclude("unverified", run)
        reason = "the check also passes without the change, so it passes by luck"
        return self._conclude("suspect", run, reason)

    async def _new_tests_need_the_code(self) -> bool:
        old = self._originals.old_code_under_new_tests()
        if not old or not self._bench.has_spare_run:
            return False
        run = await self._bench.run("on the old code", old)
        if not run.ok:
            self._findings["control"] = "The new tests fail on the old code."
        return not run.ok

    def _could_matter(self, edit: Edit) -> bool:
        """Whether an edit changes more than comments, in a file that the failure could involve."""
        before, after = (
            [token.source for token in tokenize(text, edit.suffix) if token.kind != "newline"]
            for text in (edit.before, edit.after)
        )
        footing = self._baseline.footing
        clues = [footing.text, self._baseline.run.output, *dict(footing.test_files()).values()]
        is_involved = any(mentions(clue, PurePosixPath(edit.path).stem) for clue in clues)
        return before != after and not edit.is_prose and is_involved

    def _conclude(self, status: Status, run: Run, reason: str = "") -> Verdict:
        before = self._baseline.run
        if status == "failed":
            reason = reason or "the check failed"
        set_aside = [edit.path for edit in self._work.byproducts]
        changed_checks = [] if self._originals.passed else self._originals.changed
        evidence = {
            "check": self._runtime.settings.redact(self._baseline.check.command),
            **comparing.summary(before, run),
            "changed_checks": changed_checks,
            "set_aside": set_aside[:200],
            "experiments": self._findings,
            "suspicion": self._runtime.settings.redact(reason) if status == "suspect" else "",
            "runs": self._bench.runs,
        }
        lines = comparing.lines(before, run)
        if set_aside:
            lines.append(f"Judged without {few(set_aside)}, which a commit would not carry.")
        if self._findings and status != "suspect":
            lines.append(" ".join(self._findings.values()))
        reason = self._runtime.settings.redact(reason)
        return Verdict(status, reason, run.output, evidence, lines, changed_checks)


def _as_checked_out(edit: Edit, baseline: Baseline) -> bytes | None:
    """What a fresh checkout would hold. A product of the check is absent, so that it is built."""
    is_built = edit.path in baseline.run.created or edit.path in baseline.run.rewritten
    return None if is_built or byproducts.is_compiled(edit.new) else edit.old
