"""The REPL's printer. At a terminal, replies are Markdown and a spinner fills the waits."""

from __future__ import annotations

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera import cli, events
from chimera.display import Item

if TYPE_CHECKING:
    from chimera_commands._repl_markdown import LiveMarkdown

_FIRST_COLUMN = re.compile(r".{0,30}  (?=\S)")


class Screen(cli.Printer):
    def __init__(self) -> None:
        super().__init__()
        capable = os.environ.get("TERM") != "dumb"
        self._rich = sys.stdout.isatty() and sys.stderr.isatty() and capable
        self._reply: LiveMarkdown | None = None
        self._typing: Sequence[str] = ()
        self._running: set[int] = set()

    def __call__(self, event: events.Event) -> None:
        super().__call__(event)
        if isinstance(event, events.Judged) and event.call_id:  # Any question is over by now.
            self._wait("Running")

    def draw(self, item: Item, before: Item | None) -> None:
        super().draw(item, before)
        if item.type == "tool" and item.status == "running":
            self._running.add(item.id)
        else:
            self._running.discard(item.id)
        call_over = item.type == "tool" and item.status not in ("running", "stopped")
        if call_over and item.data["diff"] and self._rich:
            self.note("")
        if call_over or item.type in ("request", "gone", "steering") or "facts" in item.data:
            self._wait("Running" if self._running else "Thinking")

    def wrapped(self, text: str) -> str:
        """Break long lines between words, keeping a second column in line."""
        if not self._rich:
            return text
        width, lines = shutil.get_terminal_size().columns, []
        for line in text.split("\n"):
            column = _FIRST_COLUMN.match(line)
            indent = " " * (column.end() if column and width > 50 else 2)
            broken = textwrap.wrap(line, width, subsequent_indent=indent, break_on_hyphens=False)
            lines.append("\n".join(broken))
        return "\n".join(lines)

    def write_reply(self, text: str) -> None:
        if not self._rich:
            super().write_reply(text)
            return
        if not self._reply:
            from chimera_commands._repl_markdown import LiveMarkdown

            self.clear()
            self._reply = LiveMarkdown(self._typing)
        self._reply.add(text)

    def show_typing(self, lines: Sequence[str]) -> None:
        self._typing = lines
        if self._reply:
            self._reply.footer = lines
        super().show_typing(lines)

    def show_progress(self, progress: events.Progress) -> None:
        if not self._reply:  # A terminal has room for one moving part.
            super().show_progress(progress)

    def clear(self) -> None:
        if self._reply:
            self._reply.close()
            self._reply = None
        super().clear()

    def _wait(self, label: str) -> None:
        """Show a spinner until there is something else to show."""
        if self._rich:
            self(events.Progress(label))
