"""Slash commands that stand for a prompt.

The turn's request stays what the person typed, and the prompt follows it as a message of its own.
Only a request vouches for a destination or an action, so a prompt grants nothing.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from chimera.contracts import TurnHook
from chimera.threads import SlashCommand

if TYPE_CHECKING:
    from chimera.conversation import Conversation
    from chimera.models import Message
    from chimera.turn import Turn


class PromptCommand(SlashCommand):
    async def run(self, conversation: Conversation, argument: str) -> str:
        await conversation.send(f"/{self.name} {argument}".strip())
        return ""

    @abstractmethod
    async def expand(self, turn: Turn, argument: str) -> Message:
        """Return the prompt, or raise `ChimeraError`."""

    def line(self) -> str:
        return f"/{self.name} {self.usage}".strip() + f"  {self.help}".rstrip()


class Expansion(TurnHook):
    """Adds the prompt to a turn whose request begins with such a command."""

    name = "prompt commands"

    async def before_step(self, turn: Turn) -> None:
        if turn.steps or turn.agent.inner or not turn.request.startswith("/"):
            return
        typed = turn.request.split()[0]
        for finder in turn.runtime.all(SlashCommand).values():
            for command in finder.discover(turn.runtime):
                is_named = typed[1:].lower() in (command.name, *command.aliases)
                if is_named and isinstance(command, PromptCommand):
                    turn.add(await command.expand(turn, turn.request.removeprefix(typed).strip()))
                    return
