"""Agent Skills: folders that hold a `SKILL.md`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import _text, formats
from chimera.errors import UsageError

if TYPE_CHECKING:
    from chimera.runtime import Runtime

FILE = "SKILL.md"

_IN_WORKSPACE = (".agents/skills", ".claude/skills", "skills")
_MAX_BYTES = 200_000
_MAX_DEPTH = 3
_MAX_FOLDERS = 2000
_MAX_LISTED = 50
_LITTER = ("node_modules", "__pycache__")
_FRONT_MATTER = re.compile(r"(?s)\s*---[ \t]*\n(.*?)^[ \t]*---[ \t]*$(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Folder:
    name: str
    description: str
    version: str
    path: Path
    origin: str
    """Either "home" or "workspace"."""
    offered: bool
    """False if its author keeps it for people to run."""

    def body(self) -> str:
        return _split(self.read(FILE), self.path / FILE)[1]

    def read(self, name: str) -> str:
        """Return a text file of the skill's own."""
        path = Path(os.path.realpath(self.path / name))
        inside = name == FILE or path.is_relative_to(self.path)
        if not (inside and path.is_file()):
            raise UsageError(f"{name} is no file of {self.name}. It has: {', '.join(self.files())}")
        if "\0" in (text := formats.read_text(path, limit=_MAX_BYTES)):
            raise UsageError(f"{name} is not a text file.")
        return text

    def files(self) -> list[str]:
        return list(islice(_files(self.path), _MAX_LISTED))


def find(runtime: Runtime, problems: list[str]) -> Iterator[Folder]:
    """Yield the home's skills, then the workspace's. Each faulty one adds to `problems`."""
    settings, seen = runtime.settings, set()
    roots = [(settings.home / "skills", "home")]
    roots += [(runtime.workspace / name, "workspace") for name in _IN_WORKSPACE]
    for root, origin in roots:
        for folder in islice(_holders(root, _MAX_DEPTH), _MAX_FOLDERS):
            path, file = folder.resolve(), (folder / FILE).resolve()
            if file in seen:
                continue
            seen.add(file)
            # A link in a cloned repository must not pull an outside file into the prompt.
            within = runtime.workspace if origin == "workspace" else settings.cwd
            contained = file.is_relative_to(within) and path.is_relative_to(within)
            try:
                if not (contained or (origin == "home" and settings.home_trusted)):
                    raise UsageError(f"{folder} links outside the workspace.")
                status = file.stat()
                yield _described(path, origin, (status.st_ctime_ns, status.st_size))
            except (UsageError, OSError) as error:
                problems.append(str(error))


def _holders(folder: Path, depth: int) -> Iterator[Path]:
    try:
        children = sorted(entry.name for entry in os.scandir(folder) if entry.is_dir())
    except OSError:
        return
    for child in (folder / n for n in children if n[0] != "." and n not in _LITTER):
        if os.path.isfile(child / FILE):
            yield child
        elif depth > 1:
            yield from _holders(child, depth - 1)


def _files(folder: Path) -> Iterator[str]:
    for parent, children, names in os.walk(folder):
        children[:] = sorted(n for n in children if n[0] != "." and n not in _LITTER)
        found = (
            Path(parent, n).relative_to(folder).as_posix() for n in sorted(names) if n[0] != "."
        )
        yield from (name for name in found if name != FILE)


@lru_cache(maxsize=4 * _MAX_FOLDERS)
def _described(path: Path, origin: str, stamp: tuple[int, int]) -> Folder:
    head, _ = _split(formats.read_text(path / FILE, limit=_MAX_BYTES), path / FILE)
    name, description = str(head.get("name") or path.name).strip(), head.get("description")
    if not re.fullmatch(r"\w[\w .:-]{0,63}", name):
        raise UsageError(f"{path / FILE}: a name is up to 64 letters, digits and hyphens.")
    if not description or isinstance(description, dict):
        raise UsageError(
            f"{path / FILE} has no description. Begin it with `name:` and `description:` lines "
            "between two lines of `---`."
        )
    metadata = head["metadata"] if isinstance(head.get("metadata"), dict) else {}
    return Folder(
        name=name,
        description=_text.one_line(str(description), 1024),
        version=_text.one_line(str(head.get("version") or metadata.get("version") or ""), 20),
        path=path,
        origin=origin,
        offered=str(head.get("disable-model-invocation")).lower() not in ("true", "yes"),
    )


def _split(text: str, source: Path) -> tuple[dict[str, Any], str]:
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text.strip()
    try:
        head = formats.parse_yaml(f"\n{found[1]}", source)  # The line numbers are the file's.
    except UsageError:
        # Other agents take an unquoted colon in a description, so published skills have them.
        loose = r"(?m)^(description:)[ \t]+(?![\"'>|])(.*: .*(?:\n[ \t]+.*)*)"
        head = formats.parse_yaml(re.sub(loose, _folded, f"\n{found[1]}"), source)
    if not isinstance(head, dict | None):
        raise UsageError(f"{source}: the front matter must be keys with values.")
    return {str(key).lower(): value for key, value in (head or {}).items()}, found[2].strip()


def _folded(line: re.Match[str]) -> str:
    return f"{line[1]} >\n  {' '.join(line[2].split())}"
