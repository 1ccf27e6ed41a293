"""The event stream as lines in a terminal or a pipe."""

from __future__ import annotations

import json
import os
import sys
import threading
from typing import TYPE_CHECKING, TextIO

from chimera import _text, events
from chimera.contracts import Outcome
from chimera.spending import Tally

if TYPE_CHECKING:
    from chimera._cli.bars import Bars

_STYLES = {
    "info": "2",
    "success": "32",
    "warning": "33",
    "failure": "31",
    "bold": "1",
    "hunk": "36",
}
_DIFF_STYLES = {"+": "success", "-": "failure", "@": "hunk"}
_MAX_DIFF_LINES = 80


def write(stream: TextIO, text: str, style: str = "") -> None:
    """Write text that cannot act on the terminal, in colour where that is welcome."""
    text = _text.printable(text)
    if style and stream.isatty() and not os.environ.get("NO_COLOR"):
        body = text.rstrip("\n")
        text = f"\x1b[{_STYLES[style]}m{body}\x1b[0m{text[len(body) :]}"
    stream.write(text)
    stream.flush()


def write_diff(stream: TextIO, lines: list[str], indent: str = "") -> None:
    for line in lines:
        write(stream, f"{indent}{line}\n", _DIFF_STYLES.get(line[:1], ""))


def describe(call: events.ToolStarted) -> str:
    """Sum a call up in one line."""
    short = {
        name: _text.one_line(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False), 100)
        for name, v in call.arguments.items()
        if len(call.arguments) == 1 or not (isinstance(v, str) and "\n" in v)
    }
    parts = short.values() if len(short) == 1 else (f"{k}={v}" for k, v in short.items())
    return _text.one_line(" ".join([call.tool, *parts]), 160)


class Renderer:
    """Results go to standard output and all else to standard error."""

    def __init__(self, *, stream: bool) -> None:
        self.total = Tally()
        self._stream = stream
        self._streamed: list[str] = []
        self._reply_over = False
        self._saw_calls = False
        self._mid_line = False
        self._summary: list[str] = []
        self._bars: Bars | None = None
        self._lock = threading.RLock()

    def __call__(self, event: events.Event) -> None:
        with self._lock:
            # An event that a line-based surface has no use for has no method.
            if show := getattr(self, f"_on_{event.kind}", None):
                show(event)

    def note(self, text: str, style: str = "") -> None:
        self._clear()
        write(sys.stderr, f"{text}\n", style)

    def finish(self, outcome: Outcome, *, print_output: bool) -> None:
        self._clear()
        output = outcome.output.rstrip("\n")
        if print_output and output.strip() and output.strip() != "".join(self._streamed).strip():
            if output.startswith(("--- ", "diff ")) or "\n+++ " in output:
                write_diff(sys.stdout, output.split("\n"))
            else:
                write(sys.stdout, output + "\n")
        for line in self._summary:
            if line != outcome.reason:
                self.note(line, "failure" if line.startswith("✗") else "warning")
        if outcome.reason:
            self.note(outcome.reason, "warning" if outcome.ok else "failure")

    def close(self) -> None:
        self._clear()
        if self.total.calls:
            # A surface with a screen of its own has shown each turn's receipt there.
            self.note(f"{'' if self._saw_calls else 'This run in all: '}{self.total}", "info")

    def _clear(self) -> None:
        """Leave the cursor at the start of an empty line."""
        if self._bars:
            self._bars.stop()
        if self._mid_line:
            write(sys.stdout, "\n")
            self._mid_line = False

    def _on_text_delta(self, event: events.TextDelta) -> None:
        if not self._stream:
            return
        if self._bars:
            self._bars.stop()
        if self._reply_over:
            self._streamed, self._reply_over = [], False
        self._streamed.append(event.text)
        write(sys.stdout, event.text.replace("\r", ""))
        self._mid_line = not event.text.endswith("\n")

    def _on_model_called(self, event: events.ModelCalled) -> None:
        self._saw_calls = True

    def _on_reply_discarded(self, event: events.ReplyDiscarded) -> None:
        self._streamed = []
        self.note("(that reply broke off and is void)", "warning")

    def _on_message_added(self, event: events.MessageAdded) -> None:
        self._reply_over = True
        self._clear()
        if not self._stream and event.message.tool_calls and event.message.content.strip():
            self.note(event.message.content.strip())

    def _on_notice(self, event: events.Notice) -> None:
        self.note(("warning: " if event.level == "warning" else "") + event.text, event.level)

    def _on_report(self, event: events.Report) -> None:
        if event.text:
            self.note(event.text, "info")

    def _on_progress(self, event: events.Progress) -> None:
        from chimera._cli.bars import Bars

        if self._mid_line:
            self._clear()
        self._bars = self._bars or Bars()
        self._bars.update(event)

    def _on_tool_started(self, event: events.ToolStarted) -> None:
        self.note(f"→ {describe(event)}", "bold")

    def _on_tool_finished(self, event: events.ToolFinished) -> None:
        self._clear()
        lines = event.diff.rstrip("\n").split("\n") if event.diff else []
        write_diff(sys.stderr, lines[:_MAX_DIFF_LINES], "  ")
        if len(lines) > _MAX_DIFF_LINES:
            self.note(f"  … {len(lines) - _MAX_DIFF_LINES:,} more lines", "info")
        if not event.ok:
            self.note(f"  ✗ {event.reason}", "failure")

    def _on_turn_finished(self, event: events.TurnFinished) -> None:
        if not event.inner:
            self._summary = event.summary()
            return
        for line in event.summary():
            if line != event.note:  # The job says for itself what a limit meant.
                self.note(line, "failure" if line.startswith("✗") else "warning")
