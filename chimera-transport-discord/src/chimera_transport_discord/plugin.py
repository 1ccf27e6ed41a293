"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera.transports import Transport, access_settings, me_setting
from chimera_transport_discord._transport import API_URL, Discord

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Setting


@hookimpl
def chimera_transports(runtime: Runtime) -> list[Transport]:
    return [Discord(runtime.settings)]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return [
        *Discord.to_send,
        *Discord.to_receive,
        API_URL,
        *access_settings(Discord.name),
        me_setting(Discord.name),
    ]
