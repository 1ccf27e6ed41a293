"""Choosing the files that a task is about, for a model that cannot afford to look around."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from chimera import formats
from chimera.errors import UsageError
from chimera.tools.base import Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_SKIPPED = {"node_modules", "__pycache__", "target", "build", "dist", "venv", "site-packages"}
_MAX_LISTED = 5000
_IMPORTED = re.compile(
    r"^\s*(?:from ([\w.]+) import \(?\s*([\w, ]+)|import ([\w., ]+))|[\"'](\.\.?/[\w./-]+)[\"']",
    re.M,
)
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub|public)[ \t]+)*"
    r"(?:def|class|function|fn|struct|enum|trait|interface|type|func(?: \([^)\n]*\))?) (\w+)",
    re.M,
)
SOURCE = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".rs", ".go", ".rb", ".php", ".sh"),
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".java", ".kt", ".cs", ".swift", ".scala", ".lua"),
)
_MAX_BYTES = 2_000_000
_MAX_SEARCHED_BYTES = 20_000_000
_READING_TOOLS = ("read_file", "list_dir", "glob", "grep")


def read_text(file: Path) -> str:
    """A file's text, or "" if it is absent, binary or huge."""
    if not os.path.isfile(file):
        return ""
    try:
        text = formats.read_text(file, limit=_MAX_BYTES)
    except UsageError:
        return ""
    return "" if "\0" in text else text


def reading_tools(runtime: Runtime) -> list[str]:
    """The tools that read the workspace and do nothing else."""
    return [name for name in _READING_TOOLS if name in runtime.all(Tool)]


def walk(workspace: Path, home: Path) -> Iterator[str]:
    """The project's own files, shallowest first, without hidden ones and dependencies."""
    folders = [workspace]
    for folder in folders:
        if not os.access(folder, os.R_OK | os.X_OK):
            continue
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or path.name in _SKIPPED or path.is_symlink():
                continue
            if path.is_file():
                yield path.relative_to(workspace).as_posix()
            elif path.is_dir() and path != home and not os.path.exists(path / "pyvenv.cfg"):
                folders.append(path)


def listing(workspace: Path, home: Path) -> list[str]:
    return list(islice(walk(workspace, home), _MAX_LISTED))


def definitions(workspace: Path, files: list[str], clues: str) -> dict[str, list[str]]:
    """Where the source defines each name that `clues` use, as `path:line`, in their order."""
    places: dict[str, list[str]] = {name: [] for name in re.findall(r"[A-Za-z_]\w{3,}", clues)}
    searched = 0
    for path in files:
        if not path.endswith(SOURCE) or looks_like_test(path) or searched > _MAX_SEARCHED_BYTES:
            continue
        text = read_text(workspace / path)
        searched += len(text)
        for found in _DEFINITION.finditer(text):
            if found[1] in places:
                line = text.count("\n", 0, found.start()) + 1
                places[found[1]].append(f"{path}:{line}")
    # A name that is defined all over, such as `main`, points nowhere.
    return {name: found for name, found in places.items() if 0 < len(found) <= 3}


def relevant(workspace: Path, files: list[str], clues: str, room: int) -> dict[str, str]:
    """The files that `clues` name and those they import, in `room` characters, tests first."""
    words = dict.fromkeys(
        w.strip("./") for w in re.findall(r"[\w./-]+", clues.replace(f"{workspace}/", ""))
    )
    named = [path for word in words if "." in word for path in _ending_in(files, word)]
    imported = [
        path for file in named for path in _imports(files, file, read_text(workspace / file))
    ]
    sources = [path for path in files if path.endswith(SOURCE)]
    chosen = [*named, *imported]
    if all(map(looks_like_test, chosen)) and len(sources) <= 4:
        chosen += sources
    texts = {}
    # The code to change comes first when there is no room for everything.
    for path in sorted(dict.fromkeys(chosen), key=looks_like_test):
        text = read_text(workspace / path)
        if len(text) <= room and (text.strip() or path in named):
            texts[path] = text
            room -= len(text)
    return dict(sorted(texts.items(), key=lambda item: not looks_like_test(item[0])))


def looks_like_test(path: str) -> bool:
    return bool(re.search(r"(^|[/_.-])(tests?|spec|check)[/_.-]", path))


def _ending_in(files: list[str], tail: str) -> list[str]:
    return [path for path in files if path == tail or path.endswith(f"/{tail}")][:1]


def _imports(files: list[str], file: str, text: str) -> Iterator[str]:
    for package, members, modules, relative in _IMPORTED.findall(text):
        if relative:
            stem = os.path.normpath(PurePosixPath(file).parent / relative)
            yield from (stem + end for end in ("", *SOURCE, "/index.js") if stem + end in files)
        names = [package, *(f"{package}.{m}" for m in re.findall(r"\w+", members))]
        for name in filter(None, [*names, *re.findall(r"[\w.]+", modules)]):
            stem = name.strip(".").replace(".", "/")
            yield from _ending_in(files, f"{stem}.py") or _ending_in(files, f"{stem}/__init__.py")
