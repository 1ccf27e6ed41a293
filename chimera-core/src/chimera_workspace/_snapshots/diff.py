"""Edits as people read them: a list of changes, and a unified diff."""

from __future__ import annotations

import difflib
import io
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass

from chimera.snapshots import Change
from chimera_workspace._snapshots import git
from chimera_workspace._snapshots.apply import is_folder, notable
from chimera_workspace._snapshots.store import Store
from chimera_workspace._snapshots.tree import FILE, FOLDER, LINK, Edits, State

_MAX_TEXT_BYTES = 16 << 20
_SECONDS = 5.0
# difflib's time grows with the square of the lines, or worse. Past a few, git compares them.
_FEW_LINES = 300
_MAX_LINES_WITHOUT_GIT = 2000


def changes(edits: Edits) -> list[Change]:
    return [_change(path, *edits[path]) for path in notable(edits) if not path.startswith("../")]


def _change(path: str, old: State | None, new: State | None) -> Change:
    folder = all(is_folder(state) for state in (old, new) if state)
    if old is None:
        return Change(path, "added", folder)
    if new is None:
        return Change(path, "deleted", folder)
    return Change(path, "modified", folder)


@dataclass(frozen=True)
class _Section:
    """One file's part of a diff, and the line that stands for whatever of it is left out."""

    text: str
    remark: str


def unified(store: Store, edits: Edits, paths: Iterable[str] | None, limit: int) -> str:
    """A diff of `paths`, or of all but incidental changes, in about `limit` characters.

    Short files come whole, and long ones share the room that is left. A file that is cut or left
    out is named with its counts of lines, for as long as the names themselves fit.
    """
    if paths is None:
        chosen = [change for change in changes(edits) if not change.incidental]
    else:
        wanted = set(paths)
        chosen = [change for change in changes(edits) if change.path in wanted]
    deadline, room = time.monotonic() + _SECONDS, limit
    sections = []
    for change in chosen:
        section = _section(store, change, *edits[change.path], deadline)
        if len(section.remark) > room:
            break
        room -= len(section.remark)
        sections.append(_Section(section.text[: limit + 1], section.remark))

    shown, whole = {}, 0
    for done, section in enumerate(sorted(sections, key=lambda section: len(section.text))):
        share = room // (len(sections) - done)
        if 0 < len(section.text) <= share + len(section.remark):
            shown[section] = section.text
            whole += 1
        else:
            shown[section] = _start(section.text, share) + section.remark
        room -= len(shown[section]) - len(section.remark)
    text = "".join(shown[section] for section in sections)
    if whole < len(chosen):
        text += f"[diff cut; {len(chosen) - whole} file(s) not shown in full]\n"
    return text


def _start(text: str, room: int) -> str:
    """The whole lines that fit, unless they are only the headers."""
    start = text[: text.rfind("\n", 0, room) + 1]
    return start if start.count("\n") > 3 else ""


def _section(
    store: Store, change: Change, old: State | None, new: State | None, deadline: float
) -> _Section:
    name = change.path.encode(errors="replace").decode().replace("\n", "\\n")
    remark, text = f"[{name} {change.kind}]\n", ""
    if old and new and old.kind == new.kind and old.mode != new.mode:
        text = f"Mode of {name} changed from {old.mode:o} to {new.mode:o}\n"
        if old.data == new.data:
            return _Section(text, remark)
    if time.monotonic() > deadline:
        return _Section("", remark)
    before, after = _content(store, old), _content(store, new)
    if before is None or after is None:
        return _Section(f"{text}Binary or large file {name} {change.kind}\n", remark)
    if before == after:
        kind = "Folder" if change.folder else "File"
        return _Section(f"{text}{kind} {name} {change.kind}\n", remark)
    body = _hunks(before, after)
    if body is None:
        return _Section("", remark)
    text += f"--- a/{name}\n" if old else "--- /dev/null\n"
    text += f"+++ b/{name}\n" if new else "+++ /dev/null\n"
    added, removed = body.count("\n+"), body.count("\n-")
    return _Section(text + body, f"[{name} {change.kind}: +{added} -{removed} lines in all]\n")


def _hunks(before: bytes, after: bytes) -> str | None:
    """A unified diff without its two headers, or None if it would take too long."""
    longest = max(before.count(b"\n"), after.count(b"\n"))
    if before and after and longest > _FEW_LINES and shutil.which("git"):
        return git.hunks(before, after, _SECONDS)
    if before and after and longest > _MAX_LINES_WITHOUT_GIT:
        return None
    old, new = (
        io.StringIO(content.decode(errors="replace"), newline="\n").readlines()
        for content in (before, after)
    )
    lines = []
    for line in difflib.unified_diff(old, new):
        lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines[2:])


def _content(store: Store, state: State | None) -> bytes | None:
    """The text to compare, or None if it is binary, too large or not saved."""
    if state is None or state.kind == FOLDER:
        return b""
    if state.kind == LINK:
        return f"link to {state.data}\n".encode(errors="replace")
    try:
        if state.kind != FILE or store.size(state.data) > _MAX_TEXT_BYTES:
            return None
        content = store.read(state.data)
    except OSError:
        return None
    return None if b"\0" in content else content
