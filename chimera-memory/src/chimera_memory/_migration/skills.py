"""Finding skill folders, and copying one whole."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from chimera import files, formats
from chimera.errors import UsageError
from chimera_memory import _skill_files
from chimera_memory._migration.source import Line, Source, text_of

_MAX_DEPTH = 6
_MAX_FILES = 2000
_MAX_BYTES = 50_000_000
_LITTER = (".git", "node_modules", "__pycache__", ".venv", ".DS_Store")
_SECRET_FILES = (
    r"\.env(\.(?!example|sample|template).+)?|.*\.(pem|key)|(auth|credentials|token)\.json"
)


def find(
    source: Source,
    root: Path,
    disabled: Collection[str],
    is_stock: Callable[[str, Path], bool] | None = None,
) -> None:
    """Add the skills under `root`. Of two with one name, the first found wins."""
    for folder in _folders(source, root, _MAX_DEPTH):
        with source.reading("skill", folder):
            given = text_of(_parse(folder)[0].get("name")) or folder.name
            name = _skill_files.name_for(given) or _skill_files.name_for(folder.name)
            if not name:
                raise UsageError("its name has no Latin letter or digit; rename it")
            if given in disabled or folder.name in disabled:
                source.skip("skill", name, "it is disabled there")
            elif is_stock and is_stock(given, folder):
                source.skip("skill", name, "it came with that agent, for that agent's tools")
            elif source.skills.setdefault(name, folder).resolve() != folder.resolve():
                source.skip("skill", folder, f"{source.skills[name]} has the same name, and wins")


def merge(
    name: str, folder: Path, target: Path, *, apply: bool, is_secret: Callable[[str, str], bool]
) -> Iterator[Line]:
    """Copy a skill to `target`, leaving out links and the files for which `is_secret` holds."""
    contents: dict[Path, bytes] = {}
    room = _MAX_BYTES
    for path in _files(folder):
        relative = path.relative_to(folder)
        if path.is_symlink() or not path.is_file():
            yield Line("SKIP", "skill", f"{name}/{relative}", "links are not followed")
            continue
        if len(contents) >= _MAX_FILES or path.stat().st_size > room:
            raise UsageError(f"it has more than {_MAX_FILES:,} files or {_MAX_BYTES:,} bytes")
        data = formats.read_bytes(path, limit=room)
        room -= len(data)
        if is_secret(path.name, formats.decode(data)):
            yield Line("SKIP", "skill", f"{name}/{relative}", "it holds secrets (--with-secrets)")
        else:
            contents[relative] = data
    if Path(_skill_files.FILE) not in contents:
        raise UsageError(f"its {_skill_files.FILE} cannot be copied")
    contents[Path(_skill_files.FILE)] = _conforming(name, folder)
    if os.path.lexists(target):
        present = {path: data for path, data in contents.items() if (target / path).is_file()}
        same = all((target / path).read_bytes() == data for path, data in present.items())
        if not (same and Path(_skill_files.FILE) in present):
            raise UsageError("you have a different skill of this name")
        contents = {path: data for path, data in contents.items() if path not in present}
    yield Line("NOOP" if not contents else "UPDATE" if target.exists() else "ADD", "skill", name)
    if apply and contents:
        _write(contents, folder, target)


def digest(folder: Path) -> str:
    """Return the figure that Hermes's manifest holds for a stock skill that nobody has edited."""
    whole = hashlib.md5(usedforsecurity=False)
    for path in _files(folder):
        if path.is_file():
            whole.update(os.fsencode(path.relative_to(folder)))
            whole.update(formats.read_bytes(path, limit=_MAX_BYTES))
    return whole.hexdigest()


def is_secret_file(name: str) -> bool:
    return bool(re.fullmatch(_SECRET_FILES, name))


def _write(contents: dict[Path, bytes], folder: Path, target: Path) -> None:
    """A new skill appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent.parent) as scratch:
        draft = target if target.exists() else Path(scratch, target.name)
        for relative, data in contents.items():
            mode = (folder / relative).stat().st_mode & 0o755 | 0o600
            files.write_atomic(draft / relative, data, mode=mode)
        if draft != target:
            draft.rename(target)


def _conforming(name: str, folder: Path) -> bytes:
    """Return SKILL.md, rewritten only if its name or description needs it."""
    head, body = _parse(folder)
    lines = (line.strip("# ") for line in body.splitlines() if line.strip("# "))
    description = (text_of(head.get("description")) or next(lines, name))[:1024]
    if (head.get("name"), head.get("description")) == (name, description):
        return (folder / _skill_files.FILE).read_bytes()
    head |= {"name": name, "description": description}
    return _skill_files.render(head, body).encode()


def _parse(folder: Path) -> tuple[dict[str, object], str]:
    path = folder / _skill_files.FILE
    text = formats.read_text(path)
    try:
        return _skill_files.parse(text, path)
    except UsageError:
        # Both agents take front matter that is not YAML, such as JSON5 or a colon in a value.
        front, _, body = text.strip().removeprefix("---").partition("\n---")
        pairs = re.findall(r"(?m)^(name|description):[ \t]*(.+)$", front)
        return {key: value.strip().strip("\"'") for key, value in pairs}, body.strip()


def _folders(source: Source, folder: Path, depth: int) -> Iterator[Path]:
    if (folder / _skill_files.FILE).is_file():
        yield folder
    elif depth and folder.is_dir():
        with source.reading("skill", folder):
            for child in sorted(path for path in folder.iterdir() if path.is_dir()):
                if child.name.startswith(".") or child.name in _LITTER:
                    source.skip("skill", child, "it is an archive or a cache")
                elif not folder.resolve().is_relative_to(child.resolve()):
                    yield from _folders(source, child, depth - 1)


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name not in _LITTER:
            yield from _files(path) if path.is_dir() and not path.is_symlink() else [path]
