"""Deciding what a fenced block in a reply does to which file, if anything."""

import difflib
import re
from collections.abc import Mapping

from chimera_provider_local._fences import Fence, paths_in
from chimera_provider_local._protocol import Shown

Action = tuple[str, dict[str, str]]
"""A tool's name and its arguments."""

_DEFINITION = re.compile(r"\s*(?:async )?(?:def|class) \w+\b")
_COMMENT = re.compile(r"\s*(?:#|//|--)\s*(?:file(?:name)?:\s*)?(\S+)\s*", re.IGNORECASE)
_NOT_FILES = ("bash", "sh", "shell", "console", "diff", "patch", "output")
_SAME_FILE = 0.6


def action_for(fence: Fence, named: str, lead: str, files: Mapping[str, Shown]) -> Action | None:
    """Return the write that a block asks for, or None if it is only part of the answer.

    `named` is the path of a `FILE:` line before it, and `lead` is the line of prose before it.
    A block without a `FILE:` line must be recognisably a new version of a file that was shown.
    """
    body, hints = fence.body, [*paths_in(fence.info), *paths_in(lead)]
    if fence.lines and (comment := _COMMENT.fullmatch(fence.lines[0])):
        label = comment[1].removeprefix("./")
        if label in files and not files[label].text.startswith(fence.lines[0]):
            body, hints = "".join(fence.lines[1:]), [label]
    if not named and fence.info.lower() in _NOT_FILES:
        return None
    path = named or _recognise(body, hints, files)
    if not path:
        return None
    if path not in files:
        return "write_file", {"path": path, "content": body}
    shown = files[path]
    if old := _part_replaced(shown.text, body):
        new = body.strip("\n") + "\n"
        return None if new == old else ("edit_file", {"path": path, "old": old, "new": new})
    if body.strip() == shown.text.strip() and not (named and shown.stale):
        return None
    return "write_file", {"path": path, "content": body}


def _recognise(body: str, hints: list[str], files: Mapping[str, Shown]) -> str:
    hinted = [path for path in files if any(f"/{path}".endswith(f"/{hint}") for hint in hints)]
    scores = {
        path: 1.0 if _part_replaced(file.text, body) else _likeness(file.text, body)
        for path, file in files.items()
    }
    alike = [path for path, score in scores.items() if score >= _SAME_FILE]
    new = [path for path in hinted if not files[path].text]
    candidates = [path for path in alike if path in hinted] or alike or new
    return candidates[0] if len(candidates) == 1 else ""


def _likeness(old: str, new: str) -> float:
    """Return the share of words in common, or 0 if `new` stops short of being a whole file."""
    if not _definitions(old) <= _definitions(new) or len(new) < 0.7 * len(old):
        return 0.0
    return difflib.SequenceMatcher(None, old.split(), new.split()).ratio()


def _definitions(text: str) -> set[str]:
    return {found[0] for line in text.split("\n") if (found := _DEFINITION.match(line))}


def _part_replaced(text: str, body: str) -> str:
    """If `body` is a new form of only some Python definitions in `text`, return their old form.

    Asked for a whole file, a small model often gives only the function it changed, or stops after
    that function. Writing this as the file would delete the rest.
    """
    lines, new = text.split("\n"), body.strip("\n").split("\n")
    heads = [found[0] for line in new if (found := _DEFINITION.match(line))]
    if not heads:
        return ""
    start, last = _only_place(lines, new[0]), _only_place(lines, heads[-1])
    if start is None or last is None or last < start:
        return ""
    old = "\n".join(lines[start : last + _block_length(lines[last:])]) + "\n"
    after = max(n for n, line in enumerate(new) if _DEFINITION.match(line))
    ends_with_definition = after + _block_length(new[after:]) == len(new)
    if not ends_with_definition or _definitions(old) != set(heads) or old.strip() == text.strip():
        return ""
    return old


def _only_place(lines: list[str], wanted: str) -> int | None:
    """Return the index of the one line that equals `wanted` or defines the same name."""

    def key(line: str) -> str:
        return found[0] if (found := _DEFINITION.match(line)) else line.rstrip()

    places = [n for n, line in enumerate(lines) if key(line) == key(wanted)]
    return places[0] if len(places) == 1 else None


def _block_length(lines: list[str]) -> int:
    """Count the first line and those indented under it, up to the last that is not blank."""
    margin, length = len(lines[0]) - len(lines[0].lstrip()), 1
    for n, line in enumerate(lines[1:], 2):
        if not line.strip():
            continue
        if len(line) - len(line.lstrip()) <= margin and not line.lstrip().startswith(")"):
            break
        length = n
    return length
