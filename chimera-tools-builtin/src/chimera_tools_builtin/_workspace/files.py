"""The `read_file`, `write_file` and `edit_file` tools."""

from __future__ import annotations

import bisect
import re
from pathlib import Path

from chimera.errors import UsageError
from chimera.tools.base import Effect
from chimera_tools_builtin._base import MAX_REPLY, BuiltinTool, schema
from chimera_tools_builtin._workspace import nearest, text
from chimera_tools_builtin._workspace.paths import Workspace


def _load(path: Path, name: str) -> text.TextFile:
    if path.stat().st_size > text.MAX_BYTES:
        raise UsageError(f"{name} is over {text.MAX_BYTES:,} bytes. Use run_shell on a part of it.")
    file = text.load(path)
    if file is None:
        raise UsageError(f"{name} is not a text file.")
    return file


class ReadFile(BuiltinTool):
    name = "read_file"
    description = "Read a text file."
    parameters = schema("path", start_line="integer", max_lines="integer")

    def work(self, path: str, start_line: int = 1, max_lines: int = 0) -> str:
        found = Workspace(self.runtime).file(path)
        if found.suffix.lower() in (".pdf", ".docx"):
            raise UsageError(f"{path} is not a text file. Use read_document.")
        # Masked before it is cut, because a part of a secret would not be recognised.
        lines = text.lines(self.runtime.settings.redact(text.plain(_load(found, path).text)))
        if not lines:
            return "(empty file)"
        first = max(int(start_line), 1)
        if first > len(lines):
            raise UsageError(f"{path} has only {len(lines)} lines.")
        shown, room = list[str](), MAX_REPLY
        for line in lines[first - 1 :][: int(max_lines) if max_lines > 0 else None]:
            room -= len(line)
            if room < 0 and shown:
                break
            shown.append(line if room >= 0 else f"{line[:MAX_REPLY]}[… the line goes on]\n")
        body, last = "".join(shown), first + len(shown) - 1
        if body.startswith("error:"):  # Or a log's first line would pass for this tool's failure.
            body = f"[from line {first}]\n{body}"
        if last < len(lines):
            return f"{body}[lines {first}-{last} of {len(lines)}; go on with start_line={last + 1}]"
        return body


class _Writer(BuiltinTool):
    effects = (Effect.WRITES,)
    path_arguments = ("path",)


class WriteFile(_Writer):
    name = "write_file"
    description = "Create or replace a file."
    parameters = schema("path", "content")

    def work(self, path: str, content: str) -> str:
        workspace = Workspace(self.runtime)
        target = workspace.locate(path)
        if path.endswith("/"):
            raise UsageError(f"{path} names a folder. Folders are made with the files in them.")
        if not target.exists():
            text.TextFile().save(target, text.legible(content))
            return f"Created {workspace.show(target)}."
        file = _load(workspace.file(path), path)
        # A file without a single line end has no style to keep.
        ending = text.usual_ending(file.text if text.LINE_END.search(file.text) else content)
        new = text.conform(
            content.removeprefix("\ufeff") if file.mark else content, file.text, ending
        )
        if new == file.text:
            return f"{workspace.show(target)} already has this content: nothing changed."
        file.save(target, new)
        return f"Wrote {workspace.show(target)}."


class EditFile(_Writer):
    name = "edit_file"
    description = "Replace exact text in a file. old must be unique unless replace_all."
    parameters = schema("path", "old", "new", replace_all="boolean")

    def work(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        workspace = Workspace(self.runtime)
        target = workspace.file(path)
        file, old = _load(target, path), text.plain(old)
        if not old:
            raise UsageError("old is empty. Give the text to replace, or use write_file.")
        if old == text.plain(new):
            raise UsageError("old and new are the same, so nothing would change.")
        content = text.plain(file.text)
        places = _places(content, old)
        if not places:
            hint = nearest.describe(self.runtime.settings.redact(content), old)
            raise UsageError(f"old is not in {path}. {hint}")
        if not replace_all and (again := content.find(old, places[0] + 1)) >= 0:
            lines = [str(content.count("\n", 0, at) + 1) for at in sorted({*places[:10], again})]
            raise UsageError(
                f"old is in {path} more than once (lines {', '.join(lines)}). "
                "Add text around it, or pass replace_all."
            )
        if len(places) * len(new) > text.MAX_BYTES:
            raise UsageError(f"That is more than the limit of {text.MAX_BYTES:,} bytes for a file.")
        file.save(target, _replace(file.text, places, len(old), new))
        line = content.count("\n", 0, places[0]) + 1
        where = f"at line {line}" if len(places) == 1 else f"in {len(places)} places"
        return f"Edited {workspace.show(target)} {where}."


def _places(content: str, old: str) -> list[int]:
    found, at = [], content.find(old)
    while at >= 0:
        found.append(at)
        at = content.find(old, at + len(old))
    return found


def _replace(original: str, places: list[int], length: int, new: str) -> str:
    """Replace spans of `original` that were found in its plain form, where CRLF counts as one."""
    pairs = [match.start() - n for n, match in enumerate(re.finditer("\r\n", original))]
    usual, parts, done = text.usual_ending(original), [], 0
    for place in places:
        start, end = (at + bisect.bisect_left(pairs, at) for at in (place, place + length))
        nearby = text.LINE_END.search(original, start) if "\n" in new or "\r" in new else None
        ending = nearby[0] if nearby else usual
        parts += [original[done:start], text.conform(new, original[start:end], ending)]
        done = end
    return "".join([*parts, original[done:]])
