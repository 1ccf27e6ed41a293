"""`chimera guard`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.errors import UsageError
from chimera.governance import Level
from chimera.settings import Settings
from chimera_guard._analyser import assess, policy


def command(
    action: Annotated[
        list[str],
        typer.Argument(help="A shell command, SQL or an English sentence, quoted; - reads a pipe."),
    ],
    workspace: Annotated[
        Path, typer.Option("--workspace", "-w", help="The folder that it would run in.")
    ] = Path(),
    as_json: cli.Json = False,
) -> None:
    """Judge an action without running it.

    Prints ALLOW, WARN, REVIEW or BLOCK with the reason. Exits 0 for the first two, else 1.
    """
    text = " ".join(action)
    if action == ["-"]:
        text = cli.piped_input()
    if not text.strip():
        raise UsageError("The action is empty. Try: chimera guard 'git push --force'")
    settings = Settings()
    rules = policy.load(settings)
    if rules.ignored:
        note = f"{rules.ignored} came with the repository, so its allow rules are ignored."
        typer.echo(cli.printable(f"{note} Read it, then run `chimera trust`."), err=True)
    found = assess(text, workspace.expanduser().resolve(), rules)
    ok = found.level < Level.REVIEW
    reason = settings.redact(found.reason)
    if as_json:
        print(json.dumps({"ok": ok, "level": found.level.name, "reason": reason}))
    else:
        print(cli.printable(f"{found.level.name}: {reason}"))
    if not ok:
        raise typer.Exit(1)
