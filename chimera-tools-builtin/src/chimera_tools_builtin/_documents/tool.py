"""The `read_document` tool."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from chimera.contracts import DocumentReader
from chimera.errors import UsageError
from chimera_tools_builtin._base import MAX_REPLY, BuiltinTool, schema
from chimera_tools_builtin._workspace.paths import Workspace


class ReadDocument(BuiltinTool):
    name = "read_document"
    description = "Read a PDF, DOCX, XLSX, PPTX or HTML file, from a page on."
    parameters = schema("path", page="integer", part="integer")

    def work(self, path: str, page: int = 1, part: int = 1) -> str:
        file = Workspace.reading(self.runtime, path).file(path)
        readers = {s: r for r in self.runtime.all(DocumentReader).values() for s in r.suffixes}
        if file.suffix.lower() not in readers:
            raise UsageError(f"{path} is not one of {', '.join(readers)}. Try read_file.")
        status = file.stat()
        pages = _pages(readers[file.suffix.lower()], file, (status.st_ctime_ns, status.st_size))
        first, part = max(int(page), 1), max(int(part), 1)
        if first > len(pages):
            raise UsageError(f"{path} has only {len(pages)} pages.")
        shown, room = list[str](), MAX_REPLY
        for number in range(first, len(pages) + 1):
            text = self.runtime.settings.redact(pages[number - 1])
            text = text[(part - 1) * MAX_REPLY :] if number == first else text
            if shown and len(text) > room:
                return "\n".join([*shown, f"[go on with page={number}]"])
            shown += [f"[page {number} of {len(pages)}]", text[:MAX_REPLY]]
            room -= len(text) + len(shown[-2])
            if len(text) > MAX_REPLY:
                return "\n".join([*shown, f"[go on with page={number}, part={part + 1}]"])
        return "\n".join(shown)


@functools.lru_cache(maxsize=2)
def _pages(reader: DocumentReader, path: Path, version: tuple[int, int]) -> Sequence[str]:
    """Parse a long document once, however many calls it takes to read it."""
    return reader.pages(path)
