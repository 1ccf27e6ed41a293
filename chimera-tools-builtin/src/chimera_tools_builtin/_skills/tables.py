"""Reading CSV, TSV, JSON and JSON Lines into columns."""

from __future__ import annotations

import csv
import io
import json
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any
from unicodedata import normalize

from chimera import formats
from chimera.errors import UsageError

_MAX_COLUMNS = 200
_MISSING = ("", "na", "n/a", "nan", "null", "none", "-", "#n/a", "#div/0!", "#value!", "#ref!")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_DECORATION = re.compile(r"^[$€£¥]\s*|\s*[$€£¥%]$|(?<=\d)[ \u00a0\u202f'’](?=\d{3})|(?<=^-)[$€£¥]")
_WITH_POINT = re.compile(r"[-+]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?")
_WITH_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?")


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str | None]
    """None where a value is missing."""
    numbers: list[float | None] | None
    """None unless every value is a number."""


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    notes: list[str]
    """What was left out, or could not be read as it seems to be meant."""


def read(text: str, source: str) -> Table:
    text = re.sub(r"(?s)\A```\w*\n(.*)\n```\Z", r"\1", text.strip("\ufeff\n "))
    if "\0" in text:
        raise UsageError(f"{source} is not text. Save the table as CSV.")
    is_json = text.startswith(("[", "{"))
    rows, delimiter = (_json_rows(text, source), ",") if is_json else _csv_rows(text, source)
    if len(rows) < 2:
        raise UsageError(f"{source} needs a row of names, and a row of values.")
    if len(rows[0]) > _MAX_COLUMNS:
        raise UsageError(f"{source} has more than the limit of {_MAX_COLUMNS} columns.")
    columns, notes = [], []
    if len(rows) > 3 and _TOTAL.fullmatch("".join(rows[-1][:1]).strip()):
        notes.append(f"The last row, {rows.pop()[0].strip()}, is left out.")
    for at, name in enumerate(rows[0]):
        given = (_plain(row[at]) if at < len(row) else "" for row in rows[1:])
        cells = [None if cell.lower() in _MISSING else cell for cell in given]
        if name.strip() or any(cells):
            title = " ".join(name.split())[:60] or f"column {at + 1}"
            columns.append(Column(title, cells, _numbers(cells, delimiter)))
    for column in (column for column in columns if not column.numbers):
        values = list(islice(dict.fromkeys(filter(None, column.cells)), 1000))
        words = [value for value in values if not _numbers([value], delimiter)]
        if 0 < 2 * len(words) < len(values):
            notes.append(f"{column.name} is read as text, because of {words[0][:60]!r}.")
    return Table(columns, notes)


def _plain(cell: str) -> str:
    """Compose accents, and narrow the digits and letters of an East Asian keyboard."""
    if not cell.isascii():
        cell = re.sub("[！-～]+", lambda wide: normalize("NFKC", wide[0]), normalize("NFC", cell))
    return cell.strip()


def _csv_rows(text: str, source: str) -> tuple[list[list[str]], str]:
    """The delimiter is the one that gives most rows one width. Lines above the names are left."""
    text = re.sub(r"\Asep=.\n", "", text)

    def split(delimiter: str, limit: int | None = None) -> list[list[str]]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        return list(islice((row for row in reader if "".join(row).strip()), limit))

    def shape(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in split(delimiter, 200) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 1))

    try:
        delimiter = max("\t;|,", key=lambda candidate: shape(candidate)[0])
        rows, width = split(delimiter), shape(delimiter)[1]
    except csv.Error as error:
        raise UsageError(f"{source} is not valid CSV: {error}.") from None
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:20]]
    start = next((at for at, count in enumerate(filled) if 2 * count > max(filled)), 0)
    for number, row in enumerate(rows[start:], 1):
        if "".join(row[max(width, len(rows[start])) :]).strip():
            raise UsageError(f"{source}: row {number} has more values than there are names.")
    return rows[start:], delimiter


def _json_rows(text: str, source: str) -> list[list[str]]:
    lines = [line for line in text.split("\n") if line.strip()]
    is_lines = len(lines) > 1 and all(re.fullmatch(r"\s*\{.*\}\s*", line) for line in lines)
    records: Any = formats.parse_json(f"[{','.join(lines)}]" if is_lines else text, source)
    if isinstance(records, dict):
        lists = [value for value in records.values() if isinstance(value, list)]
        records = lists[0] if len(lists) == 1 else None
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise UsageError(f"{source} must be a list of objects, one for each row.")
    names = list(dict.fromkeys(key for record in records for key in record))[: _MAX_COLUMNS + 1]
    cells = ([record.get(name) for name in names] for record in records)
    return [names, *([c if isinstance(c, str) else json.dumps(c) for c in row] for row in cells)]


def _numbers(cells: list[str | None], delimiter: str) -> list[float | None] | None:
    """Read a column in the one notation that fits it all. If both do, the delimiter decides."""
    bare = {cell: _DECORATION.sub("", cell.replace("−", "-")) for cell in set(cells) if cell}
    if not bare or any(len(text) > 40 for text in bare.values()):
        return None
    notations = [(_WITH_POINT, ",", "."), (_WITH_COMMA, ".", ",")]
    for pattern, grouping, point in reversed(notations) if delimiter == ";" else notations:
        if all(map(pattern.fullmatch, bare.values())):
            value = {c: float(t.replace(grouping, "").replace(point, ".")) for c, t in bare.items()}
            return [value[cell] if cell else None for cell in cells]
    return None
