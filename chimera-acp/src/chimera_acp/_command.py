"""`chimera acp`."""

from __future__ import annotations

import os
import stat

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime


def command(
    model: cli.Model = "",
    max_steps: cli.MaxSteps = None,
    max_usd: cli.MaxUsd = None,
    write_region: cli.WriteRegion = "",
    no_memory: cli.NoMemory = False,
) -> None:
    """Work in an editor, through the Agent Client Protocol on standard input and output."""
    if not (_is_pipe(0) and _is_pipe(1)):
        raise UsageError(
            "`chimera acp` talks to an editor through pipes. Name it as an agent in the editor's "
            "settings (docs/guides/editors.md), or use `chimera chat` here."
        )

    async def main(runtime: Runtime) -> Outcome:
        from chimera.conversation import Options
        from chimera_acp._agent import serve

        options = Options(model=model, max_steps=max_steps, max_usd=max_usd, shortcuts=True)
        await serve(runtime.derive(memory=not no_memory), options)
        return Outcome(True)

    cli.execute(main, write_region=write_region)


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
