"""The text of a DOCX file, in the usual format or the strict one."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from typing import Any

from chimera_tools_builtin._documents.office import attribute, name_of, parsed, related

_UNSEEN = ("del", "moveFrom", "Fallback")
_ENDS = {"p": "\n", "tc": "| ", "tr": "\n"}
# An equation on one line: without these, x squared would read as x2.
_MATH = {"num": ("(", ")/"), "den": ("(", ")"), "sup": ("^(", ")"), "sub": ("_(", ")")}
_MATH |= {"rad": ("√(", ")")}
_Piece = tuple[str, bool]
"""Text, and whether it is a break that the author put in."""


def text(archive: zipfile.ZipFile) -> str:
    """Return the text in order, with a form feed where a page ends.

    Word records where it last broke the pages, and does so again after an explicit break, so
    that one is counted once.
    """
    main = related(archive, "").get("officeDocument", "word/document.xml")
    parts = related(archive, main)
    notes = {
        (f"{kind}Reference", attribute(note, "id")): note
        for kind in ("footnote", "endnote")
        if f"{kind}s" in parts
        for note in parsed(archive, parts[f"{kind}s"]).iterchildren("{*}*")
    }
    kept, fresh = [], True
    for piece, explicit in _pieces(parsed(archive, main), notes):
        if piece != "\f" or explicit or not fresh:
            fresh = piece == "\f" or (fresh and not piece.strip())
            kept.append(piece)
    return "".join(kept)


def _pieces(element: Any, notes: dict[tuple[str, str | None], Any]) -> Iterator[_Piece]:
    for child in element.iterchildren("{*}*"):
        tag = name_of(child)
        if tag == "t":
            yield child.text or "", False
        elif tag in ("lastRenderedPageBreak", "pageBreakBefore"):
            yield ("" if attribute(child, "val") in ("0", "false") else "\f"), False
        elif tag == "br":
            yield ("\f" if attribute(child, "type") == "page" else "\n"), True
        elif tag in ("tab", "noBreakHyphen") and name_of(element) == "r":
            yield ("\t" if tag == "tab" else "-"), False
        elif tag.endswith("noteReference"):
            if (note := notes.pop((tag, attribute(child, "id")), None)) is not None:
                words = "".join(piece for piece, _ in _pieces(note, {})).split()
                yield f" [note: {' '.join(words)}]", False
        elif tag not in _UNSEEN:
            before, after = _around(element, child)
            yield before, False
            yield from _pieces(child, notes)
            yield after, False


def _around(parent: Any, child: Any) -> tuple[str, str]:
    tag = name_of(child)
    if tag == "d":
        return _sign(child, "begChr", "("), _sign(child, "endChr", ")")
    if tag == "nary":
        return _sign(child, "chr", "∫"), ""
    if tag in _MATH and child.find(".//{*}t") is not None:
        return _MATH[tag]
    if tag == "r" and (strike := child.find("{*}rPr/{*}strike")) is not None:
        return ("", "") if attribute(strike, "val") in ("0", "false") else ("~~", "~~")
    return "", " " if (name_of(parent), tag) == ("tc", "p") else _ENDS.get(tag, "")


def _sign(element: Any, name: str, usual: str) -> str:
    found = element.find(f"{{*}}{name_of(element)}Pr/{{*}}{name}")
    return usual if found is None else attribute(found, "val") or ""
