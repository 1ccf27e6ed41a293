"""The text of HTML, PDF and Office files, page by page."""

from __future__ import annotations

import contextlib
import io
import logging
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import blocking, formats
from chimera.contracts import DocumentReader
from chimera.errors import ChimeraError, UsageError

if TYPE_CHECKING:
    import zipfile

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_MAX_BYTES = 100_000_000
_MAX_HTML_BYTES = 10_000_000
_MAX_XML_BYTES = 50_000_000
_MAX_PAGES = 5000
_MAX_CHARACTERS = 20_000_000
_SECONDS = 120
_UNSEEN = ("script", "style", "template", "svg", "iframe", "noscript")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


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
        from chimera_tools_builtin._documents import word

        data = formats.read_bytes(path, limit=_MAX_BYTES)
        with _reading(path.name, "DOCX"):
            text = word.text(_archive(data, path.name))
        return _bounded((page.strip() for page in text.split("\f")), path.name)


class XlsxReader(DocumentReader):
    name = "xlsx"
    suffixes = (".xlsx", ".xlsm")

    def pages(self, path: Path) -> Sequence[str]:
        from chimera_tools_builtin._documents import sheets

        data = formats.read_bytes(path, limit=_MAX_BYTES)
        with _reading(path.name, "XLSX"):
            _archive(data, path.name)
            text = "\n".join(_bounded(sheets.lines(data), path.name))
        return [page.strip() for page in text.split(sheets.PAGE_BREAK)[:-1]]


class PptxReader(DocumentReader):
    name = "pptx"
    suffixes = (".pptx", ".ppsx", ".pptm")

    def pages(self, path: Path) -> Sequence[str]:
        from chimera_tools_builtin._documents import slides

        data = formats.read_bytes(path, limit=_MAX_BYTES)
        with _reading(path.name, "PPTX"):
            return _bounded(slides.pages(_archive(data, path.name)), path.name)


def _archive(data: bytes, name: str) -> zipfile.ZipFile:
    """Open an Office file, unless it would unpack to too much."""
    import zipfile

    if data.startswith(_COMPOUND_FILE):
        raise UsageError(
            f"{name} needs a password, or is in the format of Office 2003. "
            "Save a copy in today's format, without a password."
        )
    archive = zipfile.ZipFile(io.BytesIO(data))
    sizes = {item.filename: item.file_size for item in archive.infolist()}
    xml = sum(size for part, size in sizes.items() if part.endswith((".xml", ".rels")))
    if xml > _MAX_XML_BYTES or sum(sizes.values()) > 2 * _MAX_BYTES:
        raise UsageError(
            f"{name} unpacks to more than the limit of {_MAX_XML_BYTES:,} bytes of "
            f"XML or {2 * _MAX_BYTES:,} in all."
        )
    return archive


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
        pages = _bounded(map(_pdf_text, document.pages), name)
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


def _pdf_text(page: Any) -> str:
    """Return a page's text, and what is filled into its form, which is no part of that."""
    filled = {}
    with contextlib.suppress(AttributeError, LookupError, TypeError):
        for widget in (entry.get_object() for entry in page["/Annots"]):
            field = widget if "/T" in widget or "/Parent" not in widget else widget["/Parent"]
            if "/FT" in field and "/V" in field and isinstance(value := field["/V"], str):
                filled[str(field.get("/T", "field"))] = value.removeprefix("/")
    lines = [f"[{name}: {value}]" for name, value in filled.items() if value.strip()]
    return "\n".join([page.extract_text().strip(), *lines]).strip().translate(_LIGATURES)
