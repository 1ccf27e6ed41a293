"""Putting an unpacked backup in place, without overwriting anything unasked."""

from __future__ import annotations

import filecmp
import io
import json
import os
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING

from dotenv import dotenv_values

from chimera import files, formats
from chimera_commands._backup import databases, places

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class Restore:
    """What is `new` here and what `clashes`: files by their names in the backup, and settings."""

    def __init__(self, runtime: Runtime, stage: Path, names: list[str]) -> None:
        self._runtime, self._stage = runtime, stage
        self._folders = places.folders(runtime)
        self._settings = _variables(stage / places.SETTINGS)
        self.aside = runtime.settings.home / places.SET_ASIDE / time.strftime("%Y%m%d-%H%M%S")
        """Where whatever is overwritten is kept."""
        self.new: list[str] = []
        self.clashes: list[str] = []
        for name in sorted(set(names) - {places.SETTINGS, places.TRUST}):
            if not os.path.lexists(self.target(name)):
                self.new.append(name)
            elif not _is_same(stage / name, self.target(name)):
                self.clashes.append(name)
        self._own = _variables(self.target(places.SETTINGS))
        for name, value in self._settings.items():
            if name in runtime.settings.managed.fixed:
                continue
            if name not in self._own:
                self.new.append(name)
            elif self._own[name] != value:
                self.clashes.append(name)

    def target(self, name: str) -> Path:
        part, _, rest = name.partition("/")
        return self._folders[part] / rest

    def shown(self, name: str) -> str:
        return name if name in self._settings else str(self.target(name))

    def apply(self, *, overwrite: bool) -> None:
        replacing = self.clashes if overwrite else []
        for name in replacing:
            self._set_aside(name)
        # Contents first and threads last, so that a kill leaves no thread without its snapshots.
        for name in sorted([*self.new, *replacing], reverse=True):
            if name in self._settings:
                self._runtime.settings.save(name, self._settings[name])
            else:
                self._place(name)
        if "home/usage.jsonl" in replacing:
            self.target("home/spending.json").unlink(missing_ok=True)  # The old file's total.
        self._merge_trust()

    def _set_aside(self, name: str) -> None:
        self.aside.mkdir(0o700, parents=True, exist_ok=True)
        if name in self._settings:
            files.append_record(self.aside / "settings.jsonl", {name: self._own[name]})
            return
        target, kept = self.target(name), self.aside / name
        kept.parent.mkdir(parents=True, exist_ok=True)
        if databases.is_database(target) and target.is_file():
            with databases.connect(target) as database:
                databases.copy(database, kept)
        else:
            shutil.move(target, kept)

    def _place(self, name: str) -> None:
        source, target = self._stage / name, self.target(name)
        self._folders[name.partition("/")[0]].mkdir(0o700, parents=True, exist_ok=True)
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        if databases.is_database(target) and target.exists():
            # Through SQLite, because a process may have it open, and its log lies beside it.
            with databases.connect(source) as database:
                databases.copy(database, target)
            return
        draft = target.with_name(f".chimera-{os.urandom(6).hex()}.tmp")
        try:
            shutil.copy2(source, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def _merge_trust(self) -> None:
        """Add the approvals that are not here. Each holds only for the content that it names."""
        source, target = self._stage / places.TRUST, self.target(places.TRUST)
        if not source.exists():
            return
        merged = json.loads(source.read_bytes())
        with files.locked(target):
            if target.exists():
                merged["paths"] |= json.loads(target.read_bytes())["paths"]
            files.write_atomic(target, json.dumps(merged, indent=1))


def _variables(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    found = dotenv_values(stream=io.StringIO(formats.read_text(path)), interpolate=False)
    return {name: value for name, value in found.items() if value}


def _is_same(ours: Path, theirs: Path) -> bool:
    if not theirs.is_file():
        return False
    if not databases.is_database(theirs):
        return filecmp.cmp(ours, theirs, shallow=False)
    with databases.connect(ours) as first, databases.connect(theirs) as second:
        return list(first.iterdump()) == list(second.iterdump())
