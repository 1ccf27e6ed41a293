"""`chimera allowed` and `/allowed`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera.threads import SlashCommand
from chimera_guard import _kept

if TYPE_CHECKING:
    from chimera.conversation import Conversation


def command(
    withdraw: Annotated[
        str | None, typer.Option(metavar="N", help="Withdraw the one with this number, or `all`.")
    ] = None,
    workspace: cli.Workspace = Path(),
    as_json: cli.Json = False,
) -> None:
    """List or withdraw the approvals that you kept for this project."""

    async def main(runtime: Runtime) -> Outcome:
        text = _listing(runtime) if withdraw is None else _withdraw(runtime, withdraw)
        return Outcome(True, text, data={"allowed": _kept.listed(runtime)})

    cli.execute(main, workspace=workspace, as_json=as_json)


class AllowedCommand(SlashCommand):
    name = "allowed"
    usage = "[withdraw N|all]"
    help = "List or withdraw the approvals kept for this project."

    async def run(self, conversation: Conversation, argument: str) -> str:
        runtime = conversation.runtime
        if runtime.scope is not None:
            raise UsageError("Only the owner keeps approvals.")
        match argument.split():
            case []:
                return _listing(runtime)
            case ["withdraw", which]:
                return _withdraw(runtime, which)
        raise UsageError("Use /allowed, /allowed withdraw N or /allowed withdraw all.")


def _listing(runtime: Runtime) -> str:
    lines = [f"{number}  {kept}" for number, kept in enumerate(_kept.listed(runtime), 1)]
    if not lines:
        return f"No approval is kept for {runtime.project}."
    return "\n".join([f"Always allowed in {runtime.project}:", *lines])


def _withdraw(runtime: Runtime, which: str) -> str:
    kept = _kept.listed(runtime)
    choices = {str(number): [one] for number, one in enumerate(kept, 1)} | {"all": kept}
    if which not in choices:
        raise UsageError(f"There is no approval {cli.one_line(which, 40)}. {_listing(runtime)}")
    _kept.withdraw(runtime, choices[which])
    return "\n".join([*(f"Withdrew {one}" for one in choices[which]), _listing(runtime)])
