"""HTTP for providers: clients, look-ups, and the meaning of an error."""

from __future__ import annotations

import asyncio
import json
import os
import re
import ssl
import time
import zlib
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from chimera.errors import UsageError
from chimera.providers import Failure, ProviderError
from chimera.text import one_line

if TYPE_CHECKING:
    import httpx

    from chimera import _sockets

_Headers = Mapping[str, str]

_MAX_IDLE = 64
_MAX_LOOK_UP_BYTES = 50_000_000
_MAX_ERROR_CHARACTERS = 20_000
_OVERFLOW_WORDINGS = (
    r"context.{0,12}(length|window|size|limit)",
    r"(prompt|input) (is )?too long",
    r"(prompt|input)\b.{0,30} (exceeds?|is longer than) .{0,40}(length|limit|tokens)",
    r"maximum.{0,20}(tokens|(prompt|input|model|sequence) length)",
    r"too many tokens|model token limit|max length exceeded|range of input length",
    r"reduce the length of the messages|`inputs` tokens",
)
_OVERFLOW = "(?i)" + "|".join(_OVERFLOW_WORDINGS)
_NO_CREDIT = r"(?i)insufficient.(quota|credit|balance)|credit balance"
_TIMED_OUT = (408, 504, 524)
"""A proxy gave up waiting, and the model behind it may have worked on."""
_BY_STATUS: dict[int, Failure] = {
    401: "key",
    402: "key",
    403: "key",
    404: "model",
    408: "transient",
    409: "transient",
    413: "context",
    429: "rate_limit",
}


@cache
def _tls(needed: bool) -> ssl.SSLContext:
    """Trust what httpx would. Loading the certificates costs more than a whole plain call."""
    if not needed:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if file := os.environ.get("SSL_CERT_FILE"):
        return ssl.create_default_context(cafile=file)
    if folder := os.environ.get("SSL_CERT_DIR"):
        return ssl.create_default_context(capath=folder)
    import certifi

    return ssl.create_default_context(cafile=certifi.where())


@lru_cache(maxsize=64)
def _parsed(url: str) -> _sockets.Address:
    from chimera import _sockets

    try:
        return _sockets.address(url)
    except ValueError as error:
        raise ProviderError(f"{url} is not a valid address ({error})") from None


def _on_this_machine(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def _new_client(url: str) -> httpx.AsyncClient:
    import httpx

    tls = _tls(urlsplit(url).scheme == "https")
    try:
        return httpx.AsyncClient(verify=tls, trust_env=not _on_this_machine(url))
    except (ValueError, httpx.InvalidURL):  # Its message would show the proxy's password.
        raise UsageError(
            "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY is not valid. A proxy's address "
            "begins with http://, https://, socks5:// or socks5h://."
        ) from None


@dataclass(frozen=True)
class Response:
    """A reply whose head has arrived."""

    status: int
    headers: Mapping[str, str]
    """By their names in lower case."""
    body: AsyncIterator[bytes]


class Connections:
    """Lends a connection to one call at a time: httpx's own pool is quadratic in its width."""

    def __init__(self) -> None:
        self._clients: defaultdict[str, list[httpx.AsyncClient]] = defaultdict(list)
        self._direct: defaultdict[str, deque[_sockets.Connection]] = defaultdict(deque)

    @asynccontextmanager
    async def to(self, base: str) -> AsyncIterator[httpx.AsyncClient]:
        idle = self._clients[base]
        client = idle.pop() if idle else _new_client(base)
        try:
            yield client
        finally:
            if len(idle) < _MAX_IDLE:
                idle.append(client)
            else:
                await client.aclose()

    @asynccontextmanager
    async def post(
        self, url: str, content: bytes, headers: Mapping[str, str], timeout: float
    ) -> AsyncIterator[Response]:
        """Send a body and yield the streaming response, without following redirects.

        Trouble on the way, and `timeout` seconds of silence, raise `ProviderError`.
        """
        try:
            async with self._request("POST", url, content, headers, timeout or None) as response:
                yield response
        except TimeoutError:
            silence = f"{url} was silent for too long (CHIMERA_TIMEOUT is {timeout:g} s)"
            raise ProviderError(silence, "transient", billed=True) from None
        except OSError as error:
            cause = str(error) or type(error).__name__
            if isinstance(error, ConnectionRefusedError):
                cause = "nothing is listening there"
            problem = f"no connection to {url} ({cause})"
            billed = isinstance(error, ConnectionResetError)
            raise ProviderError(problem, "transient", billed=billed) from None

    async def close(self) -> None:
        for clients in self._clients.values():
            while clients:
                await clients.pop().aclose()
        for connections in self._direct.values():
            while connections:
                connections.pop().close()

    @cached_property
    def _has_proxy(self) -> bool:
        from urllib.request import getproxies

        return bool(getproxies().keys() & {"http", "https", "all"})

    def _request(
        self, method: str, url: str, content: bytes, headers: _Headers, silence: float | None
    ) -> AbstractAsyncContextManager[Response]:
        """Either way, trouble on the network raises an `OSError`."""
        _parsed(url)
        if not _on_this_machine(url) and self._has_proxy:
            return self._by_proxy(method, url, content, headers, silence)
        return self._directly(method, url, content, headers, silence)

    @asynccontextmanager
    async def _by_proxy(
        self, method: str, url: str, content: bytes, headers: _Headers, silence: float | None
    ) -> AsyncIterator[Response]:
        import httpx

        options: dict[str, Any] = {"content": content, "headers": headers, "timeout": silence}
        try:
            async with self.to(url) as client, client.stream(method, url, **options) as reply:
                yield Response(reply.status_code, reply.headers, reply.aiter_bytes())
        except httpx.TimeoutException:
            raise TimeoutError from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            kind = ConnectionResetError if may_have_arrived(error) else ConnectionError
            raise kind(str(error) or type(error).__name__) from None

    @asynccontextmanager
    async def _directly(
        self, method: str, url: str, content: bytes, headers: _Headers, silence: float | None
    ) -> AsyncIterator[Response]:
        idle, connection = self._direct[url], await self._connection(url)
        try:
            connection.send(method, headers, content)
            status, named = await connection.head(silence)
            body = connection.body(silence)
            if named.get("content-encoding", "").lower() == "gzip":
                body = _unzipped(body)
            yield Response(status, named, body)
        finally:
            if connection.start_over():
                idle.append(connection)
            else:
                connection.close()
            while idle and idle[0].has_expired():
                idle.popleft().close()

    async def _connection(self, url: str) -> _sockets.Connection:
        idle, address = self._direct[url], _parsed(url)
        while idle:
            if not (connection := idle.pop()).has_expired():
                return connection
            connection.close()
        from chimera import _sockets

        return await _sockets.connect(address, _tls(True) if address.secure else None)


async def _unzipped(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    unzip = zlib.decompressobj(wbits=31)
    try:
        async for block in body:
            yield unzip.decompress(block)
    except zlib.error:
        raise ConnectionResetError("the compressed reply is damaged") from None


def may_have_arrived(error: BaseException) -> bool:
    """Say whether a request that ended in this network error may have reached the server."""
    import httpx

    broken = (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError, httpx.DecodingError)
    return isinstance(error, (*broken, ConnectionResetError))


async def look_up(
    url: str, timeout: float = 2.0, *, post: Any = None, headers: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Return the JSON object at `url`, or an empty one if anything is in the way.

    With `post`, the request is a POST of that JSON. A reply may have 50 MB.
    """
    method, content = "GET", b""
    fields = {"User-Agent": "chimera", "Accept-Encoding": "gzip", **(headers or {})}
    if post:
        method, content = "POST", json.dumps(post).encode()
        fields["Content-Type"] = "application/json"
    connections = Connections()
    try:
        async with AsyncExitStack() as stack:
            async with asyncio.timeout(timeout):  # Connecting counts too.
                request = connections._request(method, url, content, fields, timeout)
                response = await stack.enter_async_context(request)
            body = bytearray()
            async for block in response.body:
                body += block
                if len(body) > _MAX_LOOK_UP_BYTES:
                    return {}
        found = json.loads(body)
    except (OSError, ValueError, RecursionError, ProviderError, UsageError):
        return {}
    finally:
        await connections.close()
    return found if isinstance(found, dict) and response.status < 300 else {}


def failure(status: object, detail: object, headers: Mapping[str, str]) -> ProviderError:
    """Classify an HTTP status, or the code of an error inside a stream."""
    code = int(str(status)[:9]) if str(status).isdecimal() else 0
    whole = str(detail)[:_MAX_ERROR_CHARACTERS]
    kind = _BY_STATUS.get(code, "request" if 300 <= code < 500 else "transient")
    if re.search(_NO_CREDIT, whole):
        kind = "key"
    elif (kind == "request" or code in (0, 500)) and _is_overflow(whole):
        kind = "context"
    prefix = f"HTTP {code}: " if code else ""
    said = prefix + one_line(_describe(detail), 400)
    error = ProviderError(said, kind, retry_after=_wait(headers), billed=code in _TIMED_OUT)
    error.status = code
    return error


def _is_overflow(said: str) -> bool:
    """A complaint about the reply's limit alone can be in the same words, and is no overflow."""
    limits_the_reply = re.search(r"max_(completion_|output_)?tokens", said)
    if limits_the_reply and not re.search(r"prompt|input|messages|context length", said.lower()):
        return False
    return bool(re.search(_OVERFLOW, said))


def _describe(detail: object) -> str:
    if isinstance(detail, list) and detail:
        return _describe(detail[0])
    if isinstance(detail, dict):
        inner = detail.get("error") or detail.get("message") or detail.get("detail")
        return _describe(inner) if inner else str(detail)
    return str(detail) or "no explanation"


def _wait(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := headers.get("retry-after-ms", "")).isdecimal():
        return int(milliseconds) / 1000
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
