"""A conversation's events as lines. Replies are Markdown at a terminal, and plain in a pipe."""

from __future__ import annotations

import os
import re
import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

from chimera import events
from chimera._cli.render import Renderer, write, write_diff

if TYPE_CHECKING:
    from chimera._cli.repl_markdown import LiveMarkdown


class Screen(Renderer):
    def __init__(self) -> None:
        super().__init__(stream=True)
        capable = os.environ.get("TERM") != "dumb"
        self._rich = sys.stdout.isatty() and sys.stderr.isatty() and capable
        self._reply: LiveMarkdown | None = None
        self._written = False

    def __call__(self, event: events.Event) -> None:
        with self._lock:
            match event:
                case events.TextDelta(text):
                    self._write(text)
                case events.MessageAdded(message) if message.role == "assistant":
                    if not self._written and message.content.strip():
                        self._write(message.content)
                    self._written = False
                    self._clear()
                case events.TurnFinished(inner=False):
                    for line in event.summary():
                        self.note(line, "failure" if line.startswith("✗") else "warning")
                case events.Report("command", text):
                    self._clear()
                    write(sys.stdout, f"{self._wrapped(text)}\n")
                case events.Report("diff", text):
                    self._clear()
                    write_diff(sys.stdout, text.rstrip("\n").split("\n"))
                case events.MessageAdded() | events.ReplyDiscarded():
                    self._written = False
                    super().__call__(event)
                    self.wait("Thinking")
                case events.Progress() if self._reply:
                    pass  # A terminal has room for one moving part.
                case _:
                    super().__call__(event)
            if self._rich and isinstance(event, events.ToolFinished) and event.diff:
                self.note("")
            if isinstance(event, events.Judged) and event.call_id:
                self.wait("Running")

    def note(self, text: str, style: str = "") -> None:
        # Unstyled text includes the action in a question, which must stay exactly as it is.
        super().note(self._wrapped(text) if style else text, style)

    def wait(self, label: str) -> None:
        """Show a spinner until there is something else to show."""
        if self._rich:
            self(events.Progress(label))

    def close(self) -> None:
        with self._lock:
            self._written = False
            self._clear()

    def _wrapped(self, text: str) -> str:
        """Break long lines between words, keeping a second column in line."""
        if not self._rich:
            return text
        width, lines = shutil.get_terminal_size().columns, []
        for line in text.split("\n"):
            column = re.match(r".{0,30}  (?=\S)", line)
            indent = " " * (column.end() if column and width > 50 else 2)
            lines += textwrap.wrap(
                line, width, subsequent_indent=indent, break_on_hyphens=False
            ) or [""]
        return "\n".join(lines)

    def _write(self, text: str) -> None:
        self._written = True
        if not self._rich:
            super().__call__(events.TextDelta(text))
            return
        if not self._reply:
            from chimera._cli.repl_markdown import LiveMarkdown

            self._clear()
            self._reply = LiveMarkdown()
        self._reply.add(text)

    def _clear(self) -> None:
        if self._reply:
            self._reply.close()
            self._reply = None
        super()._clear()
