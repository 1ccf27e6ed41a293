"""The keyboard while a turn runs: steering, and answers to the model's questions."""

from __future__ import annotations

import asyncio
import codecs
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from chimera import cli, events, posix
from chimera.governance import Answer, Question
from chimera.text import one_line

_PAUSE_SECONDS = 1.0
_ANSWER_SECONDS = 600
_SHOWN_CHARACTERS = 200


class Keyboard(cli.TerminalApprover):
    """A small line editor under whatever is moving on the screen. It is also a sink."""

    takes_inquiries = True

    def __init__(self, printer: cli.Printer) -> None:
        super().__init__(printer)
        self.draft = ""
        """What is typed and not yet sent."""
        self.later: list[str] = []
        """Lines that the turn could not take, such as commands."""
        self._steer: Callable[[str], bool] | None = None
        self._unheard: list[str] = []
        self._answer: asyncio.Future[str] | None = None
        self._reading = ExitStack()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._parser: Any = None
        self._last_key = ""
        self._typed_at = 0.0

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Report) and event.topic == "steering":
            del self._unheard[:1]
            self._show()

    @contextmanager
    def listening(self, steer: Callable[[str], bool]) -> Iterator[None]:
        """Give each line that is typed during the block to `steer`, which says if it took it."""
        self._steer = steer
        self._start()
        try:
            yield
        finally:
            self._steer, self._unheard = None, []
            self._stop()

    async def ask(self, question: Question) -> Answer:
        async with self.one_at_a_time:
            await self._pause_in_typing()
            self._stop()
            try:
                return await self.put(question)
            finally:
                self._start()

    async def inquire(self, question: str, choices: Sequence[str] = ()) -> str | None:
        async with self.one_at_a_time:
            await self._pause_in_typing()
            self.printer.note(f"? {question}", "bold")
            for number, choice in enumerate(choices, 1):
                self.printer.note(f"  {number}. {choice}")
            answer = await self._read_answer()
        numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
        answer = numbered.get(answer, answer)
        self.printer.note(f"  › {answer or '(no answer)'}", "info")
        return answer or None

    async def _read_answer(self) -> str:
        set_aside, self.draft = self.draft, ""
        self._answer = asyncio.get_running_loop().create_future()
        self.printer(events.Progress("Waiting for your answer; Enter alone gives none"))
        self._show()
        try:
            return await asyncio.wait_for(self._answer, _ANSWER_SECONDS)
        except TimeoutError:
            return ""
        finally:
            self._answer, self.draft = None, set_aside + self.draft
            self._show()

    async def _pause_in_typing(self) -> None:
        """The end of a sentence that is being typed must not answer a question."""
        while self.draft and time.monotonic() < self._typed_at + _PAUSE_SECONDS:
            await asyncio.sleep(0.1)

    def _start(self) -> None:
        terminal = sys.stdin.fileno()
        if not (self._steer and posix.in_foreground(terminal)):
            return
        if os.environ.get("TERM") != "dumb":  # There, the terminal itself edits and shows a line.
            self._reading.enter_context(posix.key_by_key(terminal))
            _mark_pastes(True)
            self._reading.callback(_mark_pastes, False)
        self._reading.enter_context(posix.when_readable(terminal, self._read))
        self._show()

    def _stop(self) -> None:
        self._reading.close()
        self.printer.show_typing([])

    def _read(self) -> None:
        from prompt_toolkit.input.vt100_parser import Vt100Parser

        terminal, data = sys.stdin.fileno(), b""
        if posix.in_foreground(terminal):
            with suppress(OSError):
                data = os.read(terminal, 65536)
        if not data:  # The terminal is gone, or is the shell's for now.
            self._stop()
            return
        self._parser = self._parser or Vt100Parser(self._press)
        self._parser.feed_and_flush(self._decoder.decode(data))
        self._last_key, self._typed_at = "", time.monotonic()  # Alt+Enter comes in one read.
        self._show()

    def _press(self, press: Any) -> None:
        after_escape, self._last_key = self._last_key == "escape", press.key
        match press.key:
            case "c-j" | "c-m" if after_escape:
                self.draft += "\n"
            case "c-j" | "c-m":
                self._enter()
            case "c-h":
                self.draft = self.draft[:-1]
            case "c-w":
                self.draft = self.draft[: self.draft.rstrip().rfind(" ") + 1]
            case "c-u":
                self.draft = ""
            case "<bracketed-paste>":
                self.draft += press.data.replace("\r\n", "\n").replace("\r", "\n")
            case key if len(key) == 1:
                self.draft += key

    def _enter(self) -> None:
        line, self.draft = self.draft.strip(), ""
        if self._answer and not self._answer.done():
            self._answer.set_result(line)
        elif line and self._steer and self._steer(line):
            self._unheard.append(line)
        elif line:
            self.later.append(line)

    def _show(self) -> None:
        lines = [f"  at the next step: {one_line(line, 58)}" for line in self._unheard[-3:]]
        lines += [f"  after this turn: {one_line(line, 58)}" for line in self.later[-3:]]
        draft = self.draft[-_SHOWN_CHARACTERS:].replace("\n", "⏎")
        if self._answer:
            lines.append(f"answer › {draft}▏")
        elif draft:
            lines.append(f"you › {draft}▏")
        self.printer.show_typing(lines)


def _mark_pastes(on: bool) -> None:
    """Ask the terminal to mark a paste, so that its lines make one message."""
    with suppress(OSError):
        print("\x1b[?2004h" if on else "\x1b[?2004l", end="", file=sys.stderr, flush=True)
