"""`chimera models`."""

from __future__ import annotations

from chimera import _options, cli
from chimera.contracts import Outcome, Router
from chimera.errors import ChimeraError
from chimera.runtime import Runtime


def command(as_json: cli.Json = False) -> None:
    """Show the default model, the fallbacks, and fusion's panel, judge and synthesizer."""

    async def main(runtime: Runtime) -> Outcome:
        default = runtime._gateway.accounts.default_model()
        roles: dict[str, list[str]] = {
            "default": [default] if default else [],
            "fallbacks": list(runtime.settings[_options.FALLBACK_MODELS]),
            "panel": [],
            "judge": [],
            "synthesizer": [],
        }
        reason = "" if default else "No model is configured. `chimera doctor` lists the choices."
        try:
            runtime.one(Router, "fusion")
            for router in runtime.all(Router).values():
                roles |= {role: list(models) for role, models in router.roles(runtime).items()}
        except ChimeraError as error:
            if error.exit_code != 3:
                raise
            reason = reason or str(error)
        rows = [(role, ", ".join(models) or "none") for role, models in roles.items()]
        return Outcome(True, cli.table(rows), reason=reason, data={"models": roles})

    cli.execute(main, as_json=as_json)
