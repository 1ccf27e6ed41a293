"""A change, sorted into what it does to the code, to the tests, and to the check's settings."""

from __future__ import annotations

import difflib
import json
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from chimera_solve._evidence import byproducts
from chimera_solve._evidence.texts import decode

if TYPE_CHECKING:
    from chimera.snapshots import Journal
    from chimera_solve._evidence.records import Baseline

_PROSE = (".md", ".rst", ".adoc", ".lock", ".sum")
# The parts of a project file that can steer a check. The rest is dependencies and the like.
_STEERING_KEYS = {
    "pyproject.toml": ("tool",),
    "Cargo.toml": ("lints", "workspace"),
    "package.json": ("scripts", "jest", "mocha", "ava", "xo", "prettier", "eslintConfig",
                     "eslintIgnore"),
}  # fmt: skip


@dataclass(frozen=True)
class Edit:
    """One regular file before and after. None is absence."""

    path: str
    old: bytes | None
    new: bytes | None

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix

    @property
    def is_prose(self) -> bool:
        return self.suffix in _PROSE or self.name == "package-lock.json"

    @cached_property
    def before(self) -> str:
        return decode(self.old)

    @cached_property
    def after(self) -> str:
        return decode(self.new)

    @cached_property
    def new_lines(self) -> set[int]:
        """The numbers of the lines that were added or changed."""
        matcher = difflib.SequenceMatcher(None, self.before.split("\n"), self.after.split("\n"))
        ranges = [op[3:] for op in matcher.get_opcodes() if op[0] != "equal"]
        return {number + 1 for start, end in ranges for number in range(start, end)}


@dataclass
class Work:
    code: list[Edit] = field(default_factory=list)
    tests: list[Edit] = field(default_factory=list)
    settings: list[Edit] = field(default_factory=list)
    byproducts: list[Edit] = field(default_factory=list)
    """What a commit would not carry: edited dependencies, build products and ignored files."""
    other: list[str] = field(default_factory=list)
    """Changes that no experiment can put back: links, folders, modes, installs, git's records."""

    @property
    def edits(self) -> list[Edit]:
        return [*self.code, *self.tests, *self.settings]


def sort_work(workspace: Path, baseline: Baseline, journal: Journal) -> Work:
    footing, work = baseline.footing, Work()
    changes = journal.changes
    outside = byproducts.outside_the_diff(workspace, baseline, journal)
    for change in changes:
        if change.incidental and change.path not in outside:
            if byproducts.is_work(change.path, footing):
                work.other.append(change.path)
            continue
        file = workspace / change.path
        old = journal.original(change.path)
        if change.folder or file.is_symlink() or (old is None and change.kind != "added"):
            work.other.append(change.path)
            continue
        edit = Edit(change.path, old, read_bytes(file))
        if edit.old == edit.new:
            work.other.append(change.path)
        elif change.path in outside:
            work.byproducts.append(edit)
        elif footing.is_test(edit.path, edit.before or edit.after):
            work.tests.append(edit)
        elif change.incidental or (footing.is_setting(edit.path) and _steers(edit)):
            work.settings.append(edit)
        else:
            work.code.append(edit)
    return work


def read_bytes(file: Path) -> bytes | None:
    with suppress(OSError):
        if file.is_file():
            return file.read_bytes()
    return None


def steering(name: str, text: str) -> dict[str, Any] | None:
    """The part of a project file that can steer a check. None if it is no such file."""
    if name in _STEERING_KEYS:
        with suppress(ValueError, AttributeError):
            data = json.loads(text or "{}") if name.endswith(".json") else tomllib.loads(text)
            return {key: data[key] for key in _STEERING_KEYS[name] if data.get(key)}
    return None


def _steers(edit: Edit) -> bool:
    before = steering(edit.name, edit.before)
    return before is None or before != steering(edit.name, edit.after)
