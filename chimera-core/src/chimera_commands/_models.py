"""`chimera models`."""

from __future__ import annotations

from chimera import cli, inventory
from chimera.contracts import Outcome, Router
from chimera.errors import MissingError
from chimera.runtime import Runtime


def command(as_json: cli.Json = False) -> None:
    """Show the default model, the fallbacks, and fusion's panel, judge and synthesizer."""
    cli.execute(_roles, as_json=as_json)


async def _roles(runtime: Runtime) -> Outcome:
    roles = {**inventory.models(runtime), "panel": [], "judge": [], "synthesizer": []}
    reason = ""
    try:
        runtime.one(Router, "fusion")  # Without fusion, this says what to install.
        for router in runtime.all(Router).values():
            for role, models in router.roles(runtime).items():
                roles[role] = list(models)
    except MissingError as error:
        reason = str(error)
    if not roles["default"]:
        reason = "No model is configured. `chimera doctor` lists the choices."
    rows = [(role, ", ".join(models) or "none") for role, models in roles.items()]
    return Outcome(True, cli.table(rows), reason=reason, data={"models": roles})
