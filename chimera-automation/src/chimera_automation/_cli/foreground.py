"""What the commands share: running a run in their own process, and saying how it ended."""

from __future__ import annotations

import sys
from typing import Any

import typer

from chimera.contracts import Outcome
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_automation import _approvals, _database, _presence, _runs
from chimera_automation._runs import Run, State
from chimera_automation._step import verdict

NO_WORKER = "No worker is running, so nothing starts by itself. Run `chimera worker`."


def inherited(runtime: Runtime) -> dict[str, Any]:
    """Return the limits of this command that its run must keep, wherever it goes on."""
    return {
        "max_usd": runtime.budget.left,
        "sources": list(runtime.ledger.sources),
        "write_region": list(runtime.write_region),
    }


async def go_on(runtime: Runtime, run: Run, *, single_card: bool = False) -> Outcome:
    """Run a leg in this process, unless the run has ended or waits for an answer."""
    if run.state is not State.PARKED and not run.state.ended:
        from chimera_automation._engine import Engine

        async with Engine(runtime) as engine:
            run = await engine.run(run, single_card=single_card)
    return outcome_of(runtime, run)


def outcome_of(runtime: Runtime, run: Run) -> Outcome:
    db = _database.of(runtime)
    results = {name: memo.get("result") for name, memo in _runs.memos(db, run.id).items()}
    steps = [
        {
            "name": name,
            **{key: result[key] for key in ("ok", "output", "reason")},
            **verdict(result["data"]),
        }
        for name, result in results.items()
        if result
    ]
    questions = _approvals.pending(db, run.id)
    data = {"run": run.id, "state": run.state.value, "steps": steps, "approvals": questions}
    if run.state is State.PARKED:
        return Outcome(False, reason="\n".join(map(question_text, questions)), data=data)
    if run.state in (State.NEW, State.QUEUED, State.RUNNING):
        return Outcome(False, reason=f"Another process is running {run.title}.", data=data)
    return Outcome(run.state is State.DONE, run.output, reason=run.reason, data=data)


def question_text(question: dict[str, Any]) -> str:
    id = question["id"]
    choices = f"`chimera approvals approve {id}`, or `deny`"
    if question["kind"] == "repeat":
        choices = (
            f"`chimera approvals approve {id}` runs it again; "
            "`skip` takes it as done, and `deny` as failed"
        )
    action = "".join(f"\n    {line}" for line in question["action"].split("\n"))
    return f"{id}  {question['job']} is parked: {question['reason']}{action}\n  {choices}."


def warn_without_worker(runtime: Runtime) -> None:
    if not _presence.workers(runtime):
        runtime.emit(Notice(NO_WORKER, "warning"))


def confirmed(question: str, yes: bool) -> bool:
    return yes or (sys.stdin.isatty() and typer.confirm(question, default=False, err=True))
