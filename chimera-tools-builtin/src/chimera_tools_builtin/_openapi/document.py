"""An OpenAPI file, and the files that its references name."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from chimera import formats
from chimera.errors import UsageError

MAX_BYTES = 50_000_000
_MAX_FILES = 5000
_MAX_HOPS = 50


class Document:
    """`root` is the description. Every `$ref` met through here is relative to the main file."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._files = {self._path: _read(path)}
        self.root: dict[str, Any] = self._files[self._path]
        version = self.root.get("openapi") if isinstance(self.root, dict) else None
        if isinstance(self.root, dict) and "swagger" in self.root:
            raise UsageError(f"{path} is Swagger 2.0. Convert it to OpenAPI 3 (swagger2openapi).")
        if not str(version).startswith("3"):
            raise UsageError(f"{path} is not OpenAPI 3: it needs a line such as `openapi: 3.1.0`.")

    @property
    def files(self) -> list[Path]:
        return list(self._files)

    def target(self, reference: str) -> Any:
        """Return what a reference points to. Nothing is fetched, or read outside the folder."""
        name, _, pointer = reference.partition("#")
        node: Any = self._file(name) if name else self.root
        if pointer and not pointer.startswith("/"):
            raise UsageError(f"{reference} is an anchor, and only JSON pointers are followed")
        for part in pointer.split("/")[1:]:
            key = unquote(part).replace("~1", "/").replace("~0", "~")
            try:
                numbered = isinstance(node, list) or (key not in node and key.isdecimal())
                node = node[int(key) if numbered else key]
            except (LookupError, TypeError, ValueError):
                raise UsageError(f"{reference} points to nothing") from None
        return node

    def follow(self, node: Any) -> dict[str, Any]:
        """Return the object that `node` is, or refers to."""
        for _ in range(_MAX_HOPS):
            if not isinstance(node, dict):
                raise UsageError(f"expected keys with values, not {str(node)[:40]}")
            if "$ref" not in node:
                return node
            beside = {key: value for key, value in node.items() if key != "$ref"}
            node = self.target(str(node["$ref"]))
            node = node | beside if isinstance(node, dict) else node
        raise UsageError("its references go round in a circle")

    def _file(self, name: str) -> Any:
        path = (self._path.parent / unquote(name)).resolve()
        if "://" in name or not path.is_relative_to(self._path.parent):
            raise UsageError(f"{name} is outside the description's folder, and is not read")
        if path not in self._files:
            if path.suffix.lower() not in (".json", ".yaml", ".yml"):
                raise UsageError(f"{name} is neither JSON nor YAML")
            if len(self._files) >= _MAX_FILES:
                raise UsageError(f"it refers to more than {_MAX_FILES:,} files")
            self._files[path] = _rebased(_read(path), path.relative_to(self._path.parent))
        return self._files[path]


def _read(path: Path) -> Any:
    text = formats.read_text(path, limit=MAX_BYTES)
    is_json = path.suffix.lower() not in (".yaml", ".yml") and text.lstrip().startswith("{")
    return (formats.parse_json if is_json else formats.parse_yaml)(text, path)


def _rebased(node: Any, file: Path) -> Any:
    if isinstance(node, list):
        return [_rebased(item, file) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _rebased(value, file) for key, value in node.items()}
    if isinstance(reference := node.get("$ref"), str) and "://" not in reference:
        name, _, pointer = reference.partition("#")
        moved["$ref"] = f"{(file.parent / name if name else file).as_posix()}#{pointer}"
    return moved
