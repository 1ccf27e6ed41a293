"""Code fences in Markdown, and the file names that models put near them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_OPENING = re.compile(r"( {0,8})(`{3,}|~{3,})([^`]*)")
_PATH = re.compile(r"(?<![\w./\\-])(?:\.{0,2}/)?(?:[\w.-]+/)*[\w.-]*\.[A-Za-z]\w{0,9}(?![\w/(])")
_LONGEST_LABEL = 500


@dataclass
class Fence:
    """A fenced block that is read line by line."""

    indent: str
    marker: str
    info: str
    lines: list[str] = field(default_factory=list)
    _depth: int = 0

    @classmethod
    def opened_by(cls, line: str) -> "Fence | None":
        found = _OPENING.fullmatch(line.rstrip())
        return cls(found[1], found[2], found[3].strip()) if found else None

    def closed_by(self, line: str) -> bool:
        """Take the next line, with its line end, and say whether it ends the block."""
        inner = Fence.opened_by(line)
        if (
            inner
            and inner.marker.startswith(self.marker)
            and len(inner.indent) < len(self.indent) + 4
        ):
            # Models nest fences of one length, as in a README: one with a language opens.
            self._depth += 1 if inner.info else -1
        if self._depth < 0:
            return True
        self.lines.append(line.removeprefix(self.indent))
        return False

    @property
    def body(self) -> str:
        return "".join(self.lines)


def fenced(text: str) -> str:
    """Put `text` in a fence that nothing in it can close."""
    marker = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    if text and not text.endswith("\n"):
        text += "\n"
    return f"{marker}\n{text}{marker}"


def paths_in(line: str) -> list[str]:
    """Return the words of a line that look like the path of a file."""
    return [path.removeprefix("./") for path in _PATH.findall(line[-_LONGEST_LABEL:])]


def labelled_blocks(text: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each block whose line before is little but a path: path, body, and if by `FILE:`."""
    label, fence = "", None
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        if fence is None:
            fence = Fence.opened_by(line)
            label = label if fence or not line.strip() else line
        elif fence.closed_by(line):
            if label.startswith("FILE: "):
                yield label.removeprefix("FILE: ").strip().removeprefix("./"), fence.body, True
            elif len(paths := paths_in(label)) == 1 and len(label.split()) <= 3:
                yield paths[0], fence.body, False
            label, fence = "", None
