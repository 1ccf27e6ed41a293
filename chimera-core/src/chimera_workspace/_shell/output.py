"""A command's output, as a terminal would finally show it."""

from __future__ import annotations

import re
import time
from collections.abc import Callable

# Kept beyond the limit, so that a secret that straddles a cut is still whole when it is masked.
_MARGIN = 8192
_LIVE_SECONDS, _LIVE_BYTES = 0.2, 16_000
_ROWS, _COLUMNS = 100, 1000
_UNSEEN = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@ILMN-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0B]|[=>78])|[\x00\x07]"
)
_MOVES = re.compile(r"([\r\n\b])|\x1b\[(\d{0,9})[0-?]*([A-HJK])")


class Output:
    """The head and tail of a stream, in bounded memory."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._keep = 4 * limit + _MARGIN
        self._head, self._tail = bytearray(), bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = self._keep - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._keep]

    def text(self, mask: Callable[[str], str]) -> str:
        text = mask(shown(bytes(self._head + self._tail)))
        if len(text) <= self._limit and self.size <= 2 * self._keep:
            return text
        # Summaries come last, so the tail gets the larger share.
        share = min(self._limit, len(text)) // 3
        head, tail = text[:share], text[len(text) - 2 * share :]
        gap = f"the middle of {self.size:,} bytes of output is left out; a file would keep it all"
        return f"{head}\n[… {gap} …]\n{tail}"


class Live:
    """Passes output on in whole lines, a few times a second. Of a flood, it passes the end."""

    def __init__(self, show: Callable[[str], None] | None, mask: Callable[[str], str]) -> None:
        self._show, self._mask = show, mask
        self._waiting = bytearray()
        self._due = 0.0

    def add(self, data: bytes) -> None:
        if self._show is None:
            return
        self._waiting += data
        del self._waiting[: -_LIVE_BYTES - _MARGIN]
        if time.monotonic() < self._due:
            return
        # A progress bar never ends its line, so its latest state counts as one.
        end = self._waiting.rfind(b"\n") + 1 or self._waiting.rfind(b"\r") + 1
        text = self._mask(shown(bytes(self._waiting[:end])))[-_LIVE_BYTES:]
        del self._waiting[:end]
        if text:
            self._show(text.removesuffix("\n") + "\n")
            self._due = time.monotonic() + _LIVE_SECONDS


def shown(data: bytes) -> str:
    """Drop colours, and apply returns, backspaces, erasures and moves of the cursor."""
    text = _UNSEEN.sub("", data.decode(errors="replace")).replace("\r\n", "\n")
    if not any(mark in text for mark in "\r\b\x1b"):
        return text
    screen, done = _Screen(), 0
    for move in _MOVES.finditer(text):
        screen.write(text[done : move.start()])
        screen.move(move[1] or move[3], int(move[2] or 0))
        done = move.end()
    screen.write(text[done:])
    return screen.text()


class _Screen:
    """Lines of any width, and a cursor. What is cleared from it stays, as in a scrollback."""

    def __init__(self) -> None:
        self._lines: list[list[str]] = [[]]
        self._top = self._row = self._column = 0

    def write(self, text: str) -> None:
        if text:
            line = self._lines[self._row]
            line += " " * (self._column - len(line))
            line[self._column : self._column + len(text)] = text
            self._column += len(text)

    def move(self, code: str, number: int) -> None:
        count = max(number, 1)
        match code:
            case "\n":
                self._go(self._row + 1, 0)
            case "\r":
                self._column = 0
            case "A":
                self._go(self._row - count, self._column)
            case "B":
                self._go(self._row + min(count, _ROWS), self._column)
            case "C":
                self._column += min(count, _COLUMNS)
            case "D" | "\b":
                self._go(self._row, self._column - count)
            case "E":
                self._go(self._row + min(count, _ROWS), 0)
            case "F":
                self._go(self._row - count, 0)
            case "G":
                self._column = min(count, _COLUMNS) - 1
            case "K":
                self._erase_line(number)
            case "J" if number == 0:
                self._erase_line(0)
                del self._lines[self._row + 1 :]
            case _:  # A new page, or a jump to a place on it, goes on below what is there.
                self._top = len(self._lines) - (not self._lines[-1])
                self._go(self._top, 0)

    def text(self) -> str:
        lines = ["".join(line).rstrip(" ") for line in self._lines]
        while len(lines) > self._row + 1 and not lines[-1]:
            lines.pop()
        return "\n".join(lines)

    def _go(self, row: int, column: int) -> None:
        self._row, self._column = max(row, self._top), max(column, 0)
        while len(self._lines) <= self._row:
            self._lines.append([])

    def _erase_line(self, part: int) -> None:
        line = self._lines[self._row]
        if part == 0:
            del line[self._column :]
        elif part == 1:
            line[: self._column + 1] = " " * (self._column + 1)
        else:
            line.clear()
