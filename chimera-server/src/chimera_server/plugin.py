"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_server import _documents, _options, _sending

if TYPE_CHECKING:
    from chimera.contracts import Capability
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.tools.base import Tool


@hookimpl
def chimera_tools(runtime: Runtime) -> list[Tool]:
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
