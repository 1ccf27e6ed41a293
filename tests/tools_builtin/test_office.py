"""Spreadsheets and slides. The files in data/ were saved by LibreOffice 7.4."""

import shutil
from pathlib import Path

import openpyxl
import pytest

from chimera.errors import UsageError
from chimera.executor import Executor
from chimera_tools_builtin._documents.readers import PptxReader, XlsxReader

DATA = Path(__file__).with_name("data")


def test_sheets_read_as_tables_of_what_their_cells_show():
    costs, old = XlsxReader().pages(DATA / "costs.xlsx")
    assert costs.splitlines() == [
        "Sheet: Costs",
        "| Trip costs |",
        "| Item | Date | Amount | VAT |",
        "| Train \\| return | 2026-03-01 | 120.1 | 7% |",
        "| Hotel Oslo | 2026-03-02 | 80.2 | 19% |",
        "| Total |  | 200.3 |",
    ]
    assert old == "Sheet: Old (hidden)\n|  | TRUE |"


def test_a_formula_that_was_never_computed_is_shown_as_written(workspace):
    book = openpyxl.Workbook()
    book.active.append([1, 2, "=A1+B1"])
    book.save("a.xlsx")
    assert XlsxReader().pages(workspace / "a.xlsx") == ["Sheet: Sheet\n| 1 | 2 | =A1+B1 |"]


def test_slides_read_in_the_order_of_the_show_with_tables_charts_and_notes():
    first, second = PptxReader().pages(DATA / "talk.pptx")
    assert first.startswith("First\n| City | Staff |\n| Oslo | 12 |\nGrouped\n")
    assert first.endswith("[series: Sales]\n| Category | Value |\n| Q1 | 1.5 |\n| Q2 | 4 |")
    assert second == "Second\nOne\nline\nTwo\n[notes: Say hello]"


@pytest.mark.parametrize(
    ("reader", "other"), [(XlsxReader(), "talk.pptx"), (PptxReader(), "costs.xlsx")]
)
def test_what_cannot_be_read_says_why(workspace, reader, other):
    reasons = {
        b"": "cannot be read",
        b"\xd0\xcf\x11\xe0 encrypted": "password",
        (DATA / other).read_bytes(): "cannot be read",
    }
    for data, reason in reasons.items():
        (workspace / "a").write_bytes(data)
        with pytest.raises(UsageError, match=reason):
            reader.pages(workspace / "a")


async def test_read_file_points_to_read_document(make_runtime):
    shutil.copy(DATA / "costs.xlsx", "Costs.XLSX")
    executor = await Executor.create(make_runtime(), only=["read_file", "read_document"])
    assert "read_document" in (await executor.call("read_file", {"path": "Costs.XLSX"})).output
    assert "200.3" in (await executor.call("read_document", {"path": "Costs.XLSX"})).output
