"""The `read_file`, `write_file` and `edit_file` tools."""

from __future__ import annotations

import bisect
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import formats
from chimera.errors import UsageError
from chimera.images import image_url
from chimera.tools.base import Effect, ToolResult
from chimera_tools_builtin import _cuts
from chimera_tools_builtin._base import MAX_PICTURE_BYTES, MAX_REPLY, BuiltinTool, schema
from chimera_tools_builtin._workspace import nearest, notebook, text
from chimera_tools_builtin._workspace.paths import Workspace
from chimera_tools_builtin._workspace.seen import Seen

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


def tools(runtime: Runtime) -> list[BuiltinTool]:
    seen = Seen(runtime)
    return [ReadFile(runtime, seen), WriteFile(runtime, seen), EditFile(runtime, seen)]


def _load(path: Path, name: str) -> text.TextFile:
    if path.stat().st_size > text.MAX_BYTES:
        raise UsageError(f"{name} is over {text.MAX_BYTES:,} bytes. Use grep or run_shell on it.")
    file = text.load(path)
    if file is None:
        raise UsageError(f"{name} is not a text file.")
    return file


def _as_seen(path: Path, content: str, *, outputs: bool = False) -> str:
    """A file's text as the model gets it. Running a notebook changes only its outputs."""
    content = text.plain(content)
    book = notebook.load(path, content)
    return book.as_text(outputs=outputs) if book else content


class _FileTool(BuiltinTool):
    def __init__(self, runtime: Runtime, seen: Seen) -> None:
        super().__init__(runtime)
        self.seen = seen


class ReadFile(_FileTool):
    name = "read_file"
    description = "Read a text file, notebook or picture."
    parameters = schema("path", start_line="integer", max_lines="integer", start_column="integer")

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        if str(arguments.get("path")).startswith(_cuts.PREFIX):
            return (Effect.READS_OUTSIDE,)
        return self.effects

    def work(
        self, path: str, start_line: int = 1, max_lines: int = 0, start_column: int = 1
    ) -> str | ToolResult:
        first, column = max(int(start_line), 1), max(int(start_column), 1)
        if path.startswith(_cuts.PREFIX):
            rest = _cuts.rest(self.runtime, path) or "\n"
            return ToolResult(_part(path, text.lines(rest), first, column, int(max_lines)))
        found = Workspace.reading(self.runtime, path).file(path)
        if found.suffix.lower() in (".pdf", ".docx", ".xlsx", ".xlsm", ".pptx"):
            raise UsageError(f"{path} is not a text file. Use read_document.")
        if found.suffix.lower() in _PICTURES:
            return _picture(found, path)
        content = _load(found, path).text
        # Masked before it is cut, because a part of a secret would not be recognised.
        whole = self.runtime.settings.redact(_as_seen(found, content, outputs=True))
        shown = ""
        if whole:
            shown = _part(path, text.lines(whole), first, column, int(max_lines))
        # A part does not show what has changed elsewhere since an earlier read.
        if shown == whole or not self.seen.knows(found):
            self.seen.note(found, _as_seen(found, content))
        if shown.startswith("error:"):  # Or a log's first line would pass for this tool's failure.
            return f"[from line {first}]\n{shown}"
        return shown or "(empty file)"


def _part(name: str, lines: list[str], first: int, column: int, most: int) -> str:
    """As many lines from a place as fit, and how to go on."""
    if first > len(lines):
        raise UsageError(f"{name} has only {len(lines)} lines.")
    if column > len(lines[first - 1]):
        raise UsageError(f"Line {first} has only {len(lines[first - 1])} characters.")
    start = lines[first - 1][column - 1 :]
    if len(start) > MAX_REPLY:
        onward = f"start_line={first}, start_column={column + MAX_REPLY}"
        return f"{start[:MAX_REPLY]}[… the line goes on; go on with {onward}]"
    shown, room = [start], MAX_REPLY - len(start)
    for line in lines[first:]:
        room -= len(line)
        if room < 0 or len(shown) == most:
            last = first + len(shown) - 1
            shown.append(
                f"[lines {first}-{last} of {len(lines)}; go on with start_line={last + 1}]"
            )
            break
        shown.append(line)
    return "".join(shown)


def _picture(path: Path, name: str) -> ToolResult:
    if path.stat().st_size > MAX_PICTURE_BYTES:
        raise UsageError(f"{name} is over {MAX_PICTURE_BYTES:,} bytes. Read a smaller copy of it.")
    try:
        url = image_url(formats.read_bytes(path, limit=MAX_PICTURE_BYTES))
    except UsageError:
        raise UsageError(f"{name} is not a PNG, JPEG, GIF or WebP picture.") from None
    return ToolResult(f"The picture {name}.", images=[url])


class _Writer(_FileTool):
    effects = (Effect.WRITES,)
    path_arguments = ("path",)

    def _save(self, path: Path, file: text.TextFile, content: str) -> None:
        file.save(path, content)
        self.seen.note(path, _as_seen(path, content))


class WriteFile(_Writer):
    name = "write_file"
    description = "Create or replace a file."
    parameters = schema("path", "content")

    def work(self, path: str, content: str) -> str:
        workspace = Workspace(self.runtime)
        target = workspace.locate(path)
        if path.endswith("/"):
            raise UsageError(f"{path} names a folder. Folders are made with the files in them.")
        exists, given = target.exists(), content
        file = _load(workspace.file(path), path) if exists else text.TextFile()
        if notebook.is_cells(target, content):
            book = notebook.load(target, text.plain(file.text)) or notebook.Notebook()
            content = book.with_text(text.plain(content))
        if not exists:
            self._save(target, file, text.legible(content))
            return f"Created {workspace.show(target)}."
        # A file without a single line end has no style to keep.
        ending = text.usual_ending(file.text if text.LINE_END.search(file.text) else content)
        new = text.conform(
            content.removeprefix("\ufeff") if file.mark else content, file.text, ending
        )
        if new == file.text:
            self.seen.note(target, _as_seen(target, new))
            return f"{workspace.show(target)} already has this content: nothing changed."
        self.seen.check(target, path, _as_seen(target, file.text), given)
        self._save(target, file, new)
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
        self.seen.check(target, path, _as_seen(target, file.text))
        content = text.plain(file.text)
        book = notebook.load(target, content)
        # A traceback repeats its cell's lines, so outputs count only for text that spans them.
        cells = book.as_text(outputs=old not in book.as_text(outputs=False)) if book else ""
        if book and (old in cells or old not in content):
            places = self._places(path, cells, old, new, replace_all)
            edited = book.with_text(_replace(cells, places, len(old), new))
            if edited == content:
                raise UsageError("Outputs cannot be edited, so nothing would change.")
            self._save(target, file, text.conform(edited, file.text, text.usual_ending(file.text)))
            return f"Edited {workspace.show(target)}. A cell that changed has lost its outputs."
        places = self._places(path, content, old, new, replace_all)
        self._save(target, file, _replace(file.text, places, len(old), new))
        line = content.count("\n", 0, places[0]) + 1
        where = f"at line {line}" if len(places) == 1 else f"in {len(places)} places"
        return f"Edited {workspace.show(target)} {where}."

    def _places(self, path: str, content: str, old: str, new: str, replace_all: bool) -> list[int]:
        """Where `old` is, or an error if that is not what the model can have meant."""
        places = _find_all(content, old)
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
        return places


def _find_all(content: str, old: str) -> list[int]:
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
