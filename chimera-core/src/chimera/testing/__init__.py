"""Deterministic models for tests, ours and plugin authors'."""

from chimera.testing._provider import ScriptedApprover, ScriptedProvider, plugin
from chimera.testing._script import Reply, call
from chimera.testing._server import Received, ScriptedServer

__all__ = [
    "Received",
    "Reply",
    "ScriptedApprover",
    "ScriptedProvider",
    "ScriptedServer",
    "call",
    "plugin",
]
