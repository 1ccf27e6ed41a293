"""`chimera drift`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from chimera import cli


def drift(
    spec: Annotated[Path, typer.Argument(help="A YAML file with a name and requirements.")],
    workspace: cli.Workspace = Path(),
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Check just this requirement; may be repeated."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check/--no-check", help="With --no-check, only validate the spec.")
    ] = True,
    as_json: cli.Json = False,
) -> None:
    """Check a workspace against a spec."""
    path = spec.absolute() if spec.exists() else spec
    arguments = {"spec": str(path), "only": only or [], "check": check}
    cli.execute(
        lambda runtime: runtime.invoke("drift", arguments), workspace=workspace, as_json=as_json
    )
