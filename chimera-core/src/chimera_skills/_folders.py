"""Agent Skills: folders that hold a `SKILL.md`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from chimera import formats
from chimera.errors import UsageError
from chimera.text import one_line

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_SPELLINGS = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
_IN_WORKSPACE = (".agents/skills", ".claude/skills", "skills")
_OF_USER = (".agents/skills", ".claude/skills")
_MAX_BYTES = 200_000
_MAX_DEPTH = 3
_MAX_FOLDERS = 2000
_MAX_LISTED = 50
_LITTER = ("node_modules", "__pycache__")
_NAME = re.compile(r"\w[\w .:-]{0,63}")


class Folder(NamedTuple):
    name: str
    description: str
    version: str
    file: Path
    origin: str
    """One of "home", "workspace" and "user"."""
    offered: bool
    """False if its author keeps it for people to run."""

    @property
    def path(self) -> Path:
        return self.file.parent

    def body(self) -> str:
        return formats.front_matter(self.read(self.file.name))[1]

    def read(self, name: str) -> str:
        """Return a text file of the skill's own."""
        path = Path(os.path.realpath(self.path / name))
        inside = name == self.file.name or path.is_relative_to(self.path)
        if not (inside and path.is_file()):
            raise UsageError(f"{name} is no file of {self.name}. It has: {', '.join(self.files())}")
        if "\0" in (text := formats.read_text(path, limit=_MAX_BYTES)):
            raise UsageError(f"{name} is not a text file.")
        return text

    def files(self) -> list[str]:
        return list(islice(_files(self.path), _MAX_LISTED))


def find(runtime: Runtime, problems: list[str]) -> Iterator[Folder]:
    """Yield the home's skills, the workspace's, then the user's. Faulty ones add to `problems`."""
    settings, seen = runtime.settings, set()
    # The home's skills are the owner's, and some were learned from the owner's work.
    roots = [(settings.home / "skills", "home")] if runtime.scope is None else []
    roots += [(runtime.workspace / name, "workspace") for name in _IN_WORKSPACE]
    if runtime.scope is None:
        user = settings.user_folder
        roots += [(user / name, "user") for name in _OF_USER]
    for root, origin in roots:
        for found in islice(_skill_files(root, _MAX_DEPTH), _MAX_FOLDERS):
            path, file = found.parent.resolve(), found.resolve()
            if file in seen:
                continue
            seen.add(file)
            # A link in a cloned repository must not pull an outside file into the prompt.
            within = runtime.workspace if origin == "workspace" else settings.cwd
            contained = file.is_relative_to(within) and path.is_relative_to(within)
            is_own = origin == "user" or (origin == "home" and settings.home_trusted)
            try:
                if not (contained or is_own):
                    raise UsageError(f"{found.parent} links outside the workspace.")
                status = file.stat()
                yield _described(path / found.name, origin, (status.st_ctime_ns, status.st_size))
            except (UsageError, OSError) as error:
                problems.append(str(error))


def _skill_files(folder: Path, depth: int) -> Iterator[Path]:
    try:
        children = sorted(entry.name for entry in os.scandir(folder) if entry.is_dir())
    except OSError:
        return
    for child in (folder / n for n in children if n[0] != "." and n not in _LITTER):
        if file := _file_of(child):
            yield file
        elif depth > 1:
            yield from _skill_files(child, depth - 1)


def _files(folder: Path) -> Iterator[str]:
    for parent, children, names in os.walk(folder):
        children[:] = sorted(n for n in children if n[0] != "." and n not in _LITTER)
        found = (
            Path(parent, n).relative_to(folder).as_posix() for n in sorted(names) if n[0] != "."
        )
        yield from (name for name in found if name not in _SPELLINGS)


def _file_of(folder: Path) -> Path | None:
    return next((folder / n for n in _SPELLINGS if os.path.isfile(folder / n)), None)


@lru_cache(maxsize=4 * _MAX_FOLDERS)
def _described(file: Path, origin: str, stamp: tuple[int, int]) -> Folder:
    """As in other agents, the folder can give the name, and the body the description."""
    head, body = formats.front_matter(formats.read_text(file, limit=_MAX_BYTES))
    names = (str(head.get("name") or "").strip(), file.parent.name)
    if not (name := next(filter(_NAME.fullmatch, names), None)):
        raise UsageError(f"{file}: a name is up to 64 letters, digits and hyphens.")
    given = head.get("description")
    description = " ".join(map(str, given)) if isinstance(given, list) else given
    prose = (part for part in re.sub(r"(?m)^#.*", "", body).split("\n\n") if part.strip())
    if not (description := description or next(prose, "")) or "\0" in body:
        raise UsageError(f"{file} holds no instructions.")
    metadata = head["metadata"] if isinstance(head.get("metadata"), dict) else {}
    when = head.get("when_to_use") or ""
    return Folder(
        name=name,
        description=one_line(f"{description} {when}".strip(), 1024),
        version=one_line(str(head.get("version") or metadata.get("version") or ""), 20),
        file=file,
        origin=origin,
        offered=str(head.get("disable-model-invocation")).lower() not in ("true", "yes", "on", "1"),
    )
