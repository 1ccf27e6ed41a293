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
        paths = (settings.cwd / ".env", settings.cwd / ".chimera")
        tracked = {path: digest for path in paths if (digest := _trust.fingerprint(path))}
        for path, digest in tracked.items():
            _trust.record(path, settings.config_dir, None if revoke else digest)
        lines = [f"{'No longer trusting' if revoke else 'Trusting'} {path}" for path in tracked]
        output = "\n".join(lines) or "Git tracks no .env or .chimera here, so none needs trust."
        return Outcome(True, output, data={"paths": [str(path) for path in tracked]})

    cli.execute(main, as_json=as_json)
