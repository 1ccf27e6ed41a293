"""What the cells of a table mean: figures as people write them, and rows of totals."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence

from chimera_fusion._language.numbers import numbers

Value = str | float | None

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|BRL|MXN|CAD|AUD|SEK|NOK|DKK|PLN|CZK|kr|zł|Kč|円|元"
_CURRENCY = re.compile(rf"(?:[A-Z]{{1,2}}(?=\$))?[$¢-¥₠-⃀]|{_CODES}")
_FIGURE = re.compile(r"[-+(]?-?\d[\d.,]*(?: \d{3}[\d.,]*)* ?[%)-]?")
_OTHER_GROUP_MARK = re.compile(r"(?<=\d)(?:['’]|,(?=\d\d,\d))(?=\d)")  # 1'200 and 1,20,000
_SCIENTIFIC = re.compile(r"-?\d(?:\.\d+)?[eE][-+]\d\d")
_TOTAL = re.compile(
    r"(?i)tota(?:l[es]?|ux|al)\b|\bs[uo]m(?:s|m?[ae])?\b|summe\b|gesamt|razem|итог|всего"
    r"|[合总總小][计計]"
)


def value(cell: str, language: str) -> Value:
    """Return the number that a cell holds, or else its text."""
    if _SCIENTIFIC.fullmatch(cell):
        return float(cell)
    bare = _CURRENCY.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    bare = re.sub(r"(?<!\d) | (?!\d)", "", _OTHER_GROUP_MARK.sub("", bare))
    if not _FIGURE.fullmatch(bare) or len(found := numbers(bare, language)) != 1:
        return cell or None
    if "-" in bare or (bare[0], bare[-1]) == ("(", ")"):  # As accountants write it.
        return -abs(float(found[0]))
    return float(found[0])


def misread(column: Sequence[Value]) -> str:
    """Return a cell that stands for a number which SQLite would get wrong, or ""."""
    has_figures = any(isinstance(cell, float) for cell in column)
    for cell in column:
        if not isinstance(cell, str) or not re.search(r"\d", cell):
            continue
        if cell.startswith("="):  # A formula that the program which saved it did not compute.
            return cell
        if (has_figures or re.match(r"\d+[, ]\d", cell)) and len(numbers(cell)) == 1:
            return cell
    return ""


def totals(rows: Sequence[Sequence[Value]]) -> set[int]:
    """Return the positions of the rows that only add up the rows above them."""
    found = set()
    above: list[Sequence[Value]] = []
    section = 0
    running = [0.0] * len(rows[0]) if rows else []
    before_section = list(running)
    for position, row in enumerate(rows):
        label = next((cell for cell in row if isinstance(cell, str)), "")
        named = bool(_TOTAL.search(label))
        # A row with no name could add up by chance, so it must also begin with a gap.
        unnamed = not label and row[0] is None and len(above) - section > 1
        if above and (named or unnamed) and _adds_up(row, running, before_section):
            found.add(position)
            section, before_section = len(above), list(running)
            continue
        above.append(row)
        for index, cell in enumerate(row):
            if isinstance(cell, float):
                running[index] += cell
    return found


def _adds_up(row: Sequence[Value], running: list[float], before_section: list[float]) -> bool:
    for cell, total, earlier in zip(row, running, before_section, strict=True):
        if isinstance(cell, str) and cell.upper().startswith(("=SUM(", "=SUBTOTAL(")):
            return True
        if not (isinstance(cell, float) and cell):
            continue
        if any(math.isclose(cell, each, abs_tol=0.011) for each in (total, total - earlier)):
            return True
    return False
