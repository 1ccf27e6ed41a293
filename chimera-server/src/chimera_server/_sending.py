"""The process's transports, and the tools that send through them."""

from __future__ import annotations

import mimetypes
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from chimera import blocking, shell
from chimera.errors import UsageError
from chimera.text import one_line
from chimera.tools.base import Effect, Tool
from chimera.transports import OutgoingFile, Transport, TransportError

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_CHARACTERS = 40_000
_MAX_FILE_BYTES = 50_000_000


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


def reply_places(runtime: Runtime) -> dict[str, str]:
    """Return the `reply_to` of each chat that is in a turn."""
    return runtime.shared("server.reply_places", dict)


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
        from chimera_server import _sent
        from chimera_server._chats import chat_key

        runtime, chat_id = self._runtime, chat_id.strip()
        text = runtime.settings.redact(text)
        try:
            async with _sent.recorded(runtime, chat_key(platform, chat_id), text):
                await transports(runtime)[platform].send(chat_id, text)
        except TransportError as error:
            return f"error: {error}"
        return f"Sent to {platform} chat {chat_id}."


class SendFile(Tool):
    """It reaches only the chat that gets the reply anyway, so governance takes it as a read."""

    name = "send_file"
    description = "Send a file or a picture from the workspace to this chat."
    parameters = {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    }
    effects = ()
    concurrent = False

    def __init__(self, runtime: Runtime, chat: str) -> None:
        self._runtime, self._chat = runtime, chat

    async def run(self, path: str, **_: object) -> str:
        runtime = self._runtime
        platform, chat_id = self._chat.split(":", 1)
        reply_to = reply_places(runtime).get(self._chat, "")
        try:
            file = await blocking.in_thread(lambda: _read(runtime, path))
            await transports(runtime)[platform].send_file(chat_id, file, reply_to=reply_to)
        except (UsageError, TransportError, OSError) as error:
            return f"error: {error}"
        return f"Sent {file.name} to this chat."


def _read(runtime: Runtime, name: str) -> OutgoingFile:
    path = (runtime.workspace / name).resolve()
    if not path.is_relative_to(runtime.workspace):
        raise UsageError(f"{name} is outside the workspace. Use a path relative to it.")
    hidden = [each for each in shell.hidden(runtime) if runtime.workspace in each.parents]
    if any(map(path.is_relative_to, hidden)):
        raise UsageError(f"{name} holds Chimera's data or credentials: tools cannot use it.")
    if not path.is_file():
        raise UsageError(f"{name} is not a file.")
    if not 0 < path.stat().st_size <= _MAX_FILE_BYTES:
        raise UsageError(f"{name} is empty, or larger than the limit of 50 MB.")
    content = path.read_bytes()
    text = content.replace(b"\0", b"").decode("latin-1")  # So UTF-16 hides nothing.
    if runtime.settings.redact(text) != text:
        raise UsageError(f"{name} holds a secret, so it is not sent.")
    media_type, packed = mimetypes.guess_type(path.name)
    if packed or not media_type:
        media_type = "application/octet-stream"
    return OutgoingFile(one_line(path.name, 255), media_type, content)
