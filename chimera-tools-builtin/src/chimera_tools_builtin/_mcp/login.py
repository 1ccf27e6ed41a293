"""`chimera mcp login`: connect once, with a person at the browser."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.errors import ChimeraError, UsageError
from chimera_tools_builtin import _redirect
from chimera_tools_builtin._mcp import oauth

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_tools_builtin._mcp.mount import Mount


async def log_in(runtime: Runtime, mount: Mount, port: int) -> str:
    """Return what to tell the user, or raise. An earlier login stays until this one works."""
    name, server = mount.name, mount.server
    if not server.url:
        raise UsageError(f"{name} is a program, which takes its keys from `env`, not from a login.")
    if "authorization" in map(str.lower, server.headers):
        raise UsageError(f"{name} has an Authorization header. Remove it to log in instead.")
    host, registered_port = "127.0.0.1", server.oauth.get("callbackport", "")
    if registered_port.isdecimal() and int(registered_port) < 65536:
        host, port = "localhost", port or int(registered_port)  # As Claude Code registers it.
    async with _redirect.listening(port, host) as redirect:
        auth = oauth.from_browser(runtime, server, redirect)
        try:
            session = await mount.start(auth=auth)
            if redirect.is_awaited:
                await session.settled.wait()
            problem = mount.problem
        finally:
            await mount.close()
    if problem:
        raise ChimeraError(f"{name}: {problem}")
    if not redirect.is_awaited:
        return f"{name} asks for no login."
    return f"Logged in to {name}."
