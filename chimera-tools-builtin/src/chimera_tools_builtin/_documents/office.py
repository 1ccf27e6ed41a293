"""The parts of an Office file, which is a ZIP archive of XML, in the usual or the strict format."""

from __future__ import annotations

import posixpath
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lxml import etree  # type: ignore[import-untyped]


class Link(NamedTuple):
    id: str
    kind: str
    part: str


def parsed(archive: zipfile.ZipFile, name: str) -> Any:
    return etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False))


def links(archive: zipfile.ZipFile, part: str) -> Iterator[Link]:
    """Yield the parts that `part` names. The archive itself is the part ""."""
    folder, name = posixpath.split(part)
    listing, present = posixpath.join(folder, "_rels", f"{name}.rels"), set(archive.namelist())
    if listing not in present:
        return
    for link in parsed(archive, listing).iterchildren("{*}*"):
        path = posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))[1:]
        if path in present:
            yield Link(link.get("Id", ""), link.get("Type", "").rpartition("/")[2], path)


def related(archive: zipfile.ZipFile, part: str) -> dict[str, str]:
    """Return the parts that `part` names, by their kind."""
    return {link.kind: link.part for link in links(archive, part)}


def name_of(element: Any) -> str:
    return str(element.tag.rpartition("}")[2])


def attribute(element: Any, name: str) -> str | None:
    """Return an attribute that is in any namespace."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)


def table_row(cells: Iterable[str]) -> str:
    """Return one line of a Markdown table."""
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"
