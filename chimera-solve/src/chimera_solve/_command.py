"""`chimera solve`."""

from __future__ import annotations

import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera_solve._options import ARGUMENTS
from chimera_solve._result import KEPT


def _flag(names: str, help: str) -> Any:
    return typer.Option(names, help=help, show_default=False)


def solve(
    context: typer.Context,
    task: Annotated[str, typer.Argument(help="What to do; `-` reads it from standard input.")] = "",
    verify: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="The check, which must exit with 0; `auto` finds it."),
    ] = None,
    workspace: cli.Workspace = Path(),
    model: cli.Model = "",
    max_attempts: Annotated[int, typer.Option(min=1, help="The most attempts.")] = 3,
    max_steps: Annotated[
        int | None,
        typer.Option(min=1, help="The most model calls in an attempt (50; 8 for small models)."),
    ] = None,
    max_usd: cli.MaxUsd = None,
    plan: Annotated[
        bool | None, _flag("--plan/--no-plan", "Plan first (default, except for small models).")
    ] = None,
    manager: Annotated[
        bool | None,
        _flag("--manager/--no-manager", "Review the work (default, except for small models)."),
    ] = None,
    rubric: Annotated[
        bool, _flag("--rubric", "Review instructions, then facts, then reasoning.")
    ] = False,
    thinking: Annotated[
        bool, _flag("--thinking/--no-thinking", "Let the model reason before it answers.")
    ] = True,
    require_diff: Annotated[bool, _flag("--require-diff", "No change is a failure.")] = False,
    keep_workspace: Annotated[
        bool, _flag("--keep-workspace", "Leave the last failed attempt in place.")
    ] = False,
    diff_feedback: Annotated[
        bool, _flag("--diff-feedback", "Retry afresh, with the diff as a path not to retake.")
    ] = False,
    stagnation_fuzzy: Annotated[
        bool, _flag("--stagnation-fuzzy", "Count similar failures as the same failure.")
    ] = False,
    allow_test_changes: Annotated[
        bool, _flag("--allow-test-changes", "Let the work change what the check rests on.")
    ] = False,
    strict: Annotated[bool, _flag("--strict", "Exit with 0 only if the work is verified.")] = False,
    holdout: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Hide these tests from the model; may be repeated."),
    ] = None,
    cross_check: Annotated[
        bool, _flag("--cross-check", "Have another panel model write tests from the task alone.")
    ] = False,
    isolate: Annotated[
        bool, _flag("--isolate", "Work in a throwaway copy, and merge on success.")
    ] = False,
    race: Annotated[
        bool, _flag("--race", "Each panel model tries in its own copy; the first to pass wins.")
    ] = False,
    fuse: Annotated[bool, _flag("--fuse", "Make the plan by fusion.")] = False,
    verifier: Annotated[
        str, typer.Option(metavar="NAME", help="The verifier that is given --verify.")
    ] = "command",
    write_region: cli.WriteRegion = "",
    guard: cli.Guard = False,
    taint: cli.Taint = False,
    remember: Annotated[
        bool, _flag("--remember/--no-remember", "Keep a memory of a verified success.")
    ] = True,
    evolve_skills: Annotated[
        bool, _flag("--evolve-skills/--no-evolve-skills", "Propose skills from repeated successes.")
    ] = True,
    collect: Annotated[bool, _flag("--collect/--no-collect", "Log the run's trajectory.")] = True,
    discarded: Annotated[
        bool, _flag("--discarded", "List what was reverted in this workspace, and exit.")
    ] = False,
    recover: Annotated[
        str, typer.Option(metavar="ID", help="Bring back what a revert discarded, and exit.")
    ] = "",
    as_json: cli.Json = False,
) -> None:
    """Change code, and keep the change only if a check passes."""
    if (discarded or recover) and task:
        raise UsageError("--discarded and --recover take no task.")
    if verify is not None and not verify.strip():
        raise UsageError("--verify is empty. Give the command that checks the work.")
    arguments = {field.name: context.params[field.name] for field in ARGUMENTS}
    arguments |= {"task": cli.piped_input() if task == "-" else task, "max_usd": None}
    arguments["holdout"] = holdout or []

    async def main(runtime: Runtime) -> Outcome:
        if discarded or recover:
            return await _recover(runtime, recover) if recover else _discarded(runtime)
        outcome = await runtime.invoke("solve", arguments)
        if as_json:
            return outcome
        data = outcome.data
        if data["status"] not in KEPT:
            return replace(outcome, output=data["diff"], reason=data["summary"])
        # At a terminal, the answer has just been streamed.
        answer = "" if sys.stdout.isatty() and not race else data["answer"]
        parts = (answer, data["diff"].rstrip("\n"), data["summary"])
        return replace(outcome, output="\n\n".join(filter(None, parts)))

    cli.execute(
        main,
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
        write_region=write_region,
        narrated=True,
    )


def _discarded(runtime: Runtime) -> Outcome:
    from chimera_solve._journals import own_changes, snapshots_of
    from chimera_solve._prompts import some

    found, rows = [], []
    for journal in snapshots_of(runtime).journals():
        paths = own_changes(journal)
        if paths and journal.reverted:
            found.append({"id": journal.id, "label": journal.label, "paths": paths})
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(journal.created))
            rows.append((journal.id, when, journal.label, some(paths, 3)))
    return Outcome(
        True, cli.table(rows) or "Nothing was discarded here.", data={"discarded": found}
    )


async def _recover(runtime: Runtime, id: str) -> Outcome:
    from chimera.snapshots import SnapshotError
    from chimera_solve._journals import own_changes, snapshots_of
    from chimera_solve._prompts import some
    from chimera_solve._workspaces import locked

    async with locked(runtime):
        try:
            journal = snapshots_of(runtime).open(id, here=True)
        except SnapshotError:
            raise UsageError(
                f"Nothing has the id {id}. `chimera solve --discarded` lists them."
            ) from None
        own = own_changes(journal)
        restored = journal.redo()
    back = [path for path in restored.paths if path in own]
    blocked = [path for path in (*restored.kept, *restored.lost) if path in own]
    folder = runtime.home / "recovered" / id
    copies = journal.export(folder, blocked)
    lines = [f"Brought back {some(back, 50)}." if back else "No file in the workspace changed."]
    if blocked:
        lines.append(f"Changed since, and left alone: {some(blocked, 50)}.")
    if copies:
        lines.append(f"The discarded versions are in {folder}.")
    data = {"restored": back, "kept": blocked, "copies": [str(path) for path in copies]}
    return Outcome(True, "\n".join(lines), data=data)
