"""Text files that are written back as they were found: encoding, line ends and stray bytes."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from chimera import files, formats, posix
from chimera.errors import UsageError

MAX_BYTES = 20_000_000

_STRAY = re.compile("[\ud800-\udfff]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
LINE_END = re.compile(r"\r\n|\r|\n")
_MAX_DIFF_LINES = 5000


class TextFile(NamedTuple):
    """`text` encodes back to the file's exact bytes. An invalid byte is a lone surrogate in it."""

    text: str = ""
    encoding: str = "utf-8"
    mark: bytes = b""

    def save(self, path: Path, text: str) -> None:
        """Replace the file in one step, keeping its encoding, mode and owner."""
        try:
            data = self.mark + text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise UsageError(
                f"{path.name} is in {self.encoding}, which has no {text[error.start]!a}. "
                "Use an escape or another character."
            ) from None
        if len(data) > MAX_BYTES:
            raise UsageError(f"That is more than the limit of {MAX_BYTES:,} bytes for a file.")
        before = path.stat() if path.exists() else None
        if before and not os.access(path, os.W_OK):
            raise UsageError(f"{path.name} is read-only.")
        if before and before.st_nlink == 1 and posix.is_open(path, for_writing=True):
            path.write_bytes(data)  # Whoever is writing to it would not follow a replacement.
            return
        files.write_atomic(path, data, mode=0o666)
        after = path.stat()
        if before and (before.st_uid, before.st_gid) != (after.st_uid, after.st_gid):
            posix.set_owner(path, before)


def load(path: Path) -> TextFile | None:
    """Read a file, or return None if it is not text."""
    data = formats.read_bytes(path, limit=min(MAX_BYTES, path.stat().st_size + 65_536))
    encoding = formats.encoding_of(data)
    text = data.decode(encoding, "surrogateescape")
    if encoding != "utf-8" and text.encode(encoding, "surrogateescape") != data:
        # Some encodings spell a character in two ways, and saving would respell it.
        encoding, text = "utf-8", data.decode(errors="surrogateescape")
    if "\0" in text[:8192]:
        return None
    if text.startswith("\ufeff"):
        return TextFile(text[1:], encoding, "\ufeff".encode(encoding))
    return TextFile(text, encoding)


def legible(text: str) -> str:
    """Show each stray byte as U+FFFD, so that positions do not move."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return _STRAY.sub("\ufffd", text)
    return text


def plain(text: str) -> str:
    """Return text as the model sees it: legible, with every line ending in LF."""
    return legible(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def lines(text: str) -> list[str]:
    """Split after each line end. Unlike `str.splitlines`, a form feed is none."""
    return _LINE.findall(text)


def usual_ending(text: str) -> str:
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)


def conform(new: str, old: str, ending: str) -> str:
    """Give `new` this line ending, except that a line it shares with `old` keeps its bytes."""
    new = plain(new)
    if plain(old).replace("\n", ending) == old:
        return new.replace("\n", ending)
    before, after = lines(old), lines(new)
    shared = dict(_shared([plain(line) for line in before], after))
    result, at = [], 0
    for number, line in enumerate(after):
        at = shared.get(number, at)
        # A changed line ends as the one whose place it takes.
        taken = LINE_END.search(before[at]) if at < len(before) else None
        changed = line.replace("\n", taken[0] if taken else ending)
        result.append(before[at] if number in shared else changed)
        at += 1
    return "".join(result)


def _shared(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    """Pair each unchanged line's place in `after` with its place in `before`."""
    import difflib

    def run(a: list[str], b: list[str]) -> int:
        pairs = enumerate(zip(a, b, strict=False))
        return next((i for i, (x, y) in pairs if x != y), min(len(a), len(b)))

    head = run(before, after)
    tail = run(before[head:][::-1], after[head:][::-1])
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    found = [(i, i) for i in range(head)] + [
        (len(after) - i, len(before) - i) for i in range(1, tail + 1)
    ]
    if max(len(old), len(new)) <= _MAX_DIFF_LINES:
        for a, b, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            found += [(head + b + i, head + a + i) for i in range(size)]
    return found
