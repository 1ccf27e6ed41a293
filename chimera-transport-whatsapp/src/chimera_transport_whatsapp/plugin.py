"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera.transports import Transport, access_settings, me_setting
from chimera_transport_whatsapp._transport import API_URL, WhatsApp

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Setting


@hookimpl
def chimera_transports(runtime: Runtime) -> list[Transport]:
    return [WhatsApp(runtime.settings)]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return [
        *WhatsApp.to_send,
        *WhatsApp.to_receive,
        API_URL,
        *access_settings(WhatsApp.name),
        me_setting(WhatsApp.name),
    ]
