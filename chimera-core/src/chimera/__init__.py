"""Chimera's core: the plugin host, and the contracts that plugins are written against.

Modules whose names begin with an underscore are private. This one stays light, because every
plugin's entry module imports it: `Agent`, `Runtime` and `tool` are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from chimera.agent import Agent
    from chimera.runtime import Runtime
    from chimera.tools._function import tool

__all__ = ["HOOK_API_VERSION", "Agent", "Runtime", "hookimpl", "hookspec", "tool"]

HOOK_API_VERSION = 1
"""A plugin that sets `CHIMERA_HOOK_API` to another number is refused."""

hookimpl = pluggy.HookimplMarker("chimera")
"""Marks a function of a plugin's entry module as the implementation of a hook."""

hookspec = pluggy.HookspecMarker("chimera")
"""Marks a function as the specification of a hook. See `chimera_addhooks`."""

_HOMES = {"Agent": "chimera.agent", "Runtime": "chimera.runtime", "tool": "chimera.tools._function"}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'chimera' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name]), name)
