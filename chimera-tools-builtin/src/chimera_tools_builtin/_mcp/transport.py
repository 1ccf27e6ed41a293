"""The way to one server, over stdio, streamable HTTP or SSE, and why it broke."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import AsyncIterator, Callable, Iterator
from io import FileIO
from typing import TYPE_CHECKING, Any, TextIO
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import StdioServerParameters
from mcp.client.auth import OAuthFlowError, OAuthRegistrationError, OAuthTokenError
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from chimera import posix
from chimera.errors import ChimeraError
from chimera_tools_builtin._mcp import oauth
from chimera_tools_builtin._mcp.logins import Login

if TYPE_CHECKING:
    from anyio.streams.memory import MemoryObjectSendStream

    from chimera.settings import Settings
    from chimera_tools_builtin._mcp.entries import Server

_KEPT_BYTES = 4000
# Over HTTP. The library reads a program's lines itself, and has no limit for them.
_MAX_MESSAGE_BYTES = 50_000_000
# What a program needs to run and to download itself. It gets no key that its entry does not name.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|DISPLAY|(LC|XDG|UV|PIP|NPM_CONFIG)_.*"
    r"|\w+_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE",
    re.IGNORECASE,
)


class _LimitedBody(httpx2.AsyncByteStream):
    """A body that is one message. The library limits only the events of a stream."""

    def __init__(self, body: Any) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for block in self._body:
            size += len(block)
            if size > _MAX_MESSAGE_BYTES:
                raise httpx2.ReadError(f"a message exceeded the {_MAX_MESSAGE_BYTES} byte limit")
            yield block

    async def aclose(self) -> None:
        await self._body.aclose()


async def _limit_body(response: httpx2.Response) -> None:
    if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        response.stream = _LimitedBody(response.stream)


class Transport:
    def __init__(
        self, name: str, server: Server, settings: Settings, auth: httpx2.Auth | None = None
    ) -> None:
        self._name = name
        self._server = server
        self._settings = settings
        self._auth = auth
        self._is_sse = server.transport == "sse"
        self._has_own_key = "authorization" in map(str.lower, server.headers)
        self._said = b""
        self._pipe: FileIO | None = None
        self._status = 0
        self._login_ended = False
        self._stream_error: BaseException | None = None
        self._relay: MemoryObjectSendStream[Any] | None = None

    @contextlib.asynccontextmanager
    async def open(self, on_end: Callable[[], None]) -> AsyncIterator[Any]:
        """Yield the library's pair of streams. `on_end` hears of an end between calls."""
        relay, relayed = anyio.create_memory_object_stream[Any]()
        self._relay = relay

        async def watch(messages: Any) -> None:
            with relay, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await relay.send(message)
                on_end()

        streams = self._http() if self._server.url else self._stdio()
        async with streams as (read, write), anyio.create_task_group() as tasks:
            tasks.start_soon(watch, read)
            yield relayed, write
            tasks.cancel_scope.cancel()

    def fall_back(self) -> bool:
        """Turn to SSE if the address refused streamable HTTP, as the protocol says to."""
        if self._is_sse or self._server.transport or self._status not in (400, 404, 405):
            return False
        self._is_sse, self._status = True, 0
        return True

    @property
    def wants_login(self) -> bool:
        return self._login_ended or (self._status == 401 and not self._has_own_key)

    def explain(self, error: BaseException | None) -> str:
        """Say in a sentence why the connection ended, and what to do."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        login = f"Run `chimera mcp login {self._name}`."
        if self._login_ended:
            return f"Its login has ended. {login}"
        if isinstance(error, OAuthRegistrationError):
            return f"{error} If it registers no clients, give its entry an `oauth.clientId`."
        if isinstance(error, ChimeraError | OAuthFlowError | OAuthTokenError):
            return str(error)
        if self.wants_login:
            return f"It answered HTTP 401. {login}"
        if self._status >= 400:
            advice = "Check its `headers`." if self._status in (401, 403) else "Check its `url`."
            return f"It answered HTTP {self._status}. {advice}"
        if isinstance(error, OSError) and self._server.argv:
            return f"Cannot run {self._server.argv[0]}: {error.strerror}."
        if error is not None and not isinstance(error, ConnectionClosedError):
            return f"{str(error).rstrip('.') or type(error).__name__}."
        if self._server.url:
            cause = self._stream_error or (error and error.__cause__)
            return f"The connection failed ({cause})." if cause else "The connection failed."
        self._listen()
        lines = [line.strip() for line in self._said.decode(errors="replace").splitlines()]
        last = " | ".join([line for line in lines if line][-3:])[-400:]
        return f"It stopped, saying: {last.rstrip('.')}." if last else "It stopped."

    @contextlib.asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        server, settings = self._server, self._settings
        inherited = {
            name: value
            for name, value in settings.environ.items()
            if _INHERITED.fullmatch(name) and not settings.is_secret(name)
        }
        given = StdioServerParameters(
            command=server.argv[0], args=server.argv[1:], env=inherited | server.env, cwd=server.cwd
        )
        with self._errors() as errors:
            async with stdio_client(given, errors) as pair:
                yield pair

    @contextlib.contextmanager
    def _errors(self) -> Iterator[TextIO]:
        """Yield a standard error whose end is kept, off the user's screen and off the disk."""
        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        with open(reading, "rb", buffering=0) as self._pipe, open(writing, "w") as errors:
            try:
                with posix.when_readable(reading, self._listen):
                    yield errors
            finally:
                self._listen()

    def _listen(self) -> None:
        """Take in what the server has written to its standard error, without waiting."""
        if self._pipe and not self._pipe.closed:
            self._said = (self._said + (self._pipe.read(65536) or b""))[-_KEPT_BYTES:]

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        url = self._server.url
        if self._is_sse:
            try:
                async with sse_client(
                    url, httpx_client_factory=self._client, max_sse_event_size=_MAX_MESSAGE_BYTES
                ) as pair:
                    yield pair
            except* httpx2.SSEError as errors:  # A waiting call hears only that the stream closed.
                self._stream_error = errors.exceptions[0]
                raise
            return
        async with (
            self._client() as http,
            streamable_http_client(
                url,
                http_client=http,
                keep_open_on_network_error=True,
                max_sse_event_size=_MAX_MESSAGE_BYTES,
            ) as pair,
        ):
            yield pair

    def _client(
        self, headers: object = None, timeout: object = None, auth: object = None
    ) -> httpx2.AsyncClient:
        """The arguments are those that the library gives a factory. The entry decides instead."""
        server = self._server
        login, chosen = Login(self._settings, server.url), self._auth
        if chosen is None and not self._has_own_key and login.read():
            chosen = oauth.from_stored(server, login, self._end_login)
        return httpx2.AsyncClient(
            headers=server.headers,
            auth=chosen,
            timeout=httpx2.Timeout(30, read=None),
            trust_env=urlsplit(server.url).hostname not in ("localhost", "127.0.0.1", "::1"),
            event_hooks={"response": [self._note, _limit_body]},
        )

    def _end_login(self) -> None:
        """Hang up, since over SSE the library would leave the call waiting for an answer."""
        self._login_ended = True
        if self._relay:
            self._relay.close()

    async def _note(self, response: httpx2.Response) -> None:
        request = response.request
        if request.url.path != httpx2.URL(self._server.url).path:
            self._status = 0  # A step of the login, whose failure the library words.
        elif self._is_sse or request.method == "POST":
            self._status = response.status_code
