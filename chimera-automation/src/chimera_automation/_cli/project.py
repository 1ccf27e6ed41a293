"""`chimera project`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.capabilities import DRIFT, Requirement
from chimera.contracts import Capability, Outcome
from chimera.errors import UsageError, did_you_mean
from chimera.runtime import Runtime
from chimera_automation import _approvals, _database, _presence, _project, _runs
from chimera_automation._cli import foreground
from chimera_automation._job import local_path
from chimera_automation._runs import Run, State

app = typer.Typer(help="Drive a workspace until a spec holds.", no_args_is_help=True)

_Name = Annotated[str, typer.Argument(help="The spec's name; by default, the latest project.")]
_NoRun = Annotated[bool, typer.Option("--no-run", help="Leave the work to `step` or `run`.")]


@app.command()
def start(
    spec: Annotated[Path, typer.Argument(help="A drift spec.")],
    workspace: cli.Workspace = Path(),
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve the plan.")] = False,
    no_run: _NoRun = False,
    model: cli.Model = "",
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Plan a card for each unmet requirement, and work through them once it is approved."""

    async def main(runtime: Runtime) -> Outcome:
        _presence.require_trust(runtime)
        runtime.one(Capability, "solve")
        path, db = spec.resolve(), _database.of(runtime)
        parsed = (await DRIFT.invoke(runtime, {"spec": str(path), "check": False})).data
        _project.plan(parsed["requirements"])
        if not model:
            await runtime.default_model()
        subject = f"{parsed['name']} in {runtime.workspace}"
        _runs.cancel(db, "project", subject, "the project was started again")
        stored = {"name": parsed["name"], "path": str(path), "digest": _project.digest(path)}
        run = _runs.create(
            db,
            "project",
            subject,
            title=f"project {parsed['name']}",
            workspace=str(runtime.workspace),
            spec={**stored, "approved": yes, "model": model, **foreground.inherited(runtime)},
            state=State.PAUSED,
        )
        return _later(run) if no_run and yes else await _go_on(runtime, run)

    cli.execute(main, workspace=workspace, max_usd=max_usd, as_json=as_json, narrated=True)


@app.command()
def status(name: _Name = "", as_json: cli.Json = False) -> None:
    """Show which requirements hold now, and what the project waits for."""

    async def main(runtime: Runtime) -> Outcome:
        run = _find(runtime, name)
        view = runtime.derive(workspace=local_path(runtime, run.workspace), quiet=True)
        view.project = view.workspace
        found = await _project.requirements(view, local_path(runtime, run.spec["path"]))
        waiting = foreground.outcome_of(runtime, run)
        met = sum(bool(item["met"]) for item in found)
        rows = [(_mark(item), item["id"], item["text"] or "") for item in found]
        head = f"{run.title} in {run.workspace}: {run.state}, {met} of {len(found)} met"
        text = "\n".join(filter(None, (head, cli.table(rows), waiting.reason)))
        return Outcome(True, text, data={**waiting.data, "requirements": found})

    cli.execute(main, as_json=as_json)


@app.command()
def step(name: _Name = "", as_json: cli.Json = False) -> None:
    """Work the next card, and stop."""
    cli.execute(lambda r: _continue(r, name, single_card=True), as_json=as_json, narrated=True)


@app.command()
def run(name: _Name = "", as_json: cli.Json = False) -> None:
    """Work until the spec holds or a question comes. After an end, try what is unmet anew."""
    cli.execute(lambda r: _continue(r, name, single_card=False), as_json=as_json, narrated=True)


@app.command()
def approve(name: _Name = "", no_run: _NoRun = False, as_json: cli.Json = False) -> None:
    """Approve the plan or the item that the project waits on, and go on."""
    cli.execute(lambda r: _answer(r, name, "approve", no_run), as_json=as_json, narrated=True)


@app.command()
def deny(name: _Name = "", no_run: _NoRun = False, as_json: cli.Json = False) -> None:
    """Refuse the plan, which ends the project, or an item, which is then left out."""
    cli.execute(lambda r: _answer(r, name, "deny", no_run), as_json=as_json, narrated=True)


def _mark(item: Requirement) -> str:
    if item["met"]:
        return "✓"
    return "✗" if item["required"] else "-"


def _find(runtime: Runtime, name: str) -> Run:
    _presence.require_trust(runtime)
    _presence.release_dead(runtime, _database.of(runtime).now())
    runs = _runs.select(_database.of(runtime), "kind = 'project' ORDER BY number DESC")
    for found in runs:
        if name in ("", found.id, found.spec["name"]):
            return found
    hint = did_you_mean(name, {found.spec["name"] for found in runs})
    remedy = hint or " Begin one with `chimera project start SPEC`."
    raise UsageError(f"There is no project{f' {name}' if name else ''}.{remedy}")


async def _continue(runtime: Runtime, name: str, *, single_card: bool) -> Outcome:
    found, db = _find(runtime, name), _database.of(runtime)
    if found.state.ended:
        planned = _runs.memo(db, found.id, "plan").get("result", {})
        # Only a plan that the owner saw stays approved, and it is only seen if it had work in it.
        seen = any(not item["met"] for item in planned.get("data", {}).get("requirements", ()))
        limit = found.spec["max_usd"]
        spec = {
            **found.spec,
            "approved": found.spec["approved"] or seen,
            "max_usd": limit and max(0.0, limit - found.usd),
        }
        same = {"title": found.title, "workspace": found.workspace}
        found = _runs.create(db, "project", found.subject, **same, spec=spec, state=State.PAUSED)
    return await _go_on(runtime, found, single_card=single_card)


async def _answer(
    runtime: Runtime, name: str, decision: _approvals.Decision, no_run: bool
) -> Outcome:
    found, db = _find(runtime, name), _database.of(runtime)
    if not (questions := _approvals.pending(db, found.id)):
        raise UsageError(f"{found.title} waits for no answer. See `chimera project status`.")
    found = _approvals.answer(db, questions[0]["id"], decision, State.PAUSED)
    if questions[0]["kind"] == "plan" and decision == "deny":
        _runs.move(db, found, State.DENIED, "the plan was denied")
        return Outcome(True, f"The plan of {found.title} is denied. Nothing was changed.")
    return _later(found) if no_run else await _go_on(runtime, found)


async def _go_on(runtime: Runtime, run: Run, *, single_card: bool = False) -> Outcome:
    """Pausing is what a project is meant to do, so it is no failure."""
    outcome = await foreground.go_on(runtime, run, single_card=single_card)
    if outcome.data["state"] == State.PAUSED:
        worked = outcome.data["steps"][-2:][:1]  # The card's step: the last one is its check.
        ok = all(step["ok"] for step in worked)
        return Outcome(ok, _later(run).output, data=outcome.data)
    for question in outcome.data["approvals"]:
        if question["kind"] in ("plan", "risk"):
            text = (
                f"Paused, because {question['reason']}:\n{question['action']}\n"
                "Answer with `chimera project approve` or `chimera project deny`."
            )
            return replace(outcome, ok=True, output=text, reason="")
    return outcome


def _later(run: Run) -> Outcome:
    text = f"{run.title} is paused. Go on with `chimera project step` or `chimera project run`."
    return Outcome(True, text, data={"run": run.id, "state": State.PAUSED.value})
