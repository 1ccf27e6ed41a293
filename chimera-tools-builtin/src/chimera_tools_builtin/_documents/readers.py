"""The text of HTML, PDF and DOCX files, page by page."""

from __future__ import annotations

import contextlib
import io
import logging
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from chimera import blocking, formats
from chimera.contracts import DocumentReader
from chimera.errors import ChimeraError, UsageError

_MAX_BYTES = 100_000_000
_MAX_HTML_BYTES = 10_000_000
_MAX_XML_BYTES = 50_000_000
_MAX_PAGES = 5000
_MAX_CHARACTERS = 20_000_000
_SECONDS = 120
_UNSEEN = ("script", "style", "template", "svg", "iframe", "noscript")
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


class HtmlReader(DocumentReader):
    name = "html"
    suffixes = (".html", ".htm", ".xhtml")

    def pages(self, path: Path) -> Sequence[str]:
        return [html_text(formats.read_bytes(path, limit=_MAX_HTML_BYTES))]


class PdfReader(DocumentReader):
    name = "pdf"
    suffixes = (".pdf",)

    def pages(self, path: Path) -> Sequence[str]:
        return pdf_pages(formats.read_bytes(path, limit=_MAX_BYTES), path.name)


class DocxReader(DocumentReader):
    name = "docx"
    suffixes = (".docx",)

    def pages(self, path: Path) -> Sequence[str]:
        import zipfile

        import docx

        data = io.BytesIO(formats.read_bytes(path, limit=_MAX_BYTES))
        with _reading(path.name, "DOCX"):
            sizes = {item.filename: item.file_size for item in zipfile.ZipFile(data).infolist()}
            xml = sum(size for name, size in sizes.items() if name.endswith((".xml", ".rels")))
            if xml > _MAX_XML_BYTES or sum(sizes.values()) > 2 * _MAX_BYTES:
                raise UsageError(
                    f"{path.name} unpacks to more than the limit of {_MAX_XML_BYTES:,} bytes of "
                    f"XML or {2 * _MAX_BYTES:,} in all."
                )
            text = "".join(_docx_text(docx.Document(data).element.body))
        return _bounded((page.strip() for page in text.split("\f")), path.name)


def html_text(data: bytes, charset: str | None = None, address: str = "") -> str:
    """Turn a page into Markdown, with its links made absolute against `address`."""
    import warnings
    from urllib.parse import urljoin

    import bs4
    from bs4.dammit import EncodingDetector
    from markdownify import MarkdownConverter

    text = formats.decode(data)
    charset = charset or EncodingDetector.find_declared_encoding(data, is_html=True)
    if charset and not EncodingDetector.strip_byte_order_mark(data)[1]:
        with contextlib.suppress(LookupError, UnicodeError):
            text = data.decode(charset, "replace")
    warnings.filterwarnings("ignore", category=bs4.UnusualUsageWarning)
    soup = bs4.BeautifulSoup(text, "lxml")
    for tag in soup.find_all(_UNSEEN):
        tag.decompose()
    for tag in soup.find_all("a", href=True):
        with contextlib.suppress(ValueError):
            tag["href"] = urljoin(address, str(tag["href"]))
    for tag in soup.find_all("img"):
        tag.replace_with(str(tag.get("alt") or ""))
    for tag in soup.find_all("title"):
        tag.name = "p"
    converter = MarkdownConverter(
        heading_style="ATX", escape_underscores=False, escape_asterisks=False
    )
    try:
        text = converter.convert_soup(soup)
    except RecursionError:
        text = soup.get_text("\n")
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def pdf_pages(data: bytes, name: str) -> list[str]:
    import pypdf

    # It logs every small flaw that it repairs.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    with _reading(name, "PDF"):
        document = pypdf.PdfReader(io.BytesIO(data))
        if document.is_encrypted and not document.decrypt(""):
            raise UsageError(f"{name} needs a password. Save a copy without one.")
        if len(document.pages) > _MAX_PAGES:
            raise UsageError(f"{name} has more than the limit of {_MAX_PAGES:,} pages.")
        pages = _bounded((page.extract_text().strip() for page in document.pages), name)
    if not any(pages):
        raise UsageError(f"{name} has no text. If it is a scan, run OCR on it first.")
    return pages


@contextlib.contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except ChimeraError:
        raise
    except Exception as error:  # A damaged file can make a parser raise anything.
        raise UsageError(f"{name} cannot be read as {kind}: {str(error)[:200]}.") from None


def _bounded(pages: Iterable[str], name: str) -> list[str]:
    found, size, deadline = [], 0, time.monotonic() + _SECONDS
    for page in pages:
        size += len(page)
        if size > _MAX_CHARACTERS:
            raise UsageError(f"{name} has more than the limit of {_MAX_CHARACTERS:,} characters.")
        if time.monotonic() > deadline or blocking.interrupted():
            raise UsageError(f"{name} was not read within {_SECONDS} s. Split it.")
        found.append(page.encode(errors="replace").decode())
    return found


def _docx_text(body: Any) -> Iterator[str]:
    """Yield a document's text in order, with a form feed where a page ends.

    Word records where it last broke the pages, and does so again after an explicit break, so
    that one is counted once.
    """
    fresh = True
    for piece, explicit in _docx_pieces(body):
        if piece == "\f" and fresh and not explicit:
            continue
        fresh = piece == "\f" or (fresh and not piece.strip())
        yield piece


def _docx_pieces(element: Any) -> Iterator[tuple[str, bool]]:
    # python-docx's own text skips tracked insertions, content controls and text boxes.
    for child in element.iterchildren("{*}*"):
        tag = child.tag.removeprefix(_WORD)
        if tag == "t":
            yield child.text or "", False
        elif tag in ("lastRenderedPageBreak", "pageBreakBefore"):
            yield ("" if child.get(f"{_WORD}val") in ("0", "false") else "\f"), False
        elif tag == "br":
            yield ("\f" if child.get(f"{_WORD}type") == "page" else "\n"), True
        elif tag in ("tab", "noBreakHyphen") and element.tag == f"{_WORD}r":
            yield ("\t" if tag == "tab" else "-"), False
        elif tag not in ("del", "moveFrom") and not tag.endswith("}Fallback"):
            yield from _docx_pieces(child)
            in_cell = element.tag == f"{_WORD}tc"
            yield {"p": " " if in_cell else "\n", "tc": "| ", "tr": "\n"}.get(tag, ""), False
