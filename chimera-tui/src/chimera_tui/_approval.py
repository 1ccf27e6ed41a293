"""Questions, as a modal in which every way out but a yes refuses."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from textual import events, on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Static

from chimera.cli import printable
from chimera.governance import Answer, Approver, Question
from chimera.threads import Confirmation
from chimera_tui._composer import Composer
from chimera_tui._inquiry import Inquiry

_PAUSE_SECONDS = 0.7


class Approval(ModalScreen[None]):
    AUTO_FOCUS = "#no"
    BINDINGS = [
        Binding("n,N,escape", "answer('no')", "No"),
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]

    def __init__(self, question: Question, composer: Composer) -> None:
        super().__init__()
        self.answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._question = question
        self._composer = composer
        self._deadline = time.monotonic() + question.timeout
        self._countdown = Static(id="countdown")
        self._dialog = Vertical(id="dialog")

    def compose(self) -> ComposeResult:
        plain = isinstance(self._question, Confirmation)
        with self._dialog as dialog:
            dialog.border_title = "Go ahead?" if plain else "Allow this?"
            with VerticalScroll(can_focus=False):
                yield Static(Content(printable(self._question.action)), id="action")
                reason = f"Asking because: {self._question.reason}"
                yield Static(Content(printable(reason)), id="reason")
                if self._question.keep:
                    keep = f"Always would allow, in this project: {self._question.keep}"
                    yield Static(Content(printable(keep)), id="keep")
            with HorizontalGroup():
                yield Button("No (n)", id="no", compact=True)
                yield Button("Yes (y)", id="once", compact=True)
                if not plain:
                    yield Button("For this thread", id="thread", compact=True)
                if self._question.keep:
                    yield Button("Always", id="project", compact=True)
                yield self._countdown

    def on_mount(self) -> None:
        self._tick()
        self.set_interval(0.25, self._tick)

    def on_unmount(self) -> None:
        self._composer.styles.min_height = None

    def on_key(self, event: events.Key) -> None:
        """A "y" in mid-sentence was meant for the next message, and approves nothing."""
        now = time.monotonic()
        if event.key in ("y", "Y") and now > self._composer.typed_at + _PAUSE_SECONDS:
            self.action_answer("once")
        elif event.is_printable:
            self._composer.typed_at = now

    def _tick(self) -> None:
        # The log ends above the dialog, so that the plan or preview in question is all readable.
        self._composer.styles.min_height = max(0, self._dialog.outer_size.height - 1)
        left = max(0, math.ceil(self._deadline - time.monotonic()))
        self._countdown.update(f"Refusing in {left} s")

    @on(Button.Pressed)
    def _pressed(self, event: Button.Pressed) -> None:
        self.action_answer(str(event.button.id))

    def action_answer(self, answer: str) -> None:
        if not self.answer.done():
            self.answer.set_result(Answer(answer))


class ModalApprover(Approver):
    takes_inquiries = True

    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._one_at_a_time = asyncio.Lock()

    async def ask(self, question: Question) -> Answer:
        async with self._one_at_a_time:
            modal = Approval(question, self._composer)
            with self._showing(modal):
                return await modal.answer

    async def inquire(self, question: str, choices: Sequence[str] = ()) -> str | None:
        async with self._one_at_a_time:
            # The end of a sentence that is being typed must not become the answer.
            while time.monotonic() < self._composer.typed_at + _PAUSE_SECONDS:
                await asyncio.sleep(0.1)
            modal = Inquiry(question, choices, self._composer)
            with self._showing(modal):
                return await modal.answer

    @property
    def _composer(self) -> Composer:
        return self._app.screen_stack[0].query_one(Composer)

    @contextmanager
    def _showing(self, modal: ModalScreen[None]) -> Iterator[None]:
        self._app.push_screen(modal)
        try:
            yield
        finally:
            while self._app.is_running and modal in self._app.screen_stack:
                self._app.pop_screen()
