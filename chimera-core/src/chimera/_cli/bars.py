"""Progress on standard error: a bar in a terminal, and an occasional line in a pipe."""

from __future__ import annotations

import sys
import time
from typing import Any

from chimera import _text
from chimera.events import Progress

_SECONDS_BETWEEN_LINES = 15.0


class Bars:
    def __init__(self) -> None:
        self._display: Any = None
        self._label = ""
        self._printed = 0.0

    def update(self, event: Progress) -> None:
        label = _text.printable(_text.one_line(event.label, 100))
        if sys.stderr.isatty():
            self._draw(label, event)
        elif label != self._label or time.monotonic() > self._printed + _SECONDS_BETWEEN_LINES:
            share = f" {event.done / event.total:.0%}" if event.total and event.done else "…"
            print(label.removesuffix(share) + share, file=sys.stderr, flush=True)
            self._printed = time.monotonic()
        self._label = label

    def show_output(self, output: str) -> None:
        """In a terminal, put the last line of a running call's output beside the spinner."""
        lines = output.strip().splitlines()
        if not (lines and sys.stderr.isatty()):
            return
        if not self._display:
            self.update(Progress("Running"))
        self._display.update(0, description=_text.printable(_text.one_line(lines[-1], 60)))

    def stop(self) -> None:
        if self._display:
            self._display.stop()
            self._display = None

    def _draw(self, label: str, event: Progress) -> None:
        from rich import console, progress

        if label != self._label:
            self.stop()
        if not self._display:
            bar = [progress.BarColumn(), progress.TaskProgressColumn()] if event.total else []
            self._display = progress.Progress(
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                *bar,
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True),
                transient=True,
                refresh_per_second=4,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._display.add_task(label)
            self._display.start()
        self._display.update(0, completed=event.done, total=event.total)
        if event.total and event.done >= event.total:
            self.stop()
