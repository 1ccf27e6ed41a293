"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera.transports import Transport, access_settings, me_setting
from chimera_transport_signal._transport import Signal

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Setting


@hookimpl
def chimera_transports(runtime: Runtime) -> list[Transport]:
    return [Signal(runtime.settings)]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return [*Signal.to_send, *access_settings(Signal.name), me_setting(Signal.name)]
