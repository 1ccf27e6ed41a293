"""Connections for httpcore, the layer beneath httpx, straight on asyncio's streams.

httpx's pool and its anyio sockets would be a third of the CPU time of a tool step.
"""

from __future__ import annotations

import asyncio
import ssl
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

# Where h2 is installed, httpcore would import it now, for a tenth of a short command's time.
# Its pool imports these modules again when a client asks for HTTP/2.
_HTTP2 = {"httpcore._sync.http2", "httpcore._async.http2"} - sys.modules.keys()
sys.modules.update(dict.fromkeys(_HTTP2))  # type: ignore[arg-type]
try:
    import httpcore
finally:
    for _name in _HTTP2:
        del sys.modules[_name]

_CONNECT_SECONDS = 15.0
_KEEP_ALIVE_SECONDS = 20.0
_PORTS = {"http": 80, "https": 443}
_UNQUOTED = "%/?:@!$&'()*+,;=[]"

Connection = httpcore.AsyncHTTP11Connection


class Address(NamedTuple):
    secure: bool
    host: str
    port: int
    authority: str
    """The Host header."""
    target: str


def address(url: str) -> Address:
    """Take a URL apart, or raise `ValueError`."""
    parts = urlsplit(url)
    if parts.scheme not in _PORTS or not parts.hostname:
        raise ValueError("it must begin with http:// or https:// and name a host")
    if not url.isprintable() or " " in parts.netloc:
        raise ValueError("it has a stray character")
    host = authority = parts.hostname
    if not host.isascii():
        host = authority = host.encode("idna").decode()
    if ":" in host:
        authority = f"[{host}]"
    port = parts.port or _PORTS[parts.scheme]
    if port != _PORTS[parts.scheme]:
        authority += f":{port}"
    target = parts.path or "/"
    if parts.query:
        target += f"?{parts.query}"
    return Address(parts.scheme == "https", host, port, authority, quote(target, _UNQUOTED))


async def connect(to: Address, tls: ssl.SSLContext | None) -> Connection:
    # Racing IPv6 against IPv4 is of use only for a name.
    race = None if ":" in to.host or to.host.replace(".", "").isdecimal() else 0.25
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            ends = await asyncio.open_connection(
                to.host, to.port, ssl=tls, happy_eyeballs_delay=race
            )
    except TimeoutError:
        raise ConnectionError(f"no answer in {_CONNECT_SECONDS:g} s") from None
    except UnicodeError:
        raise ConnectionError(f"{to.host} is not a host's name") from None
    connection = Connection(_url(to).origin, _Stream(*ends), _KEEP_ALIVE_SECONDS)
    connection._state_lock = asyncio.Lock()  # type: ignore[assignment]  # Its own imports anyio.
    return connection


@asynccontextmanager
async def exchange(
    connection: Connection,
    method: str,
    to: Address,
    headers: Mapping[str, str],
    content: bytes,
    silence: float | None,
) -> AsyncIterator[httpcore.Response]:
    """Send a request. Trouble is an `OSError`, and a reset if the request may have arrived."""
    fields = {"Host": to.authority, **headers}
    if method != "GET":
        fields["Content-Length"] = str(len(content))
    request = httpcore.Request(
        method,
        _url(to),
        headers=[(name.encode(), value.encode()) for name, value in fields.items()],
        content=content,
        extensions={"timeout": {"read": silence, "write": silence}},
    )
    try:
        reply = await connection.handle_async_request(request)
        yield reply
        await reply.aclose()
    except httpcore.RemoteProtocolError as error:
        raise ConnectionResetError(str(error)) from None
    except httpcore.LocalProtocolError:  # Its message would show the header, which may be a key.
        raise ConnectionError("a header has a control character") from None


def _url(to: Address) -> httpcore.URL:
    scheme = "https" if to.secure else "http"
    return httpcore.URL(scheme=scheme, host=to.host, port=to.port, target=to.target)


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
