"""The process's transports, and the tool that sends through them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from chimera.tools.base import Effect, Tool
from chimera.transports import Transport, TransportError

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_CHARACTERS = 40_000


def transports(runtime: Runtime) -> Mapping[str, Transport]:
    """Return one instance of each transport for all views, closed with the runtime."""

    async def close(found: Mapping[str, Transport]) -> None:
        for transport in found.values():
            await transport.close()

    return runtime.shared("server.transports", lambda: runtime.all(Transport), close)


def ready(runtime: Runtime) -> Sequence[str]:
    """Name the platforms that have all that they need to send."""

    def find() -> list[str]:
        return sorted(n for n, t in transports(runtime).items() if not t.missing(receiving=False))

    return runtime.shared("server.ready", find)


class SendMessage(Tool):
    name = "send_message"
    description = "Send Markdown to a chat."
    effects = (Effect.SENDS,)
    destinations = ("chat_id",)

    def __init__(self, runtime: Runtime, platforms: Sequence[str]) -> None:
        self._runtime = runtime
        self.parameters = {
            "type": "object",
            "properties": {
                "platform": {"enum": list(platforms)},
                "chat_id": {"type": "string"},
                "text": {"type": "string", "maxLength": _MAX_CHARACTERS},
            },
            "required": ["platform", "chat_id", "text"],
        }

    async def run(self, platform: str, chat_id: str, text: str) -> str:
        if not (chat_id.strip() and text.strip()):
            return "error: chat_id and text cannot be empty."
        transport = transports(self._runtime)[platform]
        try:
            await transport.send(chat_id.strip(), self._runtime.settings.redact(text))
        except TransportError as error:
            return f"error: {error}"
        return f"Sent to {platform} chat {chat_id}."
