"""The loop behind `chat` and `assist`, at a terminal or in a pipe."""

from __future__ import annotations

import asyncio
import logging
import sys
from collections.abc import Awaitable
from contextlib import nullcontext

from chimera import blocking, chat, cli, formats, posix
from chimera.contracts import Outcome
from chimera.conversation import Conversation
from chimera.display import Handled, Typed
from chimera.errors import BudgetError, ChimeraError, MissingError, UsageError
from chimera.events import TurnFinished
from chimera.runtime import Runtime
from chimera_commands._keyboard import Keyboard
from chimera_commands._repl_screen import Screen

_MAX_LINE_BYTES = 4_000_000

_log = logging.getLogger(__name__)


async def converse(runtime: Runtime, begin: chat.Begin) -> Outcome:
    screen = Screen()
    view = runtime.derive(quiet=True, sink=screen, approver=cli.TerminalApprover(screen))
    try:
        if not cli.someone_there():
            return await _in_pipe(await begin(view), screen)
        keyboard = Keyboard(screen)
        conversation = await _opened(begin(view.derive(sink=keyboard, approver=keyboard)), keyboard)
        if conversation is None:
            return Outcome(True)
        return await _at_terminal(conversation, screen, keyboard)
    finally:
        screen.clear()


async def _in_pipe(conversation: Conversation, screen: Screen) -> Outcome:
    """Each line is a message. The run fails if any message went without a whole answer."""
    screen.note(chat.greeting(conversation), "info")
    ok, first = True, True
    while sys.stdin and not conversation.ended:
        # Whoever wrote a first line knows that we are reading.
        with cli.waiting_for_input() if first else nullcontext():
            data = await blocking.in_thread(_read_line, grace=0)
        first = False
        if not data:
            break
        if len(data) == _MAX_LINE_BYTES:
            raise UsageError(f"A piped line is longer than the limit of {_MAX_LINE_BYTES:,} bytes.")
        line = formats.decode(data).strip()
        if line and not await _answered(conversation, screen, line):
            ok = False
    return Outcome(ok)


def _read_line() -> bytes:
    return sys.stdin.buffer.readline(_MAX_LINE_BYTES)


async def _answered(conversation: Conversation, screen: Screen, line: str) -> bool:
    """Handle a piped line. Return False if it was a message that got no whole answer."""
    turns = len(conversation.turns)
    # A command after `!` runs unasked, as the owner's. Piped text may be anyone's, or Markdown.
    take = conversation.send if line.startswith("!") else conversation.handle
    try:
        result = await take(line)
    except ChimeraError as error:
        attempted = len(conversation.turns) > turns
        if attempted and isinstance(error, MissingError):
            raise  # With no model or key, the lines that follow would fare no better.
        screen(Handled.failing(error, conversation.runtime.settings))
        refused_command = line.startswith("/") and not attempted
        return refused_command and not isinstance(error, BudgetError)
    screen(Handled())
    return not (isinstance(result, TurnFinished) and result.note)


async def _opened(beginning: Awaitable[Conversation], keyboard: Keyboard) -> Conversation | None:
    """Let the person type while a long thread is read. None means that they left meanwhile."""
    from chimera_commands._repl_prompt import type_ahead

    opening = asyncio.ensure_future(beginning)
    try:
        await asyncio.sleep(0)  # A short thread is read without a pause.
        if opening.done() or await type_ahead(opening, keyboard):
            return await opening
        return None
    finally:
        opening.cancel()


async def _at_terminal(conversation: Conversation, screen: Screen, keyboard: Keyboard) -> Outcome:
    from chimera_commands._repl_prompt import Prompt

    runtime, options = conversation.runtime, conversation.options
    model = options.model or options.router or await runtime.default_model()
    screen.note(f"Chimera · {model} · /help lists the commands, Ctrl-D leaves", "bold")
    screen.note(chat.greeting(conversation), "info")
    prompt = Prompt(conversation)
    while not conversation.ended:
        screen.note("")
        if keyboard.later:
            line: str | None = keyboard.later.pop(0)
            screen.note(f"you › {line}", "bold")
        else:
            draft, keyboard.draft = keyboard.draft, ""
            line = await prompt.read(draft)
        if line is None:
            break
        if not line.strip():
            continue
        with keyboard.listening(conversation.steer):
            finished = await _stoppable(conversation, screen, line)
        screen.clear()
        keyboard.later[:0] = conversation.take_unheard()
        if not finished:  # What was typed ahead may no longer be wanted, so it is offered to edit.
            keyboard.draft = "\n".join([*keyboard.later, keyboard.draft]).strip()
            keyboard.later.clear()
    posix.on_signal("SIGINT", None)
    return Outcome(True)


async def _stoppable(conversation: Conversation, screen: Screen, line: str) -> bool:
    """Handle a line, and say if it ran to its end. Ctrl-C stops it, once, sparing its clean-up."""
    turn = asyncio.create_task(conversation.handle(line))

    def stop() -> None:
        if turn.done():
            return  # One Ctrl-C too many, on the way to the prompt, must not end the chat.
        if turn.cancelling():
            screen.note("Still stopping.", "warning")
        else:
            turn.cancel()

    posix.on_signal("SIGINT", stop)
    screen(Typed(line))
    try:
        await turn
        screen(Handled())
        return True
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise  # The whole command is ending, not only this turn.
        screen(Handled(stopped=True))
    except Exception as error:
        _log.debug("the turn failed", exc_info=True)
        screen(Handled.failing(error, conversation.runtime.settings))
    return False
