"""`chimera workflow`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_automation import _command_line, _database, _presence, _runs
from chimera_automation._cli import foreground
from chimera_automation._runs import Run, State


def workflow(
    file: Annotated[Path, typer.Argument(help="A YAML file with `name` and `steps`.")],
    workspace: cli.Workspace = Path(),
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="NAME=VALUE", help="An input; repeatable."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the last interrupted run of this file.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only validate the file.")] = False,
    queue: Annotated[bool, typer.Option("--queue", help="Leave the run to the workers.")] = False,
    max_usd: cli.MaxUsd = None,
    write_region: cli.WriteRegion = "",
    as_json: cli.Json = False,
) -> None:
    """Run a YAML workflow. Finished steps are kept, so that a crash loses none of them."""
    if resume and (inputs or check or queue or write_region or max_usd is not None):
        raise UsageError("--resume continues a run as it was started, so it takes no other flags.")
    given = _pairs(inputs or ())

    async def main(runtime: Runtime) -> Outcome:
        from chimera_automation import _workflow_file

        if resume:
            return await _run(runtime, _interrupted(runtime, file), file)
        orders = runtime.shared(_command_line.ORDERS, dict[str, str])
        parent = orders.get("run", "")
        if parent and not queue and (begun := await _begun(runtime, _runs.child_id(parent))):
            return await _run(runtime, begun, file)
        loaded = _workflow_file.load(runtime, file, given)
        if check:
            return Outcome(True, f"{file} is valid.")
        _presence.require_trust(runtime)
        if not queue and any(step.needs_default_model for step in loaded.steps):
            await runtime.default_model()
        spec = {"workflow": loaded.model_dump(by_alias=True), **foreground.inherited(runtime)}
        spec["body"] = orders.get("data", "").partition("\n")[2]  # Its first line names the hook.
        run = _runs.create(
            _database.of(runtime),
            "workflow",
            str(file.resolve()),
            title=f"workflow {loaded.name}",
            workspace=str(runtime.workspace),
            spec={**spec, "parent": "" if queue else parent},
            state=State.NEW if queue else State.PAUSED,
            id=parent and (f"{parent}-queued" if queue else _runs.child_id(parent)),
        )
        if not queue:
            return await _run(runtime, run, file)
        foreground.warn_without_worker(runtime)
        return Outcome(True, f"Queued {run.title} as {run.id}.", data={"run": run.id})

    cli.execute(
        main,
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
        write_region=write_region,
        narrated=True,
    )


def file_and_inputs(arguments: list[str]) -> tuple[Path, dict[str, str]] | None:
    """Return what this command would load for valid `arguments`, or None if it would resume."""
    app = typer.Typer(add_completion=False)
    app.command()(workflow)
    given = typer.main.get_command(app).make_context("workflow", arguments).params
    return None if given["resume"] else (Path(given["file"]), _pairs(given["inputs"] or ()))


def _pairs(inputs: Sequence[str]) -> dict[str, str]:
    if bad := [item for item in inputs if "=" not in item]:
        raise UsageError(f"--input takes NAME=VALUE, not {bad[0]}.")
    return dict(item.split("=", 1) for item in inputs)


async def _begun(runtime: Runtime, id: str) -> Run | None:
    """Return what an earlier try of a cron run began, once that try's process has let go of it."""
    db = _database.of(runtime)
    while (found := _runs.select(db, "id = ?", id)) and found[0].state is State.RUNNING:
        await asyncio.sleep(0.2)
        _presence.release_dead(runtime, db.now())
    return found[0] if found else None


def _interrupted(runtime: Runtime, file: Path) -> Run:
    _presence.release_dead(runtime, _database.of(runtime).now())
    runs = _runs.unfinished(_database.of(runtime), "workflow", str(file.resolve()))
    if not runs:
        raise UsageError(f"No run of {file} was interrupted. Drop --resume to start one.")
    run = ([run for run in runs if run.state is not State.RUNNING] or runs)[-1]
    runtime.emit(Notice(f"Resuming {run.title} in {run.workspace}, as the file was when it began."))
    return run


async def _run(runtime: Runtime, run: Run, file: Path) -> Outcome:
    try:
        return await foreground.go_on(runtime, run)
    except asyncio.CancelledError:
        runtime.emit(Notice(f"To go on: chimera workflow {file} --resume"))
        raise
