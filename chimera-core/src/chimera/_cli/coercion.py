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
        described = getattr(parameter, "type_descriptor", None)
        info = getattr(described, "parameter_info", None)
        converts = any(getattr(info, name, True) for name in _CONVERSIONS)
        if hasattr(parameter, "get_runtime_param") and not converts:
            _wrap(parameter, getattr(described, "validation_annotation", None))
    for child in getattr(command, "commands", {}).values():
        skip_needless(child)


def _wrap(parameter: Any, annotation: object) -> None:
    build = parameter.get_runtime_param

    def coerce(value: Any, **where: Any) -> Any:
        if value is None:
            return () if parameter.multiple or parameter.nargs == -1 else None
        plain_text = isinstance(value, str) and annotation in (str, str | None)
        default = value is parameter.default and isinstance(value, int | float | Path)
        return value if plain_text or default else build().coerce(value, **where)

    parameter.get_runtime_param = lambda: SimpleNamespace(coerce=coerce)
