"""The text of a PPTX file: one page for each slide, in the order of the show."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from typing import Any

from chimera_tools_builtin._documents import office


def pages(archive: zipfile.ZipFile) -> Iterator[str]:
    main = office.related(archive, "").get("officeDocument", "ppt/presentation.xml")
    presentation = office.parsed(archive, main)
    if office.name_of(presentation) != "presentation":
        raise ValueError("it is another kind of Office file")
    parts = {link.id: link.part for link in office.links(archive, main)}
    for entry in presentation.iterfind("{*}sldIdLst/{*}sldId"):
        lines = _slide(archive, parts[office.attribute(entry, "id") or ""])
        yield "\n".join(line for line in lines if line.strip())


def _slide(archive: zipfile.ZipFile, part: str) -> Iterator[str]:
    slide = office.parsed(archive, part)
    if slide.get("show") in ("0", "false"):
        yield "[hidden slide]"
    yield from _lines(slide)
    for link in office.links(archive, part):
        if link.kind == "chart":
            yield from _chart(office.parsed(archive, link.part))
        elif link.kind == "diagramData":
            yield from _lines(office.parsed(archive, link.part))
    if notes := office.related(archive, part).get("notesSlide"):
        spoken = " ".join(_lines(office.parsed(archive, notes))).strip()
        if spoken:
            yield f"[notes: {spoken}]"


def _lines(element: Any) -> Iterator[str]:
    for child in element.iterchildren("{*}*"):
        tag = office.name_of(child)
        if tag == "p":
            yield _paragraph(child)
        elif tag == "tr":
            yield office.table_row(" ".join(_lines(cell)) for cell in child.iterfind("{*}tc"))
        elif tag == "pic":
            described = child.find(".//{*}cNvPr[@descr]")
            if described is not None and described.get("descr"):
                yield f"[picture: {described.get('descr')}]"
        elif tag != "Fallback":  # It repeats its sibling, for older programs.
            yield from _lines(child)


def _paragraph(paragraph: Any) -> str:
    pieces = []
    for piece in paragraph.iter("{*}t", "{*}br"):
        if office.name_of(piece) == "br":
            pieces.append("\n")
        elif piece.getparent().get("type") != "slidenum":
            pieces.append(piece.text or "")
    return "".join(pieces)


def _chart(chart: Any) -> Iterator[str]:
    """Yield a chart's titles, and each series as a table of the values that were saved with it."""
    yield f"[chart: {' '.join(_lines(chart)).strip()}]"
    for series in chart.iter("{*}ser"):
        yield f"[series: {' '.join(v.text or '' for v in series.iterfind('{*}tx//{*}v'))}]"
        yield office.table_row(["Category", "Value"])
        labels = _points(series, "cat") or _points(series, "xVal")
        for index, value in (_points(series, "val") or _points(series, "yVal")).items():
            yield office.table_row([labels.get(index, ""), value])


def _points(series: Any, axis: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for point in series.iterfind(f"{{*}}{axis}//{{*}}pt"):
        found.setdefault(point.get("idx"), point.findtext("{*}v", ""))
    return found
