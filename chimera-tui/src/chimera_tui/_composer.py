"""Where a message is typed: several lines, earlier messages, and a menu of commands or files."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import cached_property

from textual import events, on
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList, Static, TextArea
from textual.widgets.option_list import Option

from chimera import chat
from chimera.conversation import Conversation
from chimera.errors import ChimeraError
from chimera.text import one_line, printable
from chimera.threads import SlashCommand


class _Menu(OptionList, can_focus=False):
    pass


class _Editor(TextArea):
    def on_key(self, event: events.Key) -> None:
        if self.query_ancestor(Composer).take_key(event.key):
            event.prevent_default()
            event.stop()


class Composer(VerticalGroup):
    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, conversation: Conversation) -> None:
        super().__init__()
        self._conversation = conversation
        self._menu = _Menu(compact=True)
        self._waiting = Static(id="waiting")
        self.unheard: list[str] = []
        """What was sent during the turn, and has not reached the model yet."""
        self._editor = _Editor(
            placeholder="Message, /command, @file or !shell. Ctrl+J adds a line.",
            highlight_cursor_line=False,
        )
        self._history = [turn.typed for turn in conversation.turns if turn.known]
        self._place = len(self._history)
        self._draft = ""
        self._offered_for = ""
        self._moved = False
        """The person has moved in the menu, so Enter picks from it."""
        self.typed_at = 0.0
        """When the message that is being written last got a key."""

    def compose(self) -> ComposeResult:
        self._menu.display = self._waiting.display = False
        yield self._waiting
        yield self._menu
        yield self._editor

    @cached_property
    def commands(self) -> dict[str, SlashCommand]:
        try:
            return self._conversation.commands()
        except ChimeraError:  # Running a command says what is wrong.
            return {}

    def fill(self, text: str) -> None:
        self._editor.text = text
        self._editor.move_cursor(self._editor.document.end)
        self._editor.focus()

    def give_back(self, lines: list[str]) -> None:
        """Put lines that were not delivered before whatever is being typed."""
        self.fill("\n".join([*lines, self._editor.text]).strip())

    def show_unheard(self, lines: list[str]) -> None:
        self.unheard = lines
        text = "\n".join(f"at the next step: {one_line(line)}" for line in lines[-3:])
        self._waiting.update(Content(printable(text)))
        self._waiting.display = bool(lines)

    def sent(self, text: str) -> None:
        self._history.append(text)
        self._place = len(self._history)

    def take_key(self, key: str) -> bool:
        """Act on a key, or return False to leave it to the editor."""
        editor, menu = self._editor, self._menu
        self.typed_at = 0.0 if key == "enter" else time.monotonic()
        self._offer()  # Keys can come faster than the editor reports its changes.
        choice = menu.highlighted_option if menu.display else None
        # Enter also completes a command, but never turns a word such as @property into a file.
        unfinished = editor.text == chat.last_word(editor.text) and editor.text.startswith("/")
        unfinished = unfinished and editor.text[1:] not in self.commands
        if choice and (key == "tab" or (key == "enter" and (unfinished or self._moved))):
            self._complete(str(choice.id))
        elif choice and key in ("up", "down"):
            self._moved = True
            (menu.action_cursor_up if key == "up" else menu.action_cursor_down)()
        elif choice and key == "escape":
            menu.display = False
        elif key == "enter":
            if text := editor.text.strip():
                editor.clear()
                self.post_message(self.Submitted(text))
        elif key == "backspace":  # As a binding, it would run after the keys typed behind it.
            editor.action_delete_left()
        elif key in ("ctrl+j", "shift+enter", "alt+enter"):
            editor.insert("\n")
        elif key == "up" and editor.navigator.is_first_wrapped_line(editor.cursor_location):
            self._recall(-1)
        elif key == "down" and editor.navigator.is_last_wrapped_line(editor.cursor_location):
            self._recall(1)
        else:
            return False
        return True

    def _recall(self, step: int) -> None:
        if self._place == len(self._history):
            self._draft = self._editor.text
        if 0 <= self._place + step <= len(self._history):
            self._place += step
            self.fill([*self._history, self._draft][self._place])

    @on(TextArea.Changed)
    def _offer(self) -> None:
        if (text := self._editor.text) == self._offered_for:
            return
        self._offered_for, self._moved = text, False
        recalled = self._history[self._place : self._place + 1] == [text]
        options = [] if recalled else self._options(text)
        self._menu.set_options(options)
        self._menu.display = bool(options)
        self._menu.highlighted = 0 if options else None

    def _options(self, text: str) -> list[Option]:
        """Each option's id is the word that it completes to."""
        if (word := chat.last_word(text)).startswith("@"):
            found = chat.mentions(self._conversation.runtime.workspace, word)
            return [Option(Content(mention), mention) for mention in found]
        return [
            Option(Content.assemble((f"{f'/{name} {c.usage}':20} ", "bold"), c.help), f"/{name}")
            for name, c in (self.commands.items() if text.startswith("/") else ())
            if name.startswith(text[1:].lower())
        ]

    def _complete(self, word: str) -> None:
        text = self._editor.text
        start = text.removesuffix(chat.last_word(text))
        self.fill(start + word if word.endswith("/") else f"{start}{word} ")

    @on(OptionList.OptionSelected)
    def _chosen(self, event: OptionList.OptionSelected) -> None:
        self._complete(str(event.option.id))
