"""Documents as passages, and finding the passages that bear on a question."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from chimera import formats
from chimera.contracts import DocumentReader
from chimera.errors import MissingError, UnreadableError, UsageError
from chimera.models import estimate_tokens
from chimera.runtime import Runtime
from chimera.search import Index, keywords, terms
from chimera_fusion._verified import tables
from chimera_fusion._verified.tables import Table

_MAX_BYTES = 20_000_000
_MAX_CHARACTERS = 20_000_000
_MAX_QUERY_TERMS = 200
_MAX_HITS = 200
# The stemmer knows only English. Comparing how words begin serves for other languages' endings.
_LETTERS = 6
_PASSAGE_CHARACTERS = 900
_BREAKS = (r"\n\s*\n", r"[.!?]\s|[。！？]", r"\n", r"\s")
_PLAIN = (".txt", ".md", ".markdown")
_NEEDS_READER = (".pdf", ".docx", ".xlsx", ".pptx", ".html", ".htm")


@dataclass(frozen=True)
class Passage:
    document: str
    page: int
    text: str
    order: int = 0
    line: int | None = None
    """Where it begins, in a text file."""

    @cached_property
    def terms(self) -> list[str]:
        return [term[:_LETTERS] for term in terms(self.text)]

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.text)


def read(runtime: Runtime, paths: Sequence[Path]) -> tuple[list[Passage], list[Table]]:
    """Cut documents into passages, in reading order, and find their tables. It blocks."""
    found: list[Table] = []
    passages: list[Passage] = []
    size = 0
    for path in paths:
        try:
            pages, plain = _pages(runtime, path)
        except UsageError as error:
            raise UnreadableError(str(error), path) from None
        if not any(page.strip() for page in pages):
            raise UnreadableError(f"{path} has no text. A scan needs text recognition first.", path)
        if (size := size + sum(map(len, pages))) > _MAX_CHARACTERS:
            raise UsageError(f"The documents pass the limit of {_MAX_CHARACTERS:,} characters.")
        name = str(path) if sum(other.name == path.name for other in paths) > 1 else path.name
        line = 1
        for number, page in enumerate(pages, 1):
            masked = runtime.settings.redact(page)
            found += tables.find(name, number, masked)
            for piece in _cut(masked):
                if text := piece.strip():
                    start = line + piece[: piece.index(text)].count("\n") if plain else None
                    passages.append(Passage(name, number, text, len(passages), start))
                line += piece.count("\n")
    return passages, found


def _pages(runtime: Runtime, path: Path) -> tuple[Sequence[str], bool]:
    """Return the pages, and whether the file is plain text."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if suffix not in _PLAIN:
        for reader in runtime.all(DocumentReader).values():
            if suffix in reader.suffixes:
                return reader.pages(path), False
    if suffix in _NEEDS_READER:
        raise MissingError(
            f"Reading {path.name} needs chimera-tools-builtin. "
            "Run `chimera plugins install chimera-tools-builtin`."
        )
    text = formats.read_text(path, limit=_MAX_BYTES)
    if "\0" in text:
        raise UsageError(f"{path} is not text, and no plugin reads its format.")
    return text.split("\f"), True


def _cut(text: str) -> Iterator[str]:
    """Yield all of a page in pieces, cut at the best break that is not too early."""
    start = 0
    while len(text) - start > _PASSAGE_CHARACTERS:
        early = start + _PASSAGE_CHARACTERS // 3
        window = text[early : start + _PASSAGE_CHARACTERS]
        ends = ([m.end() for m in re.finditer(pattern, window)] for pattern in _BREAKS)
        end = early + next(filter(None, ends), [len(window)])[-1]
        yield text[start:end]
        start = end
    yield text[start:]


def search(passages: Sequence[Passage], queries: Iterable[str]) -> list[list[Passage]]:
    """For each query, return the passages that share a term with it, best first by BM25."""
    index = Index(passage.terms for passage in passages)
    found = []
    for query in queries:
        wanted = dict.fromkeys(term[:_LETTERS] for term in keywords(query)[-_MAX_QUERY_TERMS:])
        found.append([passages[position] for position in index.search(wanted)[:_MAX_HITS]])
    return found


def size_of(passages: Iterable[Passage]) -> int:
    return sum(passage.tokens for passage in passages)


def within(candidates: Iterable[Passage], room: int) -> list[Passage]:
    """Take candidates until `room` tokens are used, at least one, and return them in order."""
    taken: dict[int, Passage] = {}
    for passage in candidates:
        if passage.order not in taken:
            if (room := room - passage.tokens) < 0 and taken:
                break
            taken[passage.order] = passage
    return [taken[order] for order in sorted(taken)]


def retrieve(passages: Sequence[Passage], query: str, room: int) -> list[Passage]:
    """Return all the passages if they fit, else the best, with the neighbours of the very best."""
    if size_of(passages) <= room:
        return list(passages)
    hits = search(passages, [query])[0]
    beside = [p for hit in hits[:2] for p in passages[max(0, hit.order - 1) : hit.order + 2]]
    return within([*hits[:3], *beside, *hits[3:30]] or passages, room)


def spread(passages: Sequence[Passage], room: int) -> list[Passage]:
    """Return as many passages as fit, taken evenly from beginning to end."""
    return within(passages[:: -(-size_of(passages) // room)], room)
