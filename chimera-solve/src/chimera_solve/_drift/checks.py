"""Checking requirements against a workspace."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wcmatch import glob

from chimera import blocking, formats
from chimera.capabilities import DriftData
from chimera.contracts import Outcome, Verifier
from chimera.errors import UsageError
from chimera.events import Progress
from chimera_solve._drift import spec, symbols
from chimera_solve._drift.spec import Requirement
from chimera_solve._prompts import some

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_SKIPPED = {
    *(".git", ".hg", ".svn", ".chimera", "node_modules", "site-packages", "__pycache__"),
    *(".tox", ".mypy_cache", ".ruff_cache", ".pytest_cache"),
}
_MARKS_GENERATED = ("pyvenv.cfg", "CACHEDIR.TAG")
_GLOBS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.MATCHBASE
_MAX_FILE_BYTES = 50_000_000
_REGEX_SECONDS = 2.0


async def drift(runtime: Runtime, path: Path, only: list[str], *, check: bool) -> Outcome:
    """Requirements named in `only` must hold even if they are optional."""
    text = formats.read_text(path)
    parsed = spec.parse(text, path)
    files = _Files(runtime.workspace, runtime.settings.home, text)
    rows: list[Any] = []
    for item in parsed.select(only):
        met: bool | None = None
        detail = ""
        if check and item.check == "command":
            met, detail = await _command(runtime, item)
        elif check:
            met, detail = await blocking.in_thread(partial(files.judge, item))
        rows.append({**item.model_dump(), "met": met, "detail": detail})
    unmet = [row["id"] for row in rows if row["met"] is False and (only or row["required"])]
    lines = [_line(row, binding=bool(only or row["required"])) for row in rows]
    if check and not unmet:
        lines.append(f"{parsed.name}: no drift, {sum(r['met'] for r in rows)} of {len(rows)} met.")
    reason = f"{parsed.name} has drifted. Unmet: {some(unmet, 20)}." if unmet else ""
    data: DriftData = {"name": parsed.name, "requirements": rows}
    return Outcome(not unmet, "\n".join(lines), reason=reason, data=data)


def _line(row: dict[str, Any], *, binding: bool) -> str:
    mark = {None: "·", True: "✓", False: "✗" if binding else "!"}[row["met"]]
    head = f"{mark} {row['id']}{'' if row['required'] else ' (optional)'}"
    said = " — ".join(filter(None, (" ".join(row["text"].split()), row["detail"])))
    return f"{head}: {said}".replace("\n", "\n    ") if said else head


async def _command(runtime: Runtime, item: Requirement) -> tuple[bool, str]:
    runtime.emit(Progress(f"Running {item.target}"))
    line = f"cd ./{shlex.quote(item.path)} || exit\n{item.target}" if item.path else item.target
    try:
        outcome = await runtime.one(Verifier, "command").verify(runtime, line)
    except UsageError as error:
        return False, str(error).replace("--verify", "the spec")
    if outcome.ok:
        return True, f"`{item.target}` passed"
    tail = outcome.output.splitlines()[-20:]
    return False, "\n".join([f"`{item.target}`: {outcome.reason}", *tail])


class _Files:
    def __init__(self, workspace: Path, home: Path, spec_text: str) -> None:
        self._workspace = workspace
        self._home = home
        self._spec_text = spec_text

    def judge(self, item: Requirement) -> tuple[bool, str]:
        """A detail gives the place of a match and never its text, which may be a secret."""
        find = _finder(item)
        places, unread, searched = [], [], 0
        for name in self._under(item.path):
            if blocking.interrupted():
                raise InterruptedError
            try:
                text = self._text(name)
            except (OSError, UsageError):
                unread.append(name)
                continue
            searched += text is not None
            if text is not None and (line := find(name, text)):
                places.append(f"{name}:{line}")
                if item.check != "absent":
                    return True, f"{places[0]} {item.check} {item.target}"
        if places:
            return False, f"{item.target} must be absent, but is at {some(places)}"
        where = item.path or "the workspace"
        detail = f"nothing in {where} {'defines' if item.check == 'defines' else 'matches'}"
        detail += f" {item.target}"
        if unread:
            return False, f"{detail}, but {some(unread)} could not be read or is too large"
        return item.check == "absent", detail + ("" if searched else " (it has no text file)")

    def _under(self, path: str) -> list[str]:
        start = self._workspace / path
        if not Path(os.path.realpath(start)).is_relative_to(self._workspace):
            raise UsageError(f"The spec's path {path} leads out of the workspace.")
        if os.path.isfile(start):
            return [path]
        if start == self._workspace:
            return self._all
        if os.path.isdir(start):
            return list(self._walk(start))
        return list(glob.globfilter(self._all, path.removeprefix("./"), flags=_GLOBS))

    @cached_property
    def _all(self) -> list[str]:
        return list(self._walk(self._workspace))

    def _walk(self, start: Path) -> Iterator[str]:
        closed: list[OSError] = []
        for folder, inner, names in os.walk(start, onerror=closed.append):
            inner[:] = [name for name in sorted(inner) if self._is_own(Path(folder, name))]
            for file in (Path(folder, name) for name in sorted(names)):
                if os.path.isfile(file) and not file.is_symlink():
                    yield file.relative_to(self._workspace).as_posix()
        # Reading these fails too, so that `absent` is never claimed of what nobody saw.
        yield from (os.path.relpath(error.filename, self._workspace) for error in closed)

    def _is_own(self, folder: Path) -> bool:
        generated = any(os.path.exists(folder / mark) for mark in _MARKS_GENERATED)
        return not (generated or folder.name in _SKIPPED or folder == self._home)

    def _text(self, name: str) -> str | None:
        """None for a binary file, and for a spec, which would match its own targets."""
        file = self._workspace / name
        with file.open("rb") as opened:
            head = opened.read(8192)
        if b"\0" in head:
            wide = formats.decode(head)
            if "\0" in wide or wide.count("\ufffd") > 1 or not _mostly_text(head, wide):
                return None
        text = formats.read_text(file, limit=_MAX_FILE_BYTES)
        like_a_spec = all(key in text for key in ("requirements:", "check:", "target:"))
        is_spec = text == self._spec_text or (like_a_spec and file.suffix in (".yaml", ".yml"))
        return None if is_spec else text


def _mostly_text(head: bytes, decoded: str) -> bool:
    """Tell UTF-16 from binary data that happens to decode as it."""
    marked = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return marked or sum(c.isascii() for c in decoded) > 0.9 * len(decoded)


def _finder(item: Requirement) -> Callable[[str, str], int | None]:
    if item.check == "defines":
        return lambda name, text: symbols.definition(name, text, item.target)
    pattern = item.pattern()

    def find(name: str, text: str) -> int | None:
        try:
            found = pattern.search(text, timeout=_REGEX_SECONDS + len(text) / 2e6, concurrent=True)
        except (TimeoutError, MemoryError):
            raise UsageError(
                f"The regex of {item.id} runs away on {name}. Simplify it: "
                "repeats inside repeats, as in (a|aa)+, are the usual cause."
            ) from None
        return text.count("\n", 0, found.start()) + 1 if found else None

    return find
