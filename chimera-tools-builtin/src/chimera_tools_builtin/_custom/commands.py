"""Markdown commands: `.claude/commands/fix.md` is `/fix`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera.errors import UsageError
from chimera.models import Message
from chimera.text import one_line
from chimera.threads import SlashCommand
from chimera_tools_builtin import _naming
from chimera_tools_builtin._custom import agents, hook_files, markdown
from chimera_tools_builtin._custom.prompt_command import PromptCommand, words_of

if TYPE_CHECKING:
    from chimera.conversation import Conversation
    from chimera.runtime import Runtime
    from chimera.turn import Turn

_SHELL = re.compile(r"(?<![\w`])!`([^`\n]+)`|^```!\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_ARGUMENT = re.compile(r"\$ARGUMENTS(?:\[(\d{1,2})\])?|\$([1-9])(?![\d.,]?\d)")
_MENTION = re.compile(r"(?<!\S)@([\w./-]*\w)")
_MAX_CALLS = 20


class MarkdownCommand(PromptCommand):
    def __init__(self, name: str, document: markdown.Document) -> None:
        self.name = name
        self.help = document.summary(100)
        self.usage = one_line(document.field("argument-hint"), 60)
        self.document = document

    async def expand(self, turn: Turn, argument: str) -> Message:
        template = self.document.text(turn.runtime)
        # Split first, so that neither an argument nor a command's output can add a command.
        shell_lines = list(_SHELL.finditer(template))
        if len(shell_lines) > _MAX_CALLS:
            raise UsageError(f"{self.document.path} has more than {_MAX_CALLS} ! commands.")
        text, end = "", 0
        for found in shell_lines:
            text += _filled(template[end : found.start()], argument)
            text += await _call(turn, "run_shell", command=_filled(found[1] or found[2], argument))
            end = found.end()
        text += _filled(template[end:], argument)
        if argument and not _ARGUMENT.search(template):
            text += f"\n\nARGUMENTS: {argument}"
        names = dict.fromkeys(_MENTION.findall(_filled(template, argument)))
        files = [name for name in names if os.path.isfile(turn.runtime.workspace / name)]
        for name in files[:_MAX_CALLS]:
            text += f"\n\n{name}:\n{await _call(turn, 'read_file', path=name)}"
        return Message("user", turn.runtime.settings.redact(text))


async def _call(turn: Turn, tool: str, **arguments: str) -> str:
    """Make a call as the model would, so that it is governed, shown and can be undone."""
    result = await turn.executor.call(tool, arguments)
    turn.calls.append(result)
    return result.output


def _filled(template: str, argument: str) -> str:
    """Put in `$ARGUMENTS`, and its words for `$1` or `$ARGUMENTS[0]` and so on."""
    words = words_of(argument)

    def value(found: re.Match[str]) -> str:
        if found[0] == "$ARGUMENTS":
            return argument
        place = int(found[1]) if found[1] else int(found[2]) - 1
        return words[place] if place < len(words) else ""

    return _ARGUMENT.sub(value, template)


def load(runtime: Runtime, problems: list[str]) -> dict[str, MarkdownCommand]:
    """Return the commands by name. One in a subfolder is `/folder:name`, and also `/name`.

    One whose name a plugin's command has is `/custom:name`, so a project cannot take over `/undo`.
    """
    plugins = runtime.all(SlashCommand).values()
    taken = {name for command in plugins for name in (command.name, *command.aliases)}
    found: dict[str, MarkdownCommand] = {}
    for document in markdown.find(runtime, "commands", problems):
        parts = document.path.relative_to(document.root).with_suffix("").parts
        name = ":".join(_naming.plain(part) for part in parts).lower()
        if name in taken:
            name = f"custom:{name}"
        if not name[0].isalpha():
            problems.append(f"{document.path}: a command's name begins with a letter from a to z.")
        elif name in found:
            problems.append(f"{document.path} is unused: {found[name].document.path} is /{name}.")
        else:
            found[name] = MarkdownCommand(name, document)
    for name, command in found.items():
        short = name.rpartition(":")[2]
        if short not in found and short not in taken:
            taken.add(short)
            command.aliases = [short]
    return found


class CustomCommand(SlashCommand):
    name = "custom"
    help = "List your Markdown commands, agents and hooks."

    async def run(self, conversation: Conversation, argument: str) -> str:
        runtime, problems = conversation.runtime, list[str]()
        commands = load(runtime, problems).values()
        kinds = agents.load(runtime, problems)
        sections = {
            "Commands": [command.line() for command in commands],
            "Agents": [f"{name}  {one_line(kind.description, 70)}" for name, kind in kinds.items()],
            "Hooks": [f"{h.event}  {h.command}" for h in hook_files.load(runtime, problems)],
            "Not in use": problems,
        }
        lines = []
        for title, rows in sections.items():
            if rows:
                lines += [f"{title}:", *(f"  {row}" for row in rows)]
        return "\n".join(lines) or "There are none. A file .claude/commands/NAME.md becomes /NAME."

    def discover(self, runtime: Runtime) -> Sequence[MarkdownCommand]:
        return list(load(runtime, []).values())
