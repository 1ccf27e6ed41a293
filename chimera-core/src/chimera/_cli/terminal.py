"""Questions to the person at the terminal."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from chimera import _options, posix
from chimera._cli.render import Printer, write
from chimera.contracts import Outcome
from chimera.errors import MissingError
from chimera.events import Notice
from chimera.governance import Answer, Approver, Question

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_YES = {"y": Answer.ONCE, "yes": Answer.ONCE}
_ANSWERS = {
    **_YES,
    "o": Answer.ONCE,
    "once": Answer.ONCE,
    "t": Answer.THREAD,
    "thread": Answer.THREAD,
}


def someone_there() -> bool:
    """Say whether a person at a terminal could see a question and answer it."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


async def read_line(prompt: str) -> str:
    """Read one line in a way that can be cancelled. What was typed before the prompt is dropped."""
    descriptor = sys.stdin.fileno()
    posix.discard_typed(descriptor)
    write(sys.stderr, prompt, "bold")
    try:
        await posix.readable(descriptor)
    except asyncio.CancelledError:
        write(sys.stderr, "\n")
        raise
    return os.read(descriptor, 4096).decode(errors="replace").strip()


class TerminalApprover(Approver):
    """Asks at the terminal, between the lines of a printer. In a pipe, nobody is there."""

    def __init__(self, printer: Printer) -> None:
        self.printer = printer
        self.one_at_a_time = asyncio.Lock()

    async def ask(self, question: Question) -> Answer:
        async with self.one_at_a_time:
            return await self.put(question)

    async def put(self, question: Question) -> Answer:
        """Ask now. The caller holds `one_at_a_time`."""
        from chimera.threads import Confirmation  # Most commands never ask.

        if not someone_there():
            return Answer.NOBODY
        choices, answers = "Allow? [y] once, [t] for this thread, [N] no", _ANSWERS
        if isinstance(question, Confirmation):
            choices, answers = "[y] yes, [N] no", _YES
        elif question.keep:
            choices = "Allow? [y] once, [t] for this thread, [a] always, [N] no"
            answers = _ANSWERS | dict.fromkeys(("a", "always"), Answer.PROJECT)
        with posix.echo(sys.stdin.fileno(), on=True), self.printer.still():
            self.printer.note(f"? {question.action}")
            self.printer.note(f"  Asking because: {question.reason}", "warning")
            if question.keep:
                self.printer.note(f"  Always would allow, in this project: {question.keep}")
            typed = await read_line(f"  {choices} (no in {question.timeout:g} s): ")
        return answers.get(typed.lower(), Answer.NO)


async def offering_models(
    main: Callable[[Runtime], Awaitable[Outcome]], runtime: Runtime
) -> Outcome:
    """Run `main`. If it finds no model and a person is there, let them pick one and run it anew."""
    try:
        return await main(runtime)
    except MissingError as error:
        offers = getattr(error, "offers", ())
        if not offers or not someone_there():
            raise
        menu = "".join(f"  {n}. {o.model}  ({o.note})\n" for n, o in enumerate(offers, 1))
        write(sys.stderr, f"No model is configured. These need no key:\n{menu}")
        typed = await read_line("Type a number to make it your default, or Enter to stop: ")
        if not (typed.isdecimal() and 1 <= int(typed) <= len(offers)):
            raise MissingError("No model was chosen. Set a key such as OPENAI_API_KEY.") from None
    model = offers[int(typed) - 1].model
    path = runtime.settings.save(_options.DEFAULT_MODEL.name, model)
    runtime.emit(Notice(f"Saved {_options.DEFAULT_MODEL.name}={model} in {path}."))
    return await main(runtime)
