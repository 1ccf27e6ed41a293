"""Slash commands that stand for a prompt.

The turn's request stays what the person typed, and the prompt follows it as a message of its own.
Only a request vouches for a destination or an action, so a prompt grants nothing.
"""

from __future__ import annotations

import shlex
from abc import abstractmethod
from typing import TYPE_CHECKING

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


def words_of(argument: str) -> list[str]:
    """Split what follows a command as a shell would."""
    try:
        return shlex.split(argument)
    except ValueError:  # An apostrophe is no quote.
        return argument.split()
