"""The cells of an XLSX file: one page for each sheet, as a table."""

from __future__ import annotations

import datetime
import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import openpyxl  # type: ignore[import-untyped]

from chimera_tools_builtin._documents import office

PAGE_BREAK = "\f"


def lines(data: bytes) -> Iterator[str]:
    """Yield each sheet's name and the rows that hold anything, then a `PAGE_BREAK`."""
    warnings.filterwarnings("ignore", module="openpyxl")  # About styles that it would not keep.
    with closing(_book(data, True)) as values, closing(_book(data, False)) as formulas:
        if not values.worksheets:
            raise ValueError("it has no sheet of cells, or is Strict Open XML; save it as XLSX")
        for sheet, written in zip(values.worksheets, formulas.worksheets, strict=True):
            hidden = "" if sheet.sheet_state == "visible" else " (hidden)"
            yield f"Sheet: {sheet.title}{hidden}"
            for row, written_row in zip(_rows(sheet), _rows(written), strict=True):
                cells = [_shown(*pair) for pair in zip(row, written_row, strict=True)]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield office.table_row(cells)
            yield PAGE_BREAK


def _book(data: bytes, values: bool) -> Any:
    return openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=values, keep_links=False
    )


def _rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # Many programs state the size of a sheet wrongly.
    return sheet.iter_rows()


def _shown(cell: Any, written: Any) -> str:
    """Return a cell's value, or its formula if the program that saved it computed none."""
    value = cell.value
    if value is None:
        if written.data_type == "f" and cell.data_type == "n":
            return str(getattr(written.value, "text", written.value))
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        # In a format, a percent sign in quotes or after a backslash does not scale the number.
        if "%" in "".join(cell.number_format.replace("\\%", "").split('"')[::2]):
            return f"{value * 100:.15g}%"
        return f"{value:.15g}"
    return str(value)
