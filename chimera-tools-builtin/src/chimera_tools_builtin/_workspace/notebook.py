"""A Jupyter notebook as text that the model can read and edit: its cells, with their outputs."""

from __future__ import annotations

import json
import re
import secrets
from pathlib import Path
from typing import Any

from chimera.errors import UsageError

_Cell = dict[str, Any]

_HEADER = re.compile(r"^<<(code|markdown|raw) cell(?: (\d+))?>>$\n?", re.MULTILINE)
_OUTPUT = "<<out>> "
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MAX_OUTPUT = 2000
_EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
_GUIDE = "[Edit as text. A line <<code cell>> or <<markdown cell>> begins a new cell.]\n"


class Notebook:
    def __init__(self, source: str = _EMPTY) -> None:
        self._source = source
        self._book = json.loads(source)
        self._cells: list[_Cell] = self._book["cells"]
        self._has_ids = self._book.get("nbformat_minor", 0) >= 5

    def as_text(self, *, outputs: bool = True) -> str:
        parts = [_GUIDE]
        for number, cell in enumerate(self._cells, 1):
            parts.append(f"<<{cell['cell_type']} cell {number}>>\n{_joined(cell['source'])}\n")
            if outputs:
                parts += [f"{_OUTPUT}{line}\n" for line in _output_lines(cell, number)]
        return "".join(parts)

    def with_text(self, text: str) -> str:
        """The notebook's JSON with the cells of `text`. A cell that changed loses its outputs."""
        preamble, *rest = _HEADER.split(text.removeprefix(_GUIDE))
        if preamble.strip():
            raise UsageError(
                "A notebook's text must begin with <<code cell>> or <<markdown cell>>."
            )
        unused = {str(number): cell for number, cell in enumerate(self._cells, 1)}
        cells = []
        for kind, number, body in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            lines = body.removesuffix("\n").split("\n")
            source = "\n".join(line for line in lines if not line.startswith(_OUTPUT.strip()))
            cell = unused.pop(number) if number in unused else self._new_cell()
            cells.append(_changed(cell, kind, source))
        if cells == self._cells:
            return self._source
        second_line = self._source.partition("\n")[2]
        indent = len(second_line) - len(second_line.lstrip(" "))
        ending = self._source[len(self._source.rstrip()) :]
        book = self._book | {"cells": cells}
        return json.dumps(book, indent=indent or None, ensure_ascii=False) + ending

    def _new_cell(self) -> _Cell:
        cell: _Cell = {"cell_type": "", "metadata": {}, "source": []}
        if self._has_ids:
            cell["id"] = secrets.token_hex(4)
        return cell


def load(path: Path, source: str) -> Notebook | None:
    """The notebook in a file, or None if the file is better treated as plain text."""
    if path.suffix.lower() != ".ipynb":
        return None
    try:
        book = Notebook(source)
        # A cell whose own lines look like the markers would not survive an edit.
        return book if book.with_text(book.as_text()) == source else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, UsageError):
        return None


def is_cells(path: Path, content: str) -> bool:
    """Whether what the model wants to write to a file is a notebook's text, and not its JSON."""
    return path.suffix.lower() == ".ipynb" and content.startswith((_GUIDE, "<<"))


def _changed(cell: _Cell, kind: str, source: str) -> _Cell:
    if (cell["cell_type"], _joined(cell["source"])) == (kind, source):
        return cell
    cell = cell | {"cell_type": kind, "source": source.splitlines(keepends=True)}
    if kind == "code":
        cell.pop("attachments", None)
        return cell | {"execution_count": None, "outputs": []}
    return {key: value for key, value in cell.items() if key not in ("execution_count", "outputs")}


def _output_lines(cell: _Cell, number: int) -> list[str]:
    parts = []
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        parts += [_joined(output.get("text") or data.get("text/plain", ""))]
        parts += [f"[{kind}]" for kind in data if kind != "text/plain"]
        parts += output.get("traceback", [])
    lines = _COLOUR.sub("", "\n".join(filter(None, parts))).splitlines()
    # Whole lines only, because a part of a secret would not be masked.
    while sum(map(len, lines)) > _MAX_OUTPUT:
        kept = len(lines) // 2
        note = f"[cut; all of it is in the file's JSON, at .cells[{number - 1}].outputs]"
        lines = [*lines[: kept // 2], note, *lines[len(lines) - kept // 2 :]]
    return lines


def _joined(text: str | list[str]) -> str:
    return "".join(text)
