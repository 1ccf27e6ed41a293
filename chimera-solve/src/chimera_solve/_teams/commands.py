"""`chimera crew`, `lifecycle` and `meta`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime

_Task = Annotated[str, typer.Argument(help="What to do; `-` reads it from standard input.")]
_MaxSteps = Annotated[int, typer.Option(min=1, help="The most model calls for one agent.")]


def _text(task: str) -> str:
    text = cli.piped_input() if task == "-" else task
    if not text.strip():
        raise UsageError("The task is empty. Say what to do.")
    return text


def crew(
    task: _Task,
    workspace: cli.Workspace = Path(),
    model: cli.Model = "",
    fuse: Annotated[bool, typer.Option("--fuse", help="Every role answers by fusion.")] = False,
    agents: Annotated[
        list[str] | None,
        typer.Option("--agent", metavar="NAME", help="Add a saved agent; may be repeated."),
    ] = None,
    max_steps: _MaxSteps = 8,
    max_usd: cli.MaxUsd = None,
    write_region: cli.WriteRegion = "",
    as_json: cli.Json = False,
) -> None:
    """Put a team of role agents on a task, and have a supervisor sum up."""
    arguments = {"task": _text(task), "model": model, "fuse": fuse, "max_steps": max_steps}
    cli.execute(
        lambda runtime: runtime.invoke("crew", {**arguments, "agents": agents or []}),
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
        write_region=write_region,
    )


def lifecycle(
    task: _Task,
    verify: Annotated[str, typer.Option(metavar="CMD", help="The check; it must exit with 0.")],
    workspace: cli.Workspace = Path(),
    model: cli.Model = "",
    fuse: Annotated[bool, typer.Option("--fuse", help="Plan and review by fusion.")] = False,
    max_attempts: Annotated[int, typer.Option(min=1, help="The most builds.")] = 3,
    max_steps: Annotated[
        int | None, typer.Option(min=1, help="The most model calls a build (50; small models 8).")
    ] = None,
    max_usd: cli.MaxUsd = None,
    write_region: cli.WriteRegion = "",
    as_json: cli.Json = False,
) -> None:
    """Plan, build, test and review a task. Only the check makes it a success."""
    if not verify.strip():
        raise UsageError("--verify is empty. Give the command that checks the work.")
    arguments = {"task": _text(task), "verify": verify, "model": model, "fuse": fuse}
    limits = {"max_attempts": max_attempts, "max_steps": max_steps}
    cli.execute(
        lambda runtime: runtime.invoke("lifecycle", {**arguments, **limits}),
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
        write_region=write_region,
        narrated=True,
    )


def meta(
    task: Annotated[str, typer.Argument(help="The job that the agent is for.")] = "",
    save: Annotated[bool, typer.Option("--save", help="Keep the design.")] = False,
    name: Annotated[str, typer.Option(help="A name in place of the model's choice.")] = "",
    force: Annotated[bool, typer.Option("--force", help="Replace one of that name.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Show the saved agents.")] = False,
    remove: Annotated[str, typer.Option(metavar="NAME", help="Delete a saved agent.")] = "",
    model: cli.Model = "",
    fuse: Annotated[bool, typer.Option("--fuse", help="Design it by fusion.")] = False,
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Design a specialised agent, for `agent --as`, `crew --agent` or a kanban lane."""
    if (listing or remove) and task:
        raise UsageError("--list and --remove take no task.")
    job = "" if listing or remove else _text(task)

    async def main(runtime: Runtime) -> Outcome:
        from chimera_solve._teams import saved

        if remove:
            saved.path_of(runtime, remove).unlink()
            return Outcome(True, f"Removed {remove}.")
        if listing:
            designs = [saved.load(runtime, each) for each in saved.names(runtime)]
            text = "\n\n".join(map(str, designs)) or "No agent is saved."
            return Outcome(True, text, data={"agents": [d.model_dump() for d in designs]})
        choices = {"save": save, "name": name, "force": force, "model": model, "fuse": fuse}
        return await runtime.invoke("meta", {"task": job, **choices})

    cli.execute(main, max_usd=max_usd, as_json=as_json)
