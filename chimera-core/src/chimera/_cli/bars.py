"""What moves on standard error: a bar with lines under it, or in a pipe an occasional line."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from typing import Any

from chimera.events import Progress
from chimera.text import one_line, printable

_SECONDS_BETWEEN_LINES = 15.0
_LIVE_LINES = 6


class Bars:
    def __init__(self) -> None:
        self.outputs: dict[int, str] = {}
        """What each running call has printed, by its item's id."""
        self.typing: Sequence[str] = ()
        self.held = False
        """A question has the cursor, so nothing may move."""
        self._live: Any = None
        self._bar: Any = None
        self._label = ""
        self._printed = 0.0

    def update(self, event: Progress) -> None:
        label = printable(one_line(event.label, 100))
        if self.held:
            return
        if sys.stderr.isatty():
            self._draw(label, event)
        elif label != self._label or time.monotonic() > self._printed + _SECONDS_BETWEEN_LINES:
            share = f" {event.done / event.total:.0%}" if event.total and event.done else "…"
            print(label.removesuffix(share) + share, file=sys.stderr, flush=True)
            self._printed = time.monotonic()
        self._label = label

    @property
    def needed(self) -> bool:
        """Whether there are lines to show, and no bar to show them under."""
        return bool(self.outputs or self.typing) and not self._live and sys.stderr.isatty()

    def refresh(self) -> None:
        if self._live:
            self._live.refresh()

    def stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _draw(self, label: str, event: Progress) -> None:
        from rich import console, live, progress

        if label != self._label:
            self.stop()
        if not self._live:
            bar = [progress.BarColumn(), progress.TaskProgressColumn()] if event.total else []
            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                *bar,
                progress.TimeElapsedColumn(),
            )
            self._bar.add_task(label, completed=event.done, total=event.total)
            self._live = live.Live(
                console=console.Console(stderr=True),
                get_renderable=self._render,
                transient=True,
                refresh_per_second=4,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)
        self._bar.update(0, completed=event.done, total=event.total)
        if event.total and event.done >= event.total:
            self.stop()

    def _render(self) -> Any:
        from rich.console import Group
        from rich.text import Text

        outputs, lines = list(self.outputs.values()), []
        for output in outputs:
            for line in output.strip().splitlines()[-max(1, _LIVE_LINES // len(outputs)) :]:
                lines.append(Text(f"  {printable(line)}", "dim", no_wrap=True))
        return Group(*lines, self._bar, *(Text(printable(line)) for line in self.typing))
