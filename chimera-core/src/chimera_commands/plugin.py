"""The entry module. The commands have entry points of their own, in `chimera.commands`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from chimera import hookimpl
from chimera.contracts import Capability, Outcome

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.threads import SlashCommand


class _Doctor(Capability):
    name = "doctor"
    description = "Check the set-up as `chimera doctor` does. It calls no model."

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_commands._doctor import examine

        return await examine(runtime)


@hookimpl
def chimera_capabilities(runtime: Runtime) -> list[Capability]:
    return [_Doctor()]


@hookimpl
def chimera_slash_commands(runtime: Runtime) -> list[SlashCommand]:
    from chimera_commands._slash import COMMANDS

    return list(COMMANDS)
