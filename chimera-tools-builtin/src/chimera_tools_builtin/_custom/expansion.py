"""Noticing a request that is a prompt command. Every turn imports this, so it stays light."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.contracts import TurnHook

if TYPE_CHECKING:
    from chimera.turn import Turn


class Expansion(TurnHook):
    """Adds the prompt to a turn whose request begins with a `PromptCommand`."""

    name = "prompt commands"

    async def before_step(self, turn: Turn) -> None:
        if turn.steps or turn.agent.inner or not turn.request.startswith("/"):
            return
        from chimera.threads import SlashCommand
        from chimera_tools_builtin._custom.prompt_command import PromptCommand

        typed = turn.request.split()[0]
        for finder in turn.runtime.all(SlashCommand).values():
            for command in finder.discover(turn.runtime):
                is_named = typed[1:].lower() in (command.name, *command.aliases)
                if is_named and isinstance(command, PromptCommand):
                    turn.add(await command.expand(turn, turn.request.removeprefix(typed).strip()))
                    return
