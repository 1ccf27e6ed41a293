"""`chimera review`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from chimera import cli


def review(
    focus: Annotated[str, typer.Argument(help="What to look at most.", show_default=False)] = "",
    base: Annotated[
        str, typer.Option(metavar="REF", help="Review all since the branch left this commit.")
    ] = "HEAD",
    workspace: cli.Workspace = Path(),
    model: cli.Model = "",
    fuse: Annotated[
        bool | None,
        typer.Option(
            "--fuse/--no-fuse",
            help="The panel reviews and the judge merges (default, if a panel is set).",
            show_default=False,
        ),
    ] = None,
    max_steps: Annotated[int, typer.Option(min=1, help="The most model calls a reviewer.")] = 30,
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Review a diff, and give findings with file and line."""
    arguments = {"focus": focus, "base": base, "model": model, "fuse": fuse, "max_steps": max_steps}
    cli.execute(
        lambda runtime: runtime.invoke("review", arguments),
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
    )
