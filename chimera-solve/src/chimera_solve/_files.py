"""Choosing the files that a task is about, for a model that cannot afford to look around."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from chimera_solve._footing import read_text

_SKIPPED = {"node_modules", "__pycache__", "target", "build", "dist", "venv", "site-packages"}
_MAX_LISTED = 5000
_IMPORTED = re.compile(
    r"^\s*(?:from ([\w.]+) import \(?\s*([\w, ]+)|import ([\w., ]+))|[\"'](\.\.?/[\w./-]+)[\"']",
    re.M,
)
_SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".rs", ".go", ".rb", ".c", ".cpp", ".java", ".sh")


def listing(workspace: Path, home: Path) -> list[str]:
    """The project's own files, shallowest first, without hidden ones and dependencies."""

    def walk() -> Iterator[str]:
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

    return list(islice(walk(), _MAX_LISTED))


def relevant(workspace: Path, files: list[str], clues: str, room: int) -> dict[str, str]:
    """The files that `clues` name and those they import, in `room` characters, tests first."""
    words = dict.fromkeys(
        w.strip("./") for w in re.findall(r"[\w./-]+", clues.replace(f"{workspace}/", ""))
    )
    named = [path for word in words if "." in word for path in _ending_in(files, word)]
    imported = [
        path for file in named for path in _imports(files, file, read_text(workspace / file))
    ]
    sources = [path for path in files if path.endswith(_SOURCE)]
    chosen = [*named, *imported]
    if all(map(_looks_like_test, chosen)) and len(sources) <= 4:
        chosen += sources
    texts = {}
    # The code to change comes first when there is no room for everything.
    for path in sorted(dict.fromkeys(chosen), key=_looks_like_test):
        text = read_text(workspace / path)
        if len(text) <= room and (text.strip() or path in named):
            texts[path] = text
            room -= len(text)
    return dict(sorted(texts.items(), key=lambda item: not _looks_like_test(item[0])))


def _looks_like_test(path: str) -> bool:
    return bool(re.search(r"(^|[/_.-])(tests?|spec|check)[/_.-]", path))


def _ending_in(files: list[str], tail: str) -> list[str]:
    return [path for path in files if path == tail or path.endswith(f"/{tail}")][:1]


def _imports(files: list[str], file: str, text: str) -> Iterator[str]:
    for package, members, modules, relative in _IMPORTED.findall(text):
        if relative:
            stem = os.path.normpath(PurePosixPath(file).parent / relative)
            yield from (stem + end for end in ("", *_SOURCE, "/index.js") if stem + end in files)
        names = [package, *(f"{package}.{m}" for m in re.findall(r"\w+", members))]
        for name in filter(None, [*names, *re.findall(r"[\w.]+", modules)]):
            stem = name.strip(".").replace(".", "/")
            yield from _ending_in(files, f"{stem}.py") or _ending_in(files, f"{stem}/__init__.py")
