"""The browser's half of an OAuth login: an address to open, and a redirect to loopback."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import sys
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

import typer

from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice
from chimera.text import printable

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_WAIT_SECONDS = 300
_FAILURES = (OSError, EOFError, LookupError, asyncio.LimitOverrunError, asyncio.CancelledError)


def show(runtime: Runtime, address: str) -> None:
    """Print the address, and open it if there is a screen."""
    if not address.lower().startswith(("http://", "https://")):
        raise ChimeraError("Its login page is not a web address.")
    runtime.emit(Notice("Open this address, and agree:"))
    print(printable(address), file=sys.stderr, flush=True)  # Unwrapped, so that it can be copied.
    displays = {"DISPLAY", "WAYLAND_DISPLAY"} & runtime.settings.environ.keys()
    if (sys.platform != "linux" or displays) and sys.stderr.isatty():
        typer.launch(address)


@contextlib.asynccontextmanager
async def listening(port: int, host: str = "127.0.0.1") -> AsyncIterator[Redirect]:
    """Wait on loopback, at any free port if `port` is 0. `host` is how the address spells it."""
    redirect = Redirect()
    try:
        server = await asyncio.start_server(redirect.serve, "127.0.0.1", port)
    except OSError:
        raise UsageError(f"Port {port} is in use. Choose another with --port.") from None
    with contextlib.closing(server):
        redirect.address = f"http://{host}:{server.sockets[0].getsockname()[1]}/callback"
        yield redirect


class Redirect:
    """Takes the one request that carries this login's `state`."""

    def __init__(self) -> None:
        self.address = ""
        self.is_awaited = False
        """The person has been sent to the browser."""
        self.state = secrets.token_urlsafe(16)
        self._given: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(*_FAILURES):
            target = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").split()[1]
            given = dict(parse_qsl(target.partition("?")[2]))
            head, text = "404 Not Found", "This is not the login that is waiting."
            if secrets.compare_digest(given.get("state", "").encode(), self.state.encode()):
                head, text = "200 OK", "You can close this tab."
                self._given.put_nowait(given)
            writer.write(f"HTTP/1.0 {head}\r\nContent-Type: text/plain\r\n\r\n{text}".encode())

    async def answer(self) -> dict[str, str]:
        """Return the query of the redirect."""
        self.is_awaited = True
        try:
            return await asyncio.wait_for(self._given.get(), _WAIT_SECONDS)
        except TimeoutError:
            raise ChimeraError(
                f"No answer in {_WAIT_SECONDS} s. An app that you registered must list "
                f"{self.address} among its redirect addresses."
            ) from None
