"""Deterministic models for tests, ours and plugin authors'."""

from chimera.testing._provider import ScriptedApprover, ScriptedProvider, plugin
from chimera.testing._script import Received, Reply, call
from chimera.testing._server import ScriptedServer, StrictServer

__all__ = [
    "Received",
    "Reply",
    "ScriptedApprover",
    "ScriptedProvider",
    "ScriptedServer",
    "StrictServer",
    "call",
    "plugin",
]
