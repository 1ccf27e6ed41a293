"""Sparing a command typer's import of pydantic, a quarter of start-up, when nothing needs it.

This leans on typer's internals. Where they differ, typer is left to do as it would.
"""

from __future__ import annotations

from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import typer.core

_CONVERSIONS = ("parser", "exists", "resolve_path")


@cache
def skip_needless() -> None:
    """Let absent values, defaults and plain text through as they are."""
    kind: Any = getattr(typer.core, "_TyperParameter", None)
    if build := getattr(kind, "get_runtime_param", None):
        kind.get_runtime_param = lambda self: SimpleNamespace(coerce=partial(_coerce, build, self))


def _coerce(build: Any, parameter: Any, value: Any, **where: Any) -> Any:
    if value is None:
        return () if parameter.multiple or parameter.nargs == -1 else None
    described = getattr(parameter, "type_descriptor", None)
    annotation = getattr(described, "validation_annotation", None)
    info = getattr(described, "parameter_info", None)
    if not any(getattr(info, name, True) for name in _CONVERSIONS):
        if isinstance(value, list | tuple) and annotation == list[str]:
            return list(value)
        plain_text = isinstance(value, str) and annotation in (str, str | None)
        if plain_text or (value is parameter.default and isinstance(value, int | float | Path)):
            return value
    return build(parameter).coerce(value, **where)
