"""The slash commands that every conversation has."""

from __future__ import annotations

import os
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from chimera import _text
from chimera._conversation import context, undo, work
from chimera.contracts import Capability
from chimera.errors import UsageError
from chimera.images import image_url
from chimera.spending import dollars
from chimera.threads import SlashCommand

if TYPE_CHECKING:
    from chimera.conversation import Conversation

_Run = Callable[["Conversation", str], Awaitable[str]]
_VERIFY = re.compile(r"(?:^|\s)--verify(?:[=\s]+|$)")

BUILT_IN: list[SlashCommand] = []


class _Command(SlashCommand):
    """Registers a function as a command. Its docstring is the help."""

    def __init__(self, name: str, usage: str = "", *, aliases: tuple[str, ...] = ()) -> None:
        self.name, self.usage, self.aliases = name, usage, aliases

    def __call__(self, function: _Run) -> _Run:
        self._function, self.help = function, function.__doc__ or ""
        BUILT_IN.append(self)
        return function

    async def run(self, conversation: Conversation, argument: str) -> str:
        needed = self.usage[:1].isalpha()
        if (argument and not self.usage) or (needed and not argument):
            raise UsageError(f"Usage: /{self.name} {self.usage}".rstrip())
        return await self._function(conversation, argument)


@_Command("help")
async def _help(chat: Conversation, argument: str) -> str:
    """List the commands."""
    rows = {
        f"{', '.join(f'/{name}' for name in (c.name, *c.aliases))} {c.usage}".rstrip(): c.help
        for c in chat.commands().values()
    }
    width = max(map(len, rows))
    return "\n".join(f"{names:{width}}  {help}" for names, help in rows.items())


@_Command("new", aliases=("reset",))
async def _new(chat: Conversation, argument: str) -> str:
    """Start a fresh thread."""
    old, stays = chat.thread, chat.turns
    await chat.switch()
    if not chat.options.saved:
        return "The context is cleared."
    return f"New thread {chat.thread}." + (f" The old one stays as {old}." if stays else "")


@_Command("model", "[SLUG]")
async def _model(chat: Conversation, argument: str) -> str:
    """Pin a model, or go back to the default."""
    runtime, ladder = chat.runtime, chat.options.router == "cascade"
    if argument:
        if len(argument.split()) > 1:
            raise UsageError("Usage: /model [SLUG]")
        runtime._gateway.provider(argument)  # Without its key, say so now and keep the old one.
        chat.options.model = argument
        return f"Pinned {argument}.{' The ladder is off.' * ladder}"
    chat.options.model = ""
    return (
        "Back to the ladder."
        if ladder
        else f"Back to the default, {await runtime.default_model()}."
    )


@_Command("plan", "[TASK]")
async def _plan(chat: Conversation, argument: str) -> str:
    """Make a plan, and run it only after a yes."""
    return await _propose(chat, "plan", argument)


@_Command("revise", "CHANGE")
async def _revise(chat: Conversation, argument: str) -> str:
    """Change the plan that is waiting."""
    return await _propose(chat, "revise", argument)


async def _propose(chat: Conversation, kind: str, text: str) -> str:
    if not (kind == "plan" and text) and not _planned_task(chat):
        raise UsageError("No plan is waiting. Make one with /plan TASK.")
    if text and (await work.agent(chat, kind, text)).note:
        return "There is no whole plan to run."
    task = _planned_task(chat)
    if not await chat.confirm(f"Run the plan for: {task}", "a plan runs only after a yes"):
        return "Not run. /revise CHANGE changes the plan, and /plan asks again."
    await work.agent(chat, "chat", f"Carry out that plan now: {task}")
    return ""


def _planned_task(chat: Conversation) -> str:
    turn = next((turn for turn in reversed(chat.turns) if turn.kind != "revise"), None)
    return (
        turn.request if turn and turn.known and (turn.kind, turn.stop) == ("plan", "done") else ""
    )


@_Command("solve", "[TASK]")
async def _solve(chat: Conversation, argument: str) -> str:
    """Keep a change only if --verify COMMAND passes."""
    task, *check = (part.strip() for part in _VERIFY.split(argument, 1))
    if check == [""]:
        raise UsageError("--verify is empty. Give the command that checks the work.")
    earlier = (t.request for t in reversed(chat.turns) if t.known and t.kind != "revise")
    if not (task := task or next(earlier, "")):
        raise UsageError("There is no earlier request. Usage: /solve [TASK] [--verify COMMAND]")
    await chat.solve(_unquoted(task), verify=_unquoted("".join(check)))
    return ""


@_Command("task", "REQUEST")
async def _task(chat: Conversation, argument: str) -> str:
    """Answer this request alone with full fusion."""
    await work.task(chat, argument)
    return ""


@_Command("attach", "FILE")
async def _attach(chat: Conversation, argument: str) -> str:
    """Give the next message a document or an image."""
    runtime = chat.runtime
    # A file dropped on a terminal comes quoted, or with its spaces escaped.
    names = [
        os.path.expanduser(name) for name in (_unquoted(argument), argument.replace("\\ ", " "))
    ]
    places = [base / name for base in (runtime.workspace, runtime.settings.cwd) for name in names]
    if not (path := next((place for place in places if os.path.isfile(place)), None)):
        raise UsageError(f"There is no file {_text.one_line(argument)}.")
    if picture := path.suffix.lower() in work.PICTURES:
        image_url(str(path))
    else:
        runtime.one(Capability, "answer_from_documents")
    chat.attached += [path] * (path not in chat.attached)
    checked = "" if picture else " The answer will be checked against it."
    return f"{path.name} goes with your next message.{checked}"


@_Command("diff", "[N]")
async def _diff(chat: Conversation, argument: str) -> str:
    """Show what the last turn, or the last N, changed."""
    return await undo.diff(chat, argument)


@_Command("undo", "[N]")
async def _undo(chat: Conversation, argument: str) -> str:
    """Put back what the last turn, or the last N, changed."""
    return await undo.undo(chat, argument)


@_Command("redo")
async def _redo(chat: Conversation, argument: str) -> str:
    """Bring back what /undo took away."""
    return await undo.redo(chat)


@_Command("cost")
async def _cost(chat: Conversation, argument: str) -> str:
    """Add up this thread's receipts."""
    thread = chat._thread
    async with thread.held():
        lines = [f"{model}: {tally}" for model, tally in thread.by_model.items() if tally.calls]
    lines.append(f"This thread, {context.counted(len(thread.turns))}: {thread.total}")
    if (left := chat.budget_left) is not None:
        lines.append(f"Left under the ceiling: {dollars(left)}")
    return "\n".join(lines)


@_Command("compact")
async def _compact(chat: Conversation, argument: str) -> str:
    """Fold earlier turns into a note for the model."""
    async with chat._spending() as (runtime, _):
        count = await context.fold(chat._thread, runtime, chat.options.model, len(chat.turns))
    if not count:
        return "There is nothing to fold."
    return f"Folded {context.counted(count)} into a note. The transcript keeps every word."


@_Command("exit", aliases=("quit", "q"))
async def _exit(chat: Conversation, argument: str) -> str:
    """Leave."""
    chat.ended = True
    return ""


def _unquoted(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1] if quoted else text
