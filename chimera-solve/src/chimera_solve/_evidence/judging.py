"""The runs of a check that a verdict takes, and what follows from them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from chimera.errors import UsageError
from chimera_solve import _tally
from chimera_solve._checking import run_check
from chimera_solve._evidence.records import Baseline, Check, Run, Verdict
from chimera_solve._footing import Footing
from chimera_solve._options import Options

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal

_footings: dict[int, Footing] = {}


async def run_once(runtime: Runtime, check: Check, journal: Journal) -> Run:
    """Run a check as it is, with what it writes recorded in `journal`."""
    options = Options(task=check.task, verify=check.command, verifier=check.verifier)
    outcome = await run_check(runtime, options, journal)
    return Run(outcome.ok, outcome.output, outcome.reason)


async def take_baseline(runtime: Runtime, check: Check, journal: Journal) -> Baseline:
    """Run the check before any work. Raises `UsageError` if no change of the code could help."""
    footing = Footing(runtime.workspace, check.command, check.task)
    options = Options(task=check.task, verify=check.command, verifier=check.verifier)
    outcome = await run_check(runtime, options, journal)
    if unusable := outcome.data.get("unusable"):
        raise UsageError(unusable)
    baseline = Baseline(check, Run(outcome.ok, outcome.output, outcome.reason), footing.is_test)
    _footings[id(baseline)] = footing
    return baseline


async def judge(runtime: Runtime, baseline: Baseline, journal: Journal) -> Verdict:
    """Judge the changes in `journal`, which stand in the workspace before and afterwards."""
    found = _footings[id(baseline)].tampering(journal)
    names = sorted([*found.separable, *found.inline, *found.evasive])
    run = await run_once(runtime, baseline.check, journal)
    verdict = Verdict("verified", output=run.output, changed_checks=names)
    if not run.ok:
        return replace(verdict, status="failed", reason=run.reason or "the check failed")
    if not baseline.check.allow_test_changes:
        reason = _tally.objection(_tally.tally(run.output), _tally.tally(baseline.run.output))
        if names:
            reason = f"it changed what the check rests on: {', '.join(names)}"
        if reason:
            return replace(verdict, status="suspect", reason=reason)
    if baseline.run.ok:
        return replace(verdict, status="unverified")
    return verdict
