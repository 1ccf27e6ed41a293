"""`solve` as a capability, which the command, workflows, lanes and chat all run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from chimera.contracts import Capability, Outcome, Router, Verifier
from chimera.errors import UsageError
from chimera.events import Notice, TaskFinished
from chimera_solve._options import SCHEMA, Options

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_solve._attempts import Result


class Solve(Capability):
    name = "solve"
    description = "Change code, and keep the change only if a check passes."
    parameters = SCHEMA

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_solve import _workspaces

        options = Options(**arguments)
        _validate(runtime, options)
        runtime = runtime.derive(max_usd=options.max_usd)
        task = runtime.settings.redact(options.task)
        # A task that reached us in a tainted job may not be the user's own words.
        if not runtime.ledger.tainted:
            runtime.ledger.requests.append(task)
        where = _workspaces.isolated if options.isolate else _workspaces.in_place
        result = await (_workspaces.race if options.race else where)(runtime, options)
        finished = TaskFinished(
            task=task,
            verify=runtime.settings.redact(options.verify) or None,
            passed=result.winner.passed if result.winner else False,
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
        return _outcome(finished, result)


def _validate(runtime: Runtime, options: Options) -> None:
    if not options.task.strip():
        raise UsageError("The task is empty. Say what to do.")
    if options.verify and not options.verify.strip():
        raise UsageError("--verify is empty. Give the command that checks the work.")
    if options.race and not options.verify:
        raise UsageError("--race needs --verify, which decides the winner.")
    if options.rubric and options.manager is False:
        raise UsageError("--rubric is the manager's, so it cannot go with --no-manager.")
    runtime.one(Verifier, options.verifier)
    if options.fuse or options.race:
        runtime.one(Router, "fusion")
    if options.fuse and options.plan is False:
        runtime.emit(Notice("--fuse makes the plan, and --no-plan leaves none.", "warning"))
    if options.race and options.model:
        runtime.emit(Notice("--race takes its models from the panel, not --model.", "warning"))
    if options.keep_workspace and (options.isolate or options.race):
        text = "An isolated copy is never kept. --recover brings a failed attempt back."
        runtime.emit(Notice(text, "warning"))


def _outcome(finished: TaskFinished, result: Result) -> Outcome:
    winner, count = result.winner, len(result.attempts)
    last = winner or (result.attempts[-1] if result.attempts else None)
    if winner is None:
        state = (
            "The last attempt is left in the workspace." if result.journal else "Nothing was kept."
        )
        summary = f"Failed after {count} attempt{'s' * (count != 1)}: {result.reason}. {state}"
    elif winner.passed:
        summary = f"Verified: `{finished.verify}` passed on attempt {winner.number}."
        if result.already_passed:
            summary += " It also passed before."
        if winner.changed_checks:
            names = ", ".join(winner.changed_checks)
            allowed = set(winner.changed_checks) & set(result.changed)
            summary += f" Changes to {names} were {'allowed' if allowed else 'put back first'}."
    else:
        summary = "Unverified: no check was run. Give --verify COMMAND to have one decide."
    if winner and not result.changed:
        summary += " No file changed."
    answer = winner.turn.text.strip() if winner and winner.turn else ""
    data = {
        "summary": summary,
        "answer": answer,
        "verified": bool(winner and winner.passed),
        "already_passed": result.already_passed,
        "attempts": count,
        "model": result.model,
        "changed": result.changed,
        "changed_checks": sorted({path for a in result.attempts for path in a.changed_checks}),
        "diff": result.diff if result.journal else "",
        "check_output": last.output if last else "",
        "journal": result.journal.id if result.journal else None,
        "discarded": result.discarded,
    }
    output = "\n\n".join(filter(None, (answer, summary)))
    return Outcome(winner is not None, output, reason=result.reason, data=data)
