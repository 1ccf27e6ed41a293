"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_server import _options, _sending

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.tools.base import Tool


@hookimpl
def chimera_tools(runtime: Runtime) -> list[Tool]:
    ready = _sending.ready(runtime)
    return [_sending.SendMessage(runtime, ready)] if ready else []


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return list(_options.SETTINGS)
