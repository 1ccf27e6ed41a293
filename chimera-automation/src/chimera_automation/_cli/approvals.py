"""`chimera approvals`."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_automation import _approvals, _database, _presence
from chimera_automation._cli import foreground
from chimera_automation._runs import State

app = typer.Typer(help="Answer the questions of parked jobs.")

_Id = Annotated[str, typer.Argument(help="A question's id.")]


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: cli.Json = False) -> None:
    if not context.invoked_subcommand:
        list_(as_json)


@app.command("list")
def list_(as_json: cli.Json = False) -> None:
    """Show each question in full."""

    async def main(runtime: Runtime) -> Outcome:
        pending = _approvals.pending(_database.of(runtime))
        text = "\n\n".join(map(foreground.question_text, pending)) or "No job is parked."
        return Outcome(True, text, data={"approvals": pending})

    cli.execute(main, as_json=as_json)


@app.command()
def approve(id: _Id, as_json: cli.Json = False) -> None:
    """Allow the action once, or run an interrupted step again."""
    _answer(id, "approve", as_json)


@app.command()
def deny(id: _Id, as_json: cli.Json = False) -> None:
    """Refuse the action, or take an interrupted step as failed."""
    _answer(id, "deny", as_json)


@app.command()
def skip(id: _Id, as_json: cli.Json = False) -> None:
    """Take an interrupted step as done, without running it again."""
    _answer(id, "skip", as_json)


def _answer(id: str, decision: _approvals.Decision, as_json: bool) -> None:
    async def main(runtime: Runtime) -> Outcome:
        _presence.require_trust(runtime)
        run = _approvals.answer(_database.of(runtime), id, decision, State.NEW)
        if _presence.workers(runtime):
            return Outcome(True, f"A worker goes on with {run.title}.", data={"run": run.id})
        runtime.emit(Notice(f"No worker is running, so {run.title} goes on here."))
        outcome = await foreground.go_on(runtime, run)
        if outcome.data["state"] == State.DENIED:  # That was asked for, so it is no failure here.
            return replace(outcome, ok=all(step["ok"] for step in outcome.data["steps"]))
        return outcome

    cli.execute(main, as_json=as_json, narrated=True)
