"""A unified diff as files of numbered lines. It may be cut short, or hold plain remarks."""

from __future__ import annotations

import re
from typing import Any

from chimera.cli import printable

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_CUT = re.compile(r"\[(.*) (\w+): \+(\d+) -(\d+) lines in all\]")
_KINDS = {"+": "added", "-": "removed", " ": "same"}

File = dict[str, Any]
"""`path`, `change` and `lines`, each a kind, an old number, a new number and its text.

A remark, such as that a binary file changed, has `change` "remark" and its text as `path`.
A file that was cut short also has `totals`: how many lines were really added and removed.
"""


def files_of(diff: str) -> list[File]:
    files: list[File] = []
    before = ""
    old = new = old_end = new_end = 0
    for line in printable(diff).removesuffix("\n").split("\n"):
        # Only the counts tell a removed "-- a" from the next file's header.
        if (old < old_end or new < new_end) and (kind := _KINDS.get(line[:1])):
            was, stays = kind != "added", kind != "removed"
            files[-1]["lines"].append(
                [kind, old if was else None, new if stays else None, line[1:]]
            )
            old, new = old + was, new + stays
        elif line.startswith("--- "):
            before = line[4:]
        elif line.startswith("+++ "):
            files.append(_file(before, line[4:]))
        elif files and (hunk := _HUNK.match(line)):
            old, old_count, new, new_count = (int(n or 1) for n in hunk.groups())
            old_end, new_end = old + old_count, new + new_count
            if files[-1]["lines"]:
                files[-1]["lines"].append(["gap", None, None, ""])
        elif files and line.startswith("\\"):
            files[-1]["lines"].append(["gap", None, None, line[2:]])
        elif line:
            old_end = new_end = 0  # A hunk that was cut short ends here.
            _add_remark(files, line)
    return files


def _add_remark(files: list[File], line: str) -> None:
    cut = _CUT.fullmatch(line)
    if not cut:
        files.append({"path": line, "change": "remark", "lines": []})
        return
    path, change, added, removed = cut.groups()
    if not files or files[-1]["path"] != path:
        files.append({"path": path, "change": change, "lines": []})
    files[-1]["totals"] = {"added": int(added), "removed": int(removed)}
    files[-1]["lines"].append(["gap", None, None, "The rest is not shown."])


def _file(before: str, after: str) -> File:
    if before == "/dev/null":
        return {"path": after.removeprefix("b/"), "change": "added", "lines": []}
    if after == "/dev/null":
        return {"path": before.removeprefix("a/"), "change": "deleted", "lines": []}
    return {"path": after.removeprefix("b/"), "change": "modified", "lines": []}
