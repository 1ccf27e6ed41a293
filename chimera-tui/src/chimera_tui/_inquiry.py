"""A question that is answered by a choice or in words: the model's, or the picker for threads."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from chimera.text import printable
from chimera_tui._composer import Composer


class _Choices(OptionList, can_focus=False):
    pass


class Inquiry(ModalScreen[None]):
    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape", "answer('')", "No answer"),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
    ]

    def __init__(self, question: str, choices: Sequence[str], composer: Composer) -> None:
        super().__init__()
        self.answer: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._question = question
        self._composer = composer
        self._choices = list(choices)
        lines = [Content(printable(f"{n}. {choice}")) for n, choice in enumerate(choices, 1)]
        self._list = _Choices(*lines, compact=True)
        self._list.display = bool(choices)

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as dialog:
            dialog.border_subtitle = "Enter answers, Esc does not"
            with VerticalScroll(can_focus=False):
                yield Static(Content(printable(self._question)), id="action")
            yield self._list
            hint = "Up and Down to choose, or type" if self._choices else "Your answer"
            yield Input(placeholder=hint, compact=True)

    def on_resize(self) -> None:
        self.call_after_refresh(self._make_room)

    def on_unmount(self) -> None:
        self._composer.styles.min_height = None

    def _make_room(self) -> None:
        """End the log above the dialog, so that what led to the question can be read."""
        for dialog in self.query("#dialog"):
            self._composer.styles.min_height = max(0, dialog.outer_size.height - 1)

    def action_move(self, step: int) -> None:
        if step > 0:
            self._list.action_cursor_down()
        else:
            self._list.action_cursor_up()

    @on(Input.Submitted)
    def _entered(self, event: Input.Submitted) -> None:
        typed = event.value.strip()
        if not typed and self._list.highlighted is not None:
            typed = str(self._list.highlighted + 1)
        numbered = {str(number): choice for number, choice in enumerate(self._choices, 1)}
        self.action_answer(numbered.get(typed, typed))

    @on(OptionList.OptionSelected)
    def _clicked(self, event: OptionList.OptionSelected) -> None:
        self.action_answer(self._choices[event.option_index])

    def action_answer(self, answer: str) -> None:
        if not self.answer.done():
            self.answer.set_result(answer or None)
