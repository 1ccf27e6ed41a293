"""The loop behind `chat` and `assist`, at a terminal or in a pipe."""

from __future__ import annotations

import asyncio
import logging
import sys

from chimera import blocking, chat, formats, posix
from chimera._cli import terminal
from chimera._cli.repl_screen import Screen
from chimera.contracts import Outcome
from chimera.conversation import Conversation
from chimera.errors import BudgetError, ChimeraError, MissingError, UsageError
from chimera.events import TurnFinished
from chimera.governance import Answer, Question
from chimera.runtime import Runtime
from chimera.threads import Confirmation

_MAX_LINE_BYTES = 4_000_000

_log = logging.getLogger(__name__)


async def converse(runtime: Runtime, begin: chat.Begin) -> Outcome:
    screen = Screen()
    conversation = await begin(runtime.derive(quiet=True, sink=screen, approver=_Approver(screen)))
    try:
        if terminal.someone_there():
            return await _at_terminal(conversation, screen)
        return await _in_pipe(conversation, screen)
    finally:
        screen.close()


async def _in_pipe(conversation: Conversation, screen: Screen) -> Outcome:
    """Each line is a message. The run fails if any message went without a whole answer."""
    screen.note(chat.greeting(conversation), "info")
    ok = True
    while sys.stdin and not conversation.ended:
        data = await blocking.in_thread(lambda: sys.stdin.buffer.readline(_MAX_LINE_BYTES), grace=0)
        if not data:
            break
        if len(data) == _MAX_LINE_BYTES:
            raise UsageError(f"A piped line is longer than the limit of {_MAX_LINE_BYTES:,} bytes.")
        if not (line := formats.decode(data).strip()):
            continue
        turns = len(conversation.turns)
        try:
            result = await conversation.handle(line)
            ok &= not (isinstance(result, TurnFinished) and result.note)
        except ChimeraError as error:
            attempted = len(conversation.turns) > turns
            if attempted and isinstance(error, MissingError):
                raise  # With no model or key, the lines that follow would fare no better.
            ok &= not (attempted or isinstance(error, BudgetError))
            screen.note(f"error: {conversation.runtime.settings.redact(str(error))}", "failure")
    return Outcome(ok)


async def _at_terminal(conversation: Conversation, screen: Screen) -> Outcome:
    from chimera._cli.repl_prompt import Prompt

    runtime, options = conversation.runtime, conversation.options
    model = options.model or options.router or await runtime.default_model()
    screen.note(f"Chimera · {model} · /help lists the commands, Ctrl-D leaves", "bold")
    screen.note(chat.greeting(conversation), "info")
    prompt = Prompt(conversation)
    while not conversation.ended:
        screen.note("")
        if (line := await prompt.read()) is None:
            break
        if line.strip():
            # What is typed during a turn would land in the reply, so it waits unseen.
            with posix.echo(sys.stdin.fileno(), on=False):
                await _stoppable(conversation, screen, line)
    return Outcome(True)


async def _stoppable(conversation: Conversation, screen: Screen, line: str) -> None:
    """Handle a line. Ctrl-C stops it, once, so that its clean-up is not cut short in turn."""
    turn = asyncio.create_task(conversation.handle(line))

    def stop() -> None:
        if turn.cancelling():
            screen.note("Still stopping.", "warning")
        else:
            turn.cancel()

    posix.on_signal("SIGINT", stop)
    screen.wait("Thinking")
    try:
        await turn
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        screen.note("Stopped. The thread is intact, and /undo puts back any changes.", "warning")
    except Exception as error:
        _log.debug("the turn failed", exc_info=True)
        kind = "" if isinstance(error, ChimeraError) else f"{type(error).__name__}: "
        screen.note(conversation.runtime.settings.redact(f"error: {kind}{error}"), "failure")
    finally:
        posix.on_signal("SIGINT", None)
        screen.close()


class _Approver(terminal.TerminalApprover):
    async def ask(self, question: Question) -> Answer:
        if not terminal.someone_there():
            return Answer.NOBODY
        with posix.echo(sys.stdin.fileno(), on=True):
            if not isinstance(question, Confirmation):
                return await super().ask(question)
            self._renderer.note(f"? {question.action}")
            self._renderer.note(f"  Asking because: {question.reason}", "warning")
            typed = await terminal.read_line(f"  [y] yes, [N] no (no in {question.timeout:g} s): ")
        return Answer.ONCE if typed.lower() in ("y", "yes") else Answer.NO
