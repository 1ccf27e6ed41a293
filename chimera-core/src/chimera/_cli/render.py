"""A display's items as lines in a terminal or a pipe."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from chimera import events
from chimera._cli.bars import Bars
from chimera.contracts import Outcome
from chimera.display import Display, Item
from chimera.spending import Tally
from chimera.text import one_line, printable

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
_DRAWN_ANOTHER_WAY = ("plan", "ask_user")


def write(stream: TextIO, text: str, style: str = "") -> None:
    """Write text that cannot act on the terminal, in colour where that is welcome."""
    text = printable(text)
    if style and stream.isatty() and not os.environ.get("NO_COLOR"):
        body = text.rstrip("\n")
        text = f"\x1b[{_STYLES[style]}m{body}\x1b[0m{text[len(body) :]}"
    stream.write(text)
    stream.flush()


def _write_diff(stream: TextIO, lines: list[str], indent: str = "") -> None:
    for line in lines:
        write(stream, f"{indent}{line}\n", _DIFF_STYLES.get(line[:1], ""))


class Printer:
    """A sink that prints a conversation: results to standard output, all else to standard error.

    A line cannot be taken back, so of a changed item it prints what is new.
    """

    def __init__(self) -> None:
        self._display = Display(self.draw)
        self._bars = Bars()
        self._mid_line = False
        self._last_call: int | None = None
        self._lock = threading.RLock()

    def __call__(self, event: events.Event) -> None:
        with self._lock:
            self._display(event)
            if isinstance(event, events.Progress):
                self.show_progress(event)
            self._keep_moving()

    def show_typing(self, lines: Sequence[str]) -> None:
        """Keep these lines at the bottom of a terminal, until others replace them."""
        with self._lock:
            self._bars.typing = lines
            self._keep_moving()
            self._bars.refresh()

    @contextmanager
    def still(self) -> Iterator[None]:
        """Draw no progress during the block, since it would overwrite a question."""
        self._bars.held = True
        try:
            yield
        finally:
            self._bars.held = False

    def _keep_moving(self) -> None:
        if self._bars.needed and not self._mid_line:
            self.show_progress(events.Progress("Running"))

    def draw(self, item: Item, before: Item | None) -> None:
        match item.type:
            case "request":
                pass  # The terminal has it already.
            case "reply":
                self._draw_reply(item, before)
            case "gone":
                self.note("(that reply broke off and is void)", "warning")
            case "tool":
                self._draw_call(item, before)
            case "steps" if before is None:
                self._draw_steps(item.data["steps"], item.data["done"])
            case "steering":
                self.note(f"you › {item.text}", "bold")
            case "ending":
                self._draw_ending(item, before)
            case "output":
                self.clear()
                write(sys.stdout, f"{self.wrapped(item.text)}\n")
            case "diff":
                self.clear()
                _write_diff(sys.stdout, item.text.rstrip("\n").split("\n"))
            case _ if item.level == "warning" and item.status == "done":
                self.note(f"warning: {item.text}", "warning")
            case _ if item.text and not (before and before.text):
                self.note(item.text, item.level)

    def note(self, text: str, style: str = "") -> None:
        """Print a line on standard error. `style` is a notice's level, or "bold"."""
        self.clear()
        # Unstyled text includes the action in a question, which must stay exactly as it is.
        write(sys.stderr, f"{self.wrapped(text) if style else text}\n", style)

    def wrapped(self, text: str) -> str:
        """Break prose into lines. By default, that is left to the terminal."""
        return text

    def write_reply(self, text: str) -> None:
        """Print the next piece of a reply."""
        self._bars.stop()
        write(sys.stdout, text.replace("\r", ""))
        self._mid_line = not text.endswith("\n")

    def show_progress(self, progress: events.Progress) -> None:
        if self._mid_line:
            self.clear()
        self._bars.update(progress)

    def clear(self) -> None:
        """Leave the cursor at the start of an empty line."""
        self._bars.stop()
        if self._mid_line:
            write(sys.stdout, "\n")
            self._mid_line = False

    def _draw_reply(self, item: Item, before: Item | None) -> None:
        printed = before.text if before else ""
        if item.status == "running":
            if len(item.text) > len(printed):
                self.write_reply(item.text[len(printed) :])
            return
        if not printed and item.text.strip():
            self.write_reply(item.text)
        self.clear()

    def _draw_call(self, item: Item, before: Item | None) -> None:
        self._bars.outputs.pop(item.id, None)
        if before is None:
            if item.data["tool"] not in _DRAWN_ANOTHER_WAY:
                self.note(f"→ {item.text}", "bold")
                self._last_call = item.id
        elif item.status == "running" and item.data["tool"] == "delegate":
            self._note_sub_agent(item, item.data["output"].rstrip("\n").rpartition("\n")[2])
        elif item.status == "running":
            self._bars.outputs[item.id] = item.data["output"]
        elif item.status != "stopped":
            self._draw_result(item)

    def _draw_result(self, item: Item) -> None:
        self.clear()
        lines = item.data["diff"].rstrip("\n").split("\n") if item.data["diff"] else []
        _write_diff(sys.stderr, lines[:_MAX_DIFF_LINES], "  ")
        if len(lines) > _MAX_DIFF_LINES:
            self.note(f"  … {len(lines) - _MAX_DIFF_LINES:,} more lines", "info")
        if item.status != "ok":
            for line in item.data["tail"].splitlines():
                write(sys.stderr, f"  │ {line}\n", "info")
            which = "" if item.id == self._last_call else f"{one_line(item.text, 60)}: "
            self.note(f"  ✗ {which}{item.data['reason']}", "failure")
        elif item.data["tool"] == "delegate":
            self._note_sub_agent(item, f"done in {item.data['seconds']:.0f} s")

    def _note_sub_agent(self, item: Item, text: str) -> None:
        """Several work at once, so each line names its task."""
        task = one_line(dict(item.data["arguments"]).get("task", ""), 24)
        self.note(f"  ↳ {task}: {text}", "info")

    def _draw_steps(self, steps: Sequence[str], done: int) -> None:
        self.note(f"Plan, {done} of {len(steps)} done", "bold")
        for step in steps[:done]:
            self.note(f"  ✓ {step}", "success")
        for step in steps[done : done + 1]:
            self.note(f"  ▸ {step}", "bold")
        for step in steps[done + 1 :]:
            self.note(f"  ○ {step}", "info")

    def _draw_ending(self, item: Item, before: Item | None) -> None:
        if item.data["receipt"]:
            self.note(item.data["receipt"], "info")
        else:
            self._note_summary(item.data["lines"])

    def _note_summary(self, lines: list[str]) -> None:
        for line in lines:
            self.note(line, "failure" if line.startswith("✗") else "warning")


class Renderer(Printer):
    """Prints a command, whose result is its outcome. Only with `stream` are replies part of it."""

    def __init__(self, *, stream: bool) -> None:
        super().__init__()
        self.total = Tally()
        self._stream = stream
        self._streamed = ""
        self._saw_calls = False
        self._summary: list[str] = []

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.ModelCalled):
            self._saw_calls = True
        if isinstance(event, events.TurnFinished) and not event.inner:
            self._summary = event.summary()  # It goes under the result, which is printed last.
        else:
            super().__call__(event)

    def draw(self, item: Item, before: Item | None) -> None:
        if item.type == "gone":
            self._streamed = ""
        if item.type in ("output", "diff"):
            self.note(item.text, "info")
        else:
            super().draw(item, before)

    def finish(self, outcome: Outcome, *, print_output: bool) -> None:
        self.clear()
        output = outcome.output.rstrip("\n")
        if print_output and output.strip() not in ("", self._streamed.strip()):
            if output.startswith(("--- ", "diff ")) or "\n+++ " in output:
                _write_diff(sys.stdout, output.split("\n"))
            else:
                write(sys.stdout, output + "\n")
        self._note_summary([line for line in self._summary if line != outcome.reason])
        if outcome.reason:
            self.note(outcome.reason, "warning" if outcome.ok else "failure")

    def close(self) -> None:
        self.clear()
        if self.total.calls:
            # A surface with a screen of its own has shown each turn's receipt there.
            self.note(f"{'' if self._saw_calls else 'This run in all: '}{self.total}", "info")

    def _draw_reply(self, item: Item, before: Item | None) -> None:
        if item.status != "running":
            self.clear()
            if not self._stream and item.data["narrates"] and item.text.strip():
                self.note(item.text.strip())
        elif self._stream and item.text:
            self._streamed = item.text
            super()._draw_reply(item, before)
