"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_server import _options

if TYPE_CHECKING:
    from chimera.contracts import Capability
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.tools.base import Tool


# These are known to need a setting. Another's transport may need none, so it is always asked.
_PLATFORMS = ("discord", "signal", "slack", "telegram", "whatsapp")


def _may_send(runtime: Runtime) -> bool:
    """False if every transport is one that needs a setting, and has none. It imports none."""
    names, installed = runtime.settings.names(), runtime.distributions("transports")
    for platform in _PLATFORMS:
        if not any(name.startswith(f"CHIMERA_{platform.upper()}_") for name in names):
            installed.discard(f"chimera-transport-{platform}")
    return bool(installed)


@hookimpl
def chimera_tools(runtime: Runtime) -> list[Tool]:
    if not _may_send(runtime):
        return []
    from chimera_server import _documents, _sending

    ready = _sending.ready(runtime)
    if not ready:
        return []
    tools: list[Tool] = [_sending.SendMessage(runtime, ready)]
    if runtime.chat and runtime.chat.partition(":")[0] in ready:
        tools.append(_sending.SendFile(runtime, runtime.chat))
    if documents := _documents.latest(runtime).get(runtime.thread):
        tools.append(_documents.AskDocuments(runtime, documents))
    return tools


@hookimpl
def chimera_capabilities() -> list[Capability]:
    from chimera_server._standing import ChatStanding

    return [ChatStanding()]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return list(_options.SETTINGS)
