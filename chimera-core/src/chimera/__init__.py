"""Chimera's core: the plugin host, and the contracts that plugins are written against.

Modules whose names begin with an underscore are private. This one stays light, because every
plugin's entry module imports it.
"""

import pluggy

__all__ = ["HOOK_API_VERSION", "hookimpl"]

HOOK_API_VERSION = 1
"""A plugin that sets `CHIMERA_HOOK_API` to another number is refused."""

hookimpl = pluggy.HookimplMarker("chimera")
"""Marks a function of a plugin's entry module as the implementation of a hook."""
