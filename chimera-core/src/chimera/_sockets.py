"""One HTTP connection: h11, the protocol library beneath httpx, on asyncio's streams.

httpx's own layers would be a fifth of a short command's time, and a third of a tool step's.
"""

from __future__ import annotations

import asyncio
import selectors
import ssl
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import h11

_CONNECT_SECONDS = 15.0
_KEEP_ALIVE_SECONDS = 20.0
_A_MOMENT = 0.1
_LONGEST_HEAD = 100 * 1024
_BLOCK = 1 << 16
_PORTS = {"http": 80, "https": 443}
_UNQUOTED = "%/?:@!$&'()*+,;=[]"


class Address(NamedTuple):
    secure: bool
    host: str
    port: int
    authority: str
    """The Host header."""
    target: str
    login: str
    """The Authorization header for a user and password in the URL, if it has them."""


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
    login = ""
    if parts.username or parts.password:
        pair = unquote(f"{parts.username}:{parts.password or ''}")
        login = f"Basic {b64encode(pair.encode()).decode()}"
    return Address(parts.scheme == "https", host, port, authority, quote(target, _UNQUOTED), login)


class _Reader(asyncio.StreamReader):
    """Counts what arrives, so that bytes which nobody asked for can be noticed without a read."""

    unread = 0

    def feed_data(self, data: Any) -> None:
        self.unread += len(data)
        super().feed_data(data)


async def connect(to: Address, tls: ssl.SSLContext | None) -> Connection:
    # Racing IPv6 against IPv4 is of use only for a name.
    race = None if ":" in to.host or to.host.replace(".", "").isdecimal() else 0.25
    protocol = asyncio.StreamReaderProtocol(reader := _Reader())
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            transport, _ = await asyncio.get_running_loop().create_connection(
                lambda: protocol, to.host, to.port, ssl=tls, happy_eyeballs_delay=race
            )
    except TimeoutError:
        raise ConnectionError(f"no answer in {_CONNECT_SECONDS:g} s") from None
    except UnicodeError:
        raise ConnectionError(f"{to.host} is not a host's name") from None
    return Connection(to, reader, transport)


class Connection:
    """Carries one request at a time. Trouble is an `OSError`, and a reset if it may have arrived.

    `silence` is how many seconds a read may wait.
    """

    def __init__(self, to: Address, reader: _Reader, transport: asyncio.Transport) -> None:
        self._to, self._reader, self._transport = to, reader, transport
        self._protocol = h11.Connection(h11.CLIENT, max_incomplete_event_size=_LONGEST_HEAD)
        self._idle_since = time.monotonic()

    def send(self, method: str, headers: Mapping[str, str], content: bytes) -> None:
        """Start to send. It does not wait, since a server may refuse a body before its end."""
        fields = {"Host": self._to.authority, **headers}
        if self._to.login and "authorization" not in map(str.lower, headers):
            fields["Authorization"] = self._to.login
        if method != "GET":
            fields["Content-Length"] = str(len(content))
        encoded = [(name.encode(), value.encode()) for name, value in fields.items()]
        try:
            head = h11.Request(method=method, target=self._to.target, headers=encoded)
        except h11.LocalProtocolError:  # Its message would show the header, which may be a key.
            raise ConnectionError("a header has a control character") from None
        events = (head, h11.Data(data=content), h11.EndOfMessage())
        self._transport.write(b"".join(self._protocol.send(event) or b"" for event in events))

    async def head(self, silence: float | None) -> tuple[int, dict[str, str]]:
        """Return the reply's status, and its headers by their names in lower case."""
        while not isinstance(event := await self._event(silence), h11.Response):
            pass  # An interim reply, such as 103.
        return event.status_code, {k.decode(): v.decode("latin-1") for k, v in event.headers}

    async def body(self, silence: float | None) -> AsyncIterator[bytes]:
        while isinstance(event := await self._event(silence), h11.Data):
            yield bytes(event.data)

    def start_over(self) -> bool:
        """Get ready for another request. False if the last one did not end cleanly."""
        unasked, _ = self._protocol.trailing_data
        unsent = self._transport.is_closing() or self._transport.get_write_buffer_size()
        if unasked or unsent or set(self._protocol.states.values()) != {h11.DONE}:
            return False
        self._protocol.start_next_cycle()
        self._idle_since = time.monotonic()
        return True

    def has_expired(self) -> bool:
        """True once it has been idle for long, or the server has spoken unasked or hung up."""
        if self._reader.unread or self._reader.at_eof() or self._transport.is_closing():
            return True
        idle = time.monotonic() - self._idle_since
        return idle > _KEEP_ALIVE_SECONDS or (idle > _A_MOMENT and self._has_news())

    def close(self) -> None:
        self._transport.abort()  # A polite close would wait for a peer that may be gone.

    def _has_news(self) -> bool:
        """Ask the socket itself, since a busy or stopped event loop has not heard from it."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._transport.get_extra_info("socket"), selectors.EVENT_READ)
            return bool(selector.select(0))

    async def _event(self, silence: float | None) -> object:
        try:
            while (event := self._protocol.next_event()) is h11.NEED_DATA:
                async with asyncio.timeout(silence):
                    data = await self._reader.read(_BLOCK)
                self._reader.unread -= len(data)
                if not data and self._protocol.their_state is h11.SEND_RESPONSE:
                    raise ConnectionResetError("the server hung up without a reply")
                self._protocol.receive_data(data)
        except h11.RemoteProtocolError as error:
            raise ConnectionResetError(str(error)) from None
        return event
