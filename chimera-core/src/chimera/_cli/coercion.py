"""Sparing a command typer's import of pydantic, a quarter of start-up, when nothing needs it.

This leans on typer's internals. Where they differ, typer is left to do as it would.
"""

from __future__ import annotations

from pathlib import Path
from types import SimpleNamespace
from typing import Any

_CONVERSIONS = ("parser", "exists", "resolve_path")


def skip_needless(command: Any) -> None:
    """Let absent values, defaults and plain text through as they are, in subcommands too."""
    for parameter in command.params:
        if hasattr(parameter, "get_runtime_param") and hasattr(parameter, "type_descriptor"):
            _wrap(parameter)
    for child in getattr(command, "commands", {}).values():
        skip_needless(child)


def _wrap(parameter: Any) -> None:
    build, described = parameter.get_runtime_param, parameter.type_descriptor
    annotation = getattr(described, "validation_annotation", None)
    info = getattr(described, "parameter_info", None)
    converts = any(getattr(info, name, True) for name in _CONVERSIONS)

    def coerce(value: Any, **where: Any) -> Any:
        if value is None:
            return () if parameter.multiple or parameter.nargs == -1 else None
        plain_text = isinstance(value, str) and annotation in (str, str | None)
        if isinstance(value, list | tuple) and annotation == list[str] and not converts:
            return list(value)
        default = value is parameter.default and isinstance(value, int | float | Path)
        needless = (plain_text or default) and not converts
        return value if needless else build().coerce(value, **where)

    parameter.get_runtime_param = lambda: SimpleNamespace(coerce=coerce)
