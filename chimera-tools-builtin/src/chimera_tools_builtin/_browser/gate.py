"""The browser's only way out: a SOCKS5 proxy that keeps the address rules of `http_get`.

Playwright's own interception misses redirects and some workers, and leaves Chromium to look a
name up a second time. Here every connection is resolved once, checked, and made to that address.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from ipaddress import ip_address

from chimera.errors import ChimeraError
from chimera_tools_builtin._web import addresses

_CONNECT_SECONDS = 10.0
_MAX_REMEMBERED = 200
_CONNECT, _NAME, _IPV4 = 1, 3, 1
_GRANTED, _DENIED = 0, 2
_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Gate:
    def __init__(self, allowed: Callable[[], Sequence[str]]) -> None:
        self.failures: dict[tuple[str, int], ChimeraError] = {}
        """Why the last connection to a host and port was not made."""
        self._allowed = allowed
        self._server: asyncio.Server | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> str:
        """Return the proxy's address."""
        self._server = self._server or await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        if self._server:
            self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, ValueError):
            place = await _asked(reader, writer)
            self.failures.pop(place, None)
            try:
                far_reader, far_writer = await self._connect(*place)
            except ChimeraError as error:
                self.failures = dict([*self.failures.items(), (place, error)][-_MAX_REMEMBERED:])
                writer.write(_reply(_DENIED))
                return
            writer.write(_reply(_GRANTED))
            await asyncio.gather(_pump(reader, far_writer), _pump(far_reader, writer))

    async def _connect(self, host: str, port: int) -> _Streams:
        for address in await addresses.permitted(host, port, self._allowed()):
            with contextlib.suppress(OSError):
                async with asyncio.timeout(_CONNECT_SECONDS):
                    return await asyncio.open_connection(address, port)
        raise ChimeraError(f"Cannot connect to {host}:{port}.")


async def _asked(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[str, int]:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(b"\x05\x00")
    version, command, _, kind = await reader.readexactly(4)
    if (version, command) != (5, _CONNECT):
        raise ValueError("only CONNECT is served")
    if kind == _NAME:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode("ascii")
    else:
        host = str(ip_address(await reader.readexactly(4 if kind == _IPV4 else 16)))
    return host.strip("[]"), int.from_bytes(await reader.readexactly(2))


def _reply(code: int) -> bytes:
    return bytes([5, code, 0, _IPV4]) + bytes(6)


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()
