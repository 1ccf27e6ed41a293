"""`chimera trust`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from chimera import cli, formats, trust
from chimera.contracts import Outcome
from chimera.runtime import Runtime

_NOTHING = "Git tracks no .env or .chimera here, and no file starts a server or a hook"


def command(
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
    workspace: cli.Workspace = Path(),
    as_json: cli.Json = False,
) -> None:
    """Accept this folder's MCP files and hooks, and a .env and .chimera that git tracks.

    They can then start programs outside the sandbox, choose the model's address and loosen
    governance. Any change to one ends the trust in it.
    """

    async def main(runtime: Runtime) -> Outcome:
        if revoke:
            paths = trust.revoke(runtime)
            lines = [f"No longer trusting {path}" for path in paths] or ["Nothing was trusted."]
        else:
            paths = trust.accept(runtime)
            lines = [_accepted(runtime, path) for path in paths]
        output = "\n".join(lines) or f"{_NOTHING}, so none needs trust."
        return Outcome(True, output, data={"paths": [str(path) for path in paths]})

    cli.execute(main, workspace=workspace, as_json=as_json)


def _accepted(runtime: Runtime, path: Path) -> str:
    lines = [f"Trusting {path}"]
    if path.suffix == ".json":
        lines += [f"  with {script}" for script in trust.scripts(runtime, formats.read_text(path))]
    return "\n".join(lines)
