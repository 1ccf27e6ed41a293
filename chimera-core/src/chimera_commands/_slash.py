"""The slash commands that every conversation has."""

from __future__ import annotations

import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

from chimera import inventory
from chimera.conversation import Conversation
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera.spending import dollars
from chimera.text import one_line
from chimera.threads import SlashCommand
from chimera_commands import _threads

_VERIFY = re.compile(r"(?:^|\s)--verify(?:[=\s]+|$)")


class _Command(SlashCommand):
    """A function as a command. Its docstring is the help, and a `usage` in brackets is optional."""

    def __init__(
        self,
        name: str,
        function: Callable[[Conversation, str], Awaitable[str]],
        usage: str = "",
        aliases: tuple[str, ...] = (),
    ) -> None:
        self.name, self.usage, self.aliases = name, usage, aliases
        self.help = function.__doc__ or ""
        self._function = function

    async def run(self, conversation: Conversation, argument: str) -> str:
        if argument and not self.usage:
            raise UsageError(f"Usage: /{self.name}")
        if not argument and self.usage and not self.usage.startswith("["):
            raise UsageError(f"Usage: /{self.name} {self.usage}")
        return await self._function(conversation, argument)


async def _help(chat: Conversation, argument: str) -> str:
    """List the commands."""
    rows = {}
    for command in chat.commands().values():
        names = ", ".join(f"/{name}" for name in (command.name, *command.aliases))
        rows[f"{names} {command.usage}".rstrip()] = command.help
    width = max(len(names) for names in rows)
    if chat.options.shortcuts:
        rows["!COMMAND"] = "Run a command; the model sees its output. Not in a pipe."
        rows["@PATH"] = "In a message: send that file with it."
    return "\n".join(f"{names:{width}}  {help}" for names, help in rows.items())


async def _new(chat: Conversation, argument: str) -> str:
    """Start a fresh thread."""
    old, had_turns = chat.thread, bool(chat.turns)
    await chat.switch()
    if not chat.options.saved:
        return "The context is cleared."
    if had_turns:
        return f"New thread {chat.thread}. The old one stays as {old}."
    return f"New thread {chat.thread}."


async def _model(chat: Conversation, argument: str) -> str:
    """Pin a model, or go back to the default."""
    if len(argument.split()) > 1:
        raise UsageError("Usage: /model [SLUG]")
    if argument:
        inventory.provider(chat.runtime, argument)  # Without its key, say so and keep the old one.
    chat.options.model = argument
    if chat.options.router == "cascade":
        return f"Pinned {argument}. The ladder is off." if argument else "Back to the ladder."
    if argument:
        return f"Pinned {argument}."
    return f"Back to the default, {await chat.runtime.default_model()}."


async def _plan(chat: Conversation, argument: str) -> str:
    """Make a plan, and run it only after a yes."""
    if argument and (await chat.plan(argument)).note:
        return "There is no whole plan to run."
    return await _offer_plan(chat)


async def _revise(chat: Conversation, argument: str) -> str:
    """Change the plan that is waiting."""
    _planned_task(chat)
    if (await chat.plan(argument, revision=True)).note:
        return "There is no whole plan to run."
    return await _offer_plan(chat)


async def _offer_plan(chat: Conversation) -> str:
    task = _planned_task(chat)
    if not await chat.confirm(f"Run the plan for: {task}", "a plan runs only after a yes"):
        return "Not run. /revise CHANGE changes the plan, and /plan asks again."
    waiting, chat.attached = chat.attached, []  # Those are for the person's next message.
    try:
        await chat.send(f"Carry out that plan now: {task}")
    finally:
        chat.attached = waiting
    return ""


def _planned_task(chat: Conversation) -> str:
    """Return the task whose plan is waiting: only revisions may have come after it."""
    turn = next((turn for turn in reversed(chat.turns) if turn.kind != "revise"), None)
    if turn and turn.known and turn.kind == "plan" and turn.stop == "done":
        return turn.request
    raise UsageError("No plan is waiting. Make one with /plan TASK.")


async def _solve(chat: Conversation, argument: str) -> str:
    """Keep a change only if --verify COMMAND passes."""
    task, check = argument.strip(), ""
    if flag := _VERIFY.search(argument):
        task, check = argument[: flag.start()].strip(), argument[flag.end() :].strip()
        if not check:
            raise UsageError("--verify is empty. Give the command that checks the work.")
    await chat.solve(_unquoted(task or _last_request(chat)), verify=_unquoted(check))
    return ""


def _last_request(chat: Conversation) -> str:
    for turn in reversed(chat.turns):
        if turn.known and turn.kind != "revise" and not turn.request.startswith("!"):
            return turn.request
    raise UsageError("There is no earlier request. Usage: /solve [TASK] [--verify COMMAND]")


async def _task(chat: Conversation, argument: str) -> str:
    """Answer this request alone with full fusion."""
    await chat.fuse(argument)
    return ""


async def _attach(chat: Conversation, argument: str) -> str:
    """Give the next message a document or an image."""
    path = _find_file(chat.runtime, argument)
    said = f"{path.name} goes with your next message."
    if chat.attach(path) == "document":
        said += " The answer will be checked against it."
    return said


def _find_file(runtime: Runtime, typed: str) -> Path:
    # A file dropped on a terminal comes quoted, or with its spaces escaped.
    names = [_unquoted(typed), typed.replace("\\ ", " ")]
    for folder in (runtime.workspace, runtime.settings.cwd):
        for name in names:
            path = folder / os.path.expanduser(name)
            if os.path.isfile(path):
                return path
    raise UsageError(f"There is no file {one_line(typed)}.")


async def _diff(chat: Conversation, argument: str) -> str:
    """Show what the last turn, or the last N, changed."""
    return await chat.diff(_number_of_turns(argument))


async def _undo(chat: Conversation, argument: str) -> str:
    """Put back what the last turn, or the last N, changed."""
    return await chat.undo(_number_of_turns(argument))


async def _redo(chat: Conversation, argument: str) -> str:
    """Bring back what /undo took away."""
    return await chat.redo()


async def _cost(chat: Conversation, argument: str) -> str:
    """Add up this thread's receipts."""
    by_model = await chat.cost_by_model()
    lines = [f"{model}: {tally}" for model, tally in by_model.items() if tally.calls]
    lines.append(f"This thread, {_turns(len(chat.turns))}: {chat.cost}")
    if chat.budget_left is not None:
        lines.append(f"Left under the ceiling: {dollars(chat.budget_left)}")
    return "\n".join(lines)


async def _compact(chat: Conversation, argument: str) -> str:
    """Fold earlier turns into a note for the model."""
    count = await chat.compact()
    if not count:
        return "There is nothing to fold."
    return f"Folded {_turns(count)} into a note. The transcript keeps every word."


async def _exit(chat: Conversation, argument: str) -> str:
    """Leave."""
    chat.ended = True
    return ""


def _number_of_turns(argument: str) -> int | None:
    if not argument:
        return None
    if argument.isdecimal() and len(argument) < 10 and int(argument) > 0:
        return int(argument)
    raise UsageError("Give a number of turns, such as 2, or nothing for the last one.")


def _turns(count: int) -> str:
    return "1 turn" if count == 1 else f"{count:,} turns"


def _unquoted(text: str) -> str:
    """Take away one pair of quotes that is around the whole text."""
    for quote in "'\"":
        if text.startswith(quote) and text.endswith(quote) and text.count(quote) == 2:
            return text[1:-1]
    return text


COMMANDS = (
    _Command("help", _help),
    _Command("new", _new, aliases=("reset",)),
    _Command("threads", _threads.pick, "[ID or WORDS]", aliases=("resume",)),
    _Command("fork", _threads.fork),
    _Command("model", _model, "[SLUG]"),
    _Command("plan", _plan, "[TASK]"),
    _Command("revise", _revise, "CHANGE"),
    _Command("solve", _solve, "[TASK]"),
    _Command("task", _task, "REQUEST"),
    _Command("attach", _attach, "FILE"),
    _Command("diff", _diff, "[N]"),
    _Command("undo", _undo, "[N]"),
    _Command("redo", _redo),
    _Command("cost", _cost),
    _Command("compact", _compact),
    _Command("exit", _exit, aliases=("quit", "q")),
)
