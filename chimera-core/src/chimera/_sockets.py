"""Connections for httpcore, the layer beneath httpx, straight on asyncio's streams.

httpx's pool and its anyio sockets would be a third of the CPU time of a tool step.
"""

from __future__ import annotations

import asyncio
import ssl
from typing import Any

import httpcore

_CONNECT_SECONDS = 15.0
_KEEP_ALIVE_SECONDS = 20.0


async def connect(
    origin: httpcore.Origin, tls: ssl.SSLContext | None
) -> httpcore.AsyncHTTP11Connection:
    host = origin.host.decode()
    # Racing IPv6 against IPv4 is of use only for a name.
    race = None if ":" in host or host.replace(".", "").isdecimal() else 0.25
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            ends = await asyncio.open_connection(
                host, origin.port, ssl=tls, happy_eyeballs_delay=race
            )
    except TimeoutError:
        raise httpcore.ConnectError(f"no answer in {_CONNECT_SECONDS:g} s") from None
    return httpcore.AsyncHTTP11Connection(origin, _Stream(*ends), _KEEP_ALIVE_SECONDS)


class _Stream(httpcore.AsyncNetworkStream):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        async with asyncio.timeout(timeout):
            return await self._reader.read(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._writer.is_closing():
            # httpcore then reads on, since the server may have said why it hung up.
            raise httpcore.WriteError("the server closed the connection")
        self._writer.write(buffer)
        if self._writer.transport.get_write_buffer_size():
            try:
                async with asyncio.timeout(timeout):
                    await self._writer.drain()
            except ConnectionError as error:
                raise httpcore.WriteError(str(error)) from None

    async def aclose(self) -> None:
        self._writer.transport.abort()  # A polite close would wait for a peer that may be gone.

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # How httpcore asks whether an idle connection was closed.
            return self._reader.at_eof() or self._writer.is_closing()
        return None
