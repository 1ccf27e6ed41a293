"""OpenClaw's configuration: JSON5, with `$include`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from chimera import formats
from chimera.errors import UsageError
from chimera_memory._migration.source import list_of, text_of

_MAX_BYTES = 300_000
_MAX_FILES = 100
_MAX_DEPTH = 100


def load(path: Path) -> Mapping[str, Any]:
    config = _Loader(path.parent).file(path, ())
    if not isinstance(config, dict):
        raise UsageError(f"{path}: expected keys with values.")
    return config


class _Loader:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._files = 0

    def file(self, path: Path, parents: tuple[Path, ...]) -> Any:
        self._files += 1
        if path.resolve() in parents or self._files > _MAX_FILES:
            raise UsageError(f"{path}: $include goes in a circle, or past {_MAX_FILES} files.")
        if parents and not path.resolve().is_relative_to(self._root):
            raise UsageError(f"{parents[-1]}: $include leads out of {self._root}, to {path}.")
        data = _parse(formats.read_text(path, limit=_MAX_BYTES), path)
        return self._resolve(data, (*parents, path.resolve()), _MAX_DEPTH)

    def _resolve(self, value: Any, parents: tuple[Path, ...], depth: int) -> Any:
        if not depth:
            raise UsageError(f"{parents[-1]} is nested more than {_MAX_DEPTH} levels deep.")
        if isinstance(value, list):
            return [self._resolve(item, parents, depth - 1) for item in value]
        if not isinstance(value, dict):
            return value
        merged: Any = {}
        for name in list_of(value.pop("$include", None)):
            merged = _merge(merged, self.file(parents[-1].parent / text_of(name), parents))
        own = {key: self._resolve(item, parents, depth - 1) for key, item in value.items()}
        return _merge(merged, own) if own else merged


def _parse(text: str, path: Path) -> Any:
    import json5

    with suppress(ValueError, RecursionError):
        return json.loads(text.strip() or "{}")  # Far quicker, and what OpenClaw itself writes.
    try:
        return json5.loads(text)
    except ValueError as error:
        cause = str(error).replace("<string>:", "line ")
        raise UsageError(f"{path} is not valid JSON5: {cause}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.") from None


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return {**base, **{key: _merge(base.get(key), value) for key, value in over.items()}}
    return over
