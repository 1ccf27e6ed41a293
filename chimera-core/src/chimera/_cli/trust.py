"""`chimera trust`."""

from __future__ import annotations

from typing import Annotated

import typer

from chimera import _trust, cli
from chimera.contracts import Outcome
from chimera.runtime import Runtime


def command(
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
    as_json: cli.Json = False,
) -> None:
    """Accept this folder's .env and .chimera, which git tracks, as they are now.

    They can then choose the model's address, start servers and loosen governance. Any change to
    them ends the trust.
    """

    async def main(runtime: Runtime) -> Outcome:
        settings = runtime.settings
        tracked, lines = [], []
        for path in (settings.cwd / ".env", settings.cwd / ".chimera"):
            digest = _trust.fingerprint(path)
            if digest is None:
                continue
            tracked.append(path)
            if revoke:
                _trust.record(path, settings.config_dir, None)
                lines.append(f"No longer trusting {path}")
            else:
                _trust.record(path, settings.config_dir, digest)
                lines.append(f"Trusting {path}")
        output = "\n".join(lines) or "Git tracks no .env or .chimera here, so none needs trust."
        return Outcome(True, output, data={"paths": [str(path) for path in tracked]})

    cli.execute(main, as_json=as_json)
