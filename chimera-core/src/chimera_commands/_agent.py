"""`chimera agent`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.agent import Agent
from chimera.capabilities import SAVED_AGENT
from chimera.contracts import Outcome, Router
from chimera.errors import UsageError
from chimera.runtime import Runtime


def command(
    task: Annotated[str, typer.Argument(help="What to do; `-` reads it from standard input.")],
    workspace: cli.Workspace = Path(),
    model: cli.Model = "",
    max_steps: cli.MaxSteps = None,
    fuse: Annotated[
        bool, typer.Option("--fuse", help="Let the panel decide side effects and the answer.")
    ] = False,
    saved: Annotated[
        str, typer.Option("--as", metavar="NAME", help="Work as an agent that `meta` saved.")
    ] = "",
    max_usd: cli.MaxUsd = None,
    write_region: cli.WriteRegion = "",
    guard: cli.Guard = False,
    taint: cli.Taint = False,
    as_json: cli.Json = False,
) -> None:
    """Work on a task with tools, showing each call and diff as it happens."""
    request = cli.piped_input() if task == "-" else task
    if not request.strip():
        raise UsageError("The task is empty. Say what to do.")

    async def main(runtime: Runtime) -> Outcome:
        router = runtime.one(Router, "fusion").name if fuse else None
        agent = Agent(runtime, model=model, router=router, max_steps=max_steps)
        if saved:
            design = (await SAVED_AGENT.invoke(runtime, {"name": saved})).data
            agent.role, agent.tools = design["role"], design["tools"]
        turn = await agent.run(request)
        data = {
            "stop": turn.stop,
            "steps": turn.steps,
            "changed": turn.changed,
            "calls": [
                {"tool": c.tool, "arguments": c.arguments, "status": c.status, "reason": c.reason}
                for c in turn.calls
            ],
        }
        return Outcome(not turn.note, turn.text, reason=turn.note, data=data)

    cli.execute(
        main,
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
        write_region=write_region,
        narrated=True,
    )
