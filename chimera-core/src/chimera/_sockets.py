"""One HTTP/1.1 connection, on asyncio's streams and httptools' parser.

Importing httpx and the layers beneath it would be a fifth of the CPU time of a short command, and
its pool and sockets a third of that of a tool step.
"""

from __future__ import annotations

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import httptools

_CONNECT_SECONDS = 15.0
_KEEP_ALIVE_SECONDS = 20.0
_MAX_HEAD_BYTES = 200_000
_READ_BYTES = 65_536
_PORTS = {"http": 80, "https": 443}
_UNQUOTED = "%/?:@!$&'()*+,;=[]"


class BrokenReply(ConnectionError):
    """The request was sent, and what came back is not a whole HTTP response."""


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
    return Connection(*ends)


class _Reply:
    """A response so far. The parser calls the `on_` methods."""

    def __init__(self) -> None:
        self.parser = httptools.HttpResponseParser(self)
        self.status = 0
        self.headers: dict[str, str] = {}
        self.chunks: list[bytes] = []
        self.complete = False
        self.keeps_alive = False

    def on_message_begin(self) -> None:
        if self.complete:
            raise BrokenReply("two responses to one request")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # After that, it is a trailer.
            self.headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        if self.parser.get_status_code() < 200:  # Such as "100 Continue". The response follows.
            self.headers = {}
        else:
            self.status = self.parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self.chunks.append(chunk)

    def on_message_complete(self) -> None:
        self.complete = bool(self.status)
        self.keeps_alive = self.complete and self.parser.should_keep_alive()

    def feed(self, data: bytes) -> None:
        try:
            self.parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.keeps_alive = False
            if not self.complete:
                raise BrokenReply(f"the response is not HTTP: {error}") from None

    def hang_up(self) -> None:
        """Only a body with no stated length may end with its connection."""
        if not self.status or self.headers.keys() & {"content-length", "transfer-encoding"}:
            raise BrokenReply("the server hung up before its response was complete")
        self.complete = True


class Connection:
    """Carries one request at a time. A read that waits for `silence` seconds is a TimeoutError."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._reply = _Reply()
        self._last_heard = 0.0

    @property
    def is_reusable(self) -> bool:
        """The last response was read to its end, lately, and the server has not hung up since."""
        if self._reader.at_eof() or self._writer.is_closing():
            return False
        return self._reply.keeps_alive and time.monotonic() - self._last_heard < _KEEP_ALIVE_SECONDS

    async def request(
        self,
        method: str,
        to: Address,
        headers: Mapping[str, str],
        content: bytes,
        silence: float | None,
    ) -> tuple[int, dict[str, str]]:
        """Send a request, and return the response's status and headers. `body` has the rest."""
        lines = [f"{method} {to.target} HTTP/1.1", f"Host: {to.authority}"]
        if method != "GET":
            lines.append(f"Content-Length: {len(content)}")
        lines += [f"{name}: {value}" for name, value in headers.items()]
        if not all(line.isprintable() for line in lines):
            raise ConnectionError("a header has a control character")
        self._reply, size = _Reply(), 0
        # The loop sends it while we read, so a server that refuses it halfway is still heard.
        self._writer.write("\r\n".join([*lines, "", ""]).encode() + content)
        while not self._reply.status:
            if size > _MAX_HEAD_BYTES:
                raise BrokenReply(f"the response's headers are over {_MAX_HEAD_BYTES:,} bytes")
            size += await self._read(silence)
        if self._writer.transport.get_write_buffer_size():
            self._reply.keeps_alive = False
        return self._reply.status, self._reply.headers

    async def body(self, silence: float | None) -> AsyncIterator[bytes]:
        """Yield the response's body, as much at a time as has arrived."""
        reply = self._reply
        while reply.chunks or not reply.complete:
            if reply.chunks:
                arrived, reply.chunks = b"".join(reply.chunks), []
                yield arrived
            else:
                await self._read(silence)

    def close(self) -> None:
        self._writer.transport.abort()  # A polite close would wait for a peer that may be gone.

    async def _read(self, silence: float | None) -> int:
        async with asyncio.timeout(silence):
            data = await self._reader.read(_READ_BYTES)
        self._last_heard = time.monotonic()
        if data:
            self._reply.feed(data)
        else:
            self._reply.hang_up()
        return len(data)
