"""Long numbers in the user's own data, such as a card's, a passport's or a telephone's.

That the user asked for a mail does not mean that it may carry these.
"""

from __future__ import annotations

import re

from chimera.governance import Ledger

_MOST_KEPT = 2000
_DIGITS = 9
"""How many digits make a number long. Only so many of each are kept and compared."""
_DATE_OR_HASH = r"\b(?:\d{4}-\d\d-\d\d|[0-9a-f]{32,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){4}[0-9a-f]{8})\b"
# Six digits after a few letters, or nine in all, in groups or not. A fraction is neither.
_LONG_NUMBER = r"(?<![\w.])(?:[A-Za-z]{1,4}\d{6,}|\d(?:[ -]?\d){8,})"
_ANY_NUMBER = r"\d(?:[ ./-]{0,3}\d){5,}"


def note(ledger: Ledger, output: str) -> None:
    """Remember the long numbers in a result that no outsider wrote."""
    found = re.findall(_LONG_NUMBER, re.sub(_DATE_OR_HASH, ",", output))
    if not found:
        return
    kept = list(dict.fromkeys([*ledger.numbers, *(_digits(each)[:_DIGITS] for each in found)]))
    if len(kept) > _MOST_KEPT:  # The oldest stay too, so that a flood cannot push them out.
        kept = kept[: _MOST_KEPT // 2] + kept[-_MOST_KEPT // 4 :]
    ledger.numbers[:] = kept


def carried(ledger: Ledger, text: str) -> list[str]:
    """Return the digits of each number in `text` that holds one that the user did not write."""
    if not ledger.numbers:
        return []
    written = " ".join(map(_digits, re.findall(_ANY_NUMBER, "\n".join(ledger.requests))))
    private = {number for number in ledger.numbers if number not in written}
    lengths = set(map(len, private))
    found = []
    for number in dict.fromkeys(re.findall(_ANY_NUMBER, text)):
        digits = _digits(number)
        pieces = (digits[at : at + length] for length in lengths for at in range(len(digits)))
        if not private.isdisjoint(pieces):
            found.append(digits)
    return found


def _digits(number: str) -> str:
    return "".join(filter(str.isdecimal, number))
