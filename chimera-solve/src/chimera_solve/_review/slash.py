"""`/review`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from chimera.errors import UsageError
from chimera.threads import SlashCommand

if TYPE_CHECKING:
    from chimera.conversation import Conversation


class ReviewCommand(SlashCommand):
    name = "review"
    usage = "[--base REF] [FOCUS]"
    help = "Review the uncommitted changes, or all since REF."

    async def run(self, conversation: Conversation, argument: str) -> str:
        arguments: dict[str, Any] = {"model": conversation.options.model}
        words = argument.replace("--base=", "--base ").split()
        if "--base" in words:
            at = words.index("--base")
            if at + 1 == len(words):
                raise UsageError(f"Usage: /review {self.usage}")
            arguments["base"] = words[at + 1]
            del words[at : at + 2]
        arguments["focus"] = " ".join(words)
        if conversation.options.router == "fusion":
            arguments["fuse"] = True
        await conversation.invoke("review", arguments, request=f"/review {argument}".strip())
        return ""
