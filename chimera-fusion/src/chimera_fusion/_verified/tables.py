"""The tables in documents, and running a query over them."""

from __future__ import annotations

import csv
import io
import itertools
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from chimera_fusion._verified import cells
from chimera_fusion._verified.cells import Value

_DELIMITERS = {".csv": ",;\t", ".tsv": "\t"}
_HEADER_WITHIN = 10
_MAX_TABLES = 30
_MAX_COLUMNS = 200
_MAX_RESULTS = 40
_MAX_DESCRIPTION = 8000
_SECONDS = 5
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)


@dataclass(frozen=True)
class Table:
    place: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    language: str
    """It settles whether 1.500 is one and a half."""

    @cached_property
    def values(self) -> list[list[Value]]:
        width = len(self.columns)
        padded = ([*row, *[""] * width][:width] for row in self.rows)
        return [[cells.value(cell, self.language) for cell in row] for row in padded]

    @cached_property
    def entries(self) -> list[int]:
        """The positions of the rows that are no totals."""
        totals = cells.totals(self.values)
        return [position for position in range(len(self.rows)) if position not in totals]


@dataclass(frozen=True)
class Result:
    values: Sequence[Value]
    read_a_table: bool
    misread: str
    """A cell that it read as text, although that stands for a number."""


def find(document: str, number: int, page: str) -> Iterator[Table]:
    """Yield a page's tables: all of it for CSV, else each run of lines with cells between bars."""
    place = f"{document}, page {number}"
    if delimiters := _DELIMITERS.get(document[-4:].lower()):
        delimiter = max(delimiters, key=page[:2000].count)
        try:
            rows = list(csv.reader(io.StringIO(page, newline=""), delimiter=delimiter))
        except csv.Error:
            return
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        yield from _table(place, rows, "de" if delimiter == ";" else "en")
        return
    lines = (line.strip() for line in page.splitlines())
    for is_row, run in itertools.groupby(lines, lambda line: line.endswith("|")):
        if is_row:
            split = (re.split(r"(?<!\\)\|", line.removeprefix("|"))[:-1] for line in run)
            yield from _table(place, [[c.replace("\\|", "|") for c in row] for row in split], "en")


def _table(place: str, lines: Sequence[Sequence[str]], language: str) -> Iterator[Table]:
    rows = [[c.strip() for c in row[:_MAX_COLUMNS]] for row in lines if "".join(row).strip(" -:")]
    if len(rows) < 2:
        return
    # Titles may stand above the header, which is the first row that is about as full as any.
    filled = [sum(map(bool, row)) for row in rows[:_HEADER_WITHIN]]
    top = next(at for at, count in enumerate(filled) if 2 * count > max(filled))
    header, body = rows[top], rows[top + 1 :]
    if all(isinstance(cells.value(cell, language), float) for cell in header if cell):
        header, body = [], rows[top:]
    columns: dict[str, str] = {}
    for index, cell in itertools.zip_longest(range(max(map(len, rows))), header, fillvalue=""):
        name = str(cell).replace('"', "'")[:60]
        if not name or name.lower() in columns:
            name = f"{name or 'column'}_{index}"
        columns[name.lower()] = name
    yield Table(place, list(columns.values()), body, language)


def describe(tables: Sequence[Table]) -> str:
    """Show each table's name and columns, and its ends, where a row of totals would be."""
    lines = []
    for number, table in enumerate(tables[:_MAX_TABLES], 1):
        rows = [table.rows[position] for position in table.entries]
        lines.append(f"{_declaration(number, table)}: {len(rows)} rows, in {table.place}")
        if len(rows) < len(table.rows):
            lines.append("  (its rows of totals are left out already)")
        ends = [*rows[:2], *rows[2:][-2:]]
        lines += [f"  {' | '.join(row)[:300]}" for row in ends]
    return "\n".join(lines)[:_MAX_DESCRIPTION]


def query(tables: Sequence[Table], sql: str) -> Result:
    """Run one SELECT, which can reach nothing but the tables. Raises `sqlite3.Error`.

    Rows of totals would count everything twice, so they are there only if it needs them.
    """
    tables = tables[:_MAX_TABLES]
    result = _run(tables, sql, with_totals=False)
    if not result.values or None in result.values:
        return _run(tables, sql, with_totals=True)
    return result


def _run(tables: Sequence[Table], sql: str, *, with_totals: bool) -> Result:
    read = set()
    columns: dict[tuple[str | None, str | None], Sequence[Value]] = {}

    def authorize(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            read.add((table, column))
        return sqlite3.SQLITE_OK if action in _ALLOWED else sqlite3.SQLITE_DENY

    with closing(sqlite3.connect(":memory:")) as database:
        for number, table in enumerate(tables, 1):
            rows = table.values if with_totals else [table.values[at] for at in table.entries]
            marks = ", ".join("?" * len(table.columns))
            database.execute(f"CREATE TABLE {_declaration(number, table)}")
            database.executemany(f"INSERT INTO t{number} VALUES ({marks})", rows)
            for name, column in zip(table.columns, zip(*rows, strict=True), strict=False):
                columns[f"t{number}", name] = column
        deadline = time.monotonic() + _SECONDS
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 100_000)
        database.set_authorizer(authorize)
        database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        # SQLite would take a misspelt "column" for a string, and sum it to 0.
        found = database.execute(_backquoted(sql)).fetchmany(_MAX_RESULTS)
    misread = max((cells.misread(columns.get(key, ())) for key in read), default="")
    return Result([value for row in found for value in row], bool(read), misread)


def _backquoted(sql: str) -> str:
    pieces = re.split(r"""('[^']*'|"[^"]*")""", sql)
    return "".join(f"`{p[1:-1].replace('`', '``')}`" if p[:1] == '"' else p for p in pieces)


def _declaration(number: int, table: Table) -> str:
    names = ", ".join(f'"{column}"' for column in table.columns)
    return f"t{number}({names})"
