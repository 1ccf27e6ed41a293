"""`solve` as a capability, which the command, workflows, lanes and chat all run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chimera.contracts import Capability, Outcome, Router, Verifier
from chimera.errors import UsageError
from chimera.events import Notice, TaskFinished
from chimera_solve._options import SCHEMA, Options

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class Solve(Capability):
    name = "solve"
    description = "Change code, and keep the change only if a check passes."
    parameters = SCHEMA

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_solve import _result, _workspaces

        options = Options(**arguments)
        _validate(runtime, options)
        if options.verify == "auto" and options.verifier == "command":
            options = _with_found_check(runtime, options)
        runtime = runtime.derive(max_usd=options.max_usd)
        task = runtime.settings.redact(options.task)
        # A task that reached us in a tainted job may not be the user's own words.
        if not runtime.ledger.tainted:
            runtime.ledger.requests.append(task)
        result = await _workspaces.solve(runtime, options)
        assert result.final
        check = runtime.settings.redact(options.verify)
        finished = TaskFinished(
            task=task,
            verify=check or None,
            passed=result.final.passed,
            status=result.status,
            attempts=result.attempts,
            already_passed=result.already_passed,
            plan=result.plan,
            model=result.model,
            tainted=runtime.ledger.tainted,
            fused=options.fuse,
            remember=options.remember,
            evolve_skills=options.evolve_skills,
            collect=options.collect,
        )
        await runtime.record(finished)
        return _result.outcome(result, options, check)


def _validate(runtime: Runtime, options: Options) -> None:
    if not options.task.strip():
        raise UsageError("The task is empty. Say what to do.")
    if options.verify and not options.verify.strip():
        raise UsageError("--verify is empty. Give the command that checks the work.")
    if options.race and not options.verify:
        raise UsageError("--race needs --verify, which decides the winner.")
    if options.holdout and not options.verify:
        raise UsageError("--holdout needs a --verify that runs those tests.")
    if options.cross_check and not options.verify:
        raise UsageError("--cross-check needs --verify, which shows how tests are run.")
    if options.rubric and options.manager is False:
        raise UsageError("--rubric is the manager's, so it cannot go with --no-manager.")
    runtime.one(Verifier, options.verifier)
    if options.fuse or options.race or options.cross_check:
        runtime.one(Router, "fusion")
    if options.fuse and options.plan is False:
        runtime.emit(Notice("--fuse makes the plan, and --no-plan leaves none.", "warning"))
    if options.race and options.model:
        runtime.emit(Notice("--race takes its models from the panel, not --model.", "warning"))
    if options.keep_workspace and (options.isolate or options.race):
        text = "An isolated copy is never kept. --recover brings a failed attempt back."
        runtime.emit(Notice(text, "warning"))


def _with_found_check(runtime: Runtime, options: Options) -> Options:
    from chimera_solve._finding_check import find_check

    found = find_check(runtime.workspace, runtime.settings.environ.get("PATH", os.defpath))
    command = runtime.settings.redact(found.command)
    runtime.emit(Notice(f"The check, from {found.source}: {command}"))
    return replace(options, verify=found.command, verify_source=found.source)
