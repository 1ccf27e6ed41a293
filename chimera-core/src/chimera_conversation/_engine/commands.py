"""Telling a typed command from a message, and finding and running it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from chimera.errors import UsageError, did_you_mean
from chimera.events import Report, TurnFinished
from chimera.threads import SlashCommand

if TYPE_CHECKING:
    from chimera_conversation._engine.engine import Engine

# A path such as /etc/hosts begins a message, not a command.
_SLASH = re.compile(r"/([A-Za-z][\w-]*(?::[\w-]+)*)(?:\s+(.*))?", re.DOTALL)


def offered(chat: Engine) -> dict[str, SlashCommand]:
    allowed, found = chat.options.commands, dict[str, SlashCommand]()
    shared = chat.runtime.all(SlashCommand).values()
    usable = [command for command in shared if allowed is None or command.name in allowed]
    for command in (*usable, *chat.options.own_commands):
        for name in (command.name, *command.aliases):
            if (first := found.setdefault(name, command)) is not command:
                rivals = " and ".join(type(c).__module__ for c in (first, command))
                raise UsageError(f"{rivals} both give the command /{name}. Remove one.")
    for finder in usable:
        for command in finder.discover(chat.conversation.runtime):
            for name in (command.name, *command.aliases):
                found.setdefault(name, command)
    return found


def is_one(chat: Engine, text: str) -> bool:
    """Say whether this is a `/command`, or a `!command` where those are allowed."""
    if chat.options.shortcuts and text.lstrip().startswith("!"):
        return True
    return bool(_SLASH.fullmatch(text.strip()))


def is_the_surfaces(chat: Engine, text: str) -> bool:
    """Say whether this command is about one screen, and so no part of the thread."""
    typed = _SLASH.fullmatch(text.strip())
    own = {name for c in chat.options.own_commands for name in (c.name, *c.aliases)}
    return typed is not None and typed[1].lower() in own


async def run(chat: Engine, text: str) -> TurnFinished | str:
    """Run what `is_one` has found to be a command."""
    if not (typed := _SLASH.fullmatch(text.strip())):
        from chimera_conversation._engine import shortcuts

        return await shortcuts.run_command(chat, text.strip())
    command = await _named(chat, typed[1].lower())
    if output := await command.run(chat.conversation, typed[2] or ""):
        chat.runtime.emit(Report("command", output, {"command": command.name}))
    return output


async def _named(chat: Engine, name: str) -> SlashCommand:
    commands = chat.conversation.commands()
    if name not in commands:
        for finder in commands.values():
            await finder.discover_all(chat.conversation.runtime)
        commands = chat.conversation.commands()
    if name not in commands:
        hint = did_you_mean(f"/{name}", (f"/{known}" for known in commands))
        if not hint and "help" in commands:
            hint = " See /help."
        raise UsageError(f"There is no command /{name[:80]} here.{hint}")
    return commands[name]
