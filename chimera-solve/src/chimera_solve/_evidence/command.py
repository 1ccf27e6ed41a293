"""`chimera verify`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime


def verify(
    check: Annotated[
        str,
        typer.Option("--verify", metavar="CMD", help="The check; `auto` finds the project's own."),
    ],
    base: Annotated[
        str, typer.Option(metavar="REF", help="The commit that the work started from.")
    ] = "HEAD",
    task: Annotated[
        str, typer.Option(metavar="TEXT", help="What was asked. Values that it gives are honest.")
    ] = "",
    workspace: cli.Workspace = Path(),
    allow_test_changes: Annotated[
        bool,
        typer.Option("--allow-test-changes", help="Let the work change what the check rests on."),
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 0 only if verified.")] = False,
    as_json: cli.Json = False,
) -> None:
    """Judge the working tree against a commit, with no model."""
    if not check.strip():
        raise UsageError("--verify is empty. Give the command that checks the work.")

    async def main(runtime: Runtime) -> Outcome:
        from chimera_solve._evidence.records import Check
        from chimera_solve._evidence.working_tree import verify_tree

        wanted = Check(check, task, allow_test_changes=allow_test_changes)
        return await verify_tree(runtime, wanted, base, strict=strict)

    cli.execute(main, workspace=workspace, as_json=as_json)
