"""The commands that a chat has, and recognising them in a message."""

from __future__ import annotations

import os
import re

from chimera.conversation import Conversation
from chimera.threads import SlashCommand
from chimera_server._questions import ANSWERS
from chimera_server._store import Store

# Each touches only its own chat. `/undo`, `/solve` and `/attach` would reach the whole machine.
SHARED = ("help", "cost", "compact", "remember", "profile")
_COMMAND = re.compile(r"[/!]([A-Za-z]+)(?:\s+(.*))?", re.DOTALL)


class _Listed(SlashCommand):
    """Puts a command that `Chats.urgent` runs in `/help`."""

    def __init__(self, name: str, usage: str, help: str) -> None:
        self.name, self.usage, self.help = name, usage, help

    async def run(self, conversation: Conversation, argument: str) -> str:
        return ""


class _New(SlashCommand):
    name = "new"
    aliases = ("reset",)
    help = "Start a fresh thread."

    async def run(self, conversation: Conversation, argument: str) -> str:
        runtime = conversation.runtime
        chat = runtime.chat or runtime.scope
        await Store.of(runtime).query(
            "INSERT INTO chimera_chats VALUES (?, ?)"
            " ON CONFLICT (chat) DO UPDATE SET thread = excluded.thread",
            *(chat, f"{os.urandom(4).hex()}.{chat}"),
        )
        return "This is a new thread. What I remember about this chat stays."


OWN = (
    _New(),
    _Listed("stop", "", "Stop the running turn, and drop those that wait."),
    _Listed("yes", "CODE", "Approve an action once."),
    _Listed("always", "CODE", "Approve it for the whole thread."),
    _Listed("no", "CODE", "Refuse it."),
)


def urgent_command(text: str) -> tuple[str, str] | None:
    """Return the name and argument of a command that must not wait behind the running turn."""
    if (typed := _COMMAND.fullmatch(text.strip())) and typed[1].lower() in ("stop", *ANSWERS):
        return typed[1].lower(), typed[2] or ""
    return None


def is_command(text: str) -> bool:
    typed = _COMMAND.fullmatch(with_slash(text).strip())
    return typed is not None and typed[0].startswith("/")


def with_slash(text: str) -> str:
    """Read `!new` as `/new`, for platforms that keep the slash to themselves."""
    if not (typed := _COMMAND.fullmatch(text.strip())):
        return text
    if typed[0].startswith("/start") and typed[1] == "start":  # An app's first message to a bot.
        return "/help"
    known = typed[1].lower() in (*SHARED, _New.name, *_New.aliases)
    return f"/{typed[0][1:]}" if known else text
