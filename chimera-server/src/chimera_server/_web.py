"""HTTP pieces that know nothing of chats: refusals, bodies, event streams and the listener."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import math
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import uvicorn
from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp

from chimera import formats
from chimera.errors import BudgetError, ChimeraError, ContextError, MissingError, UsageError

_Model = TypeVar("_Model", bound=BaseModel)

_BACKLOG = 4096
_BODY_SECONDS = 60.0
_KEEP_ALIVE_SECONDS = 15.0
_STATUSES = {
    UsageError: 400,
    ContextError: 400,
    BudgetError: 402,
    MissingError: 501,
    ChimeraError: 502,
}


class Refusal(UsageError):
    """A request that is turned away, with its HTTP status."""

    def __init__(self, status: int, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {"Retry-After": str(math.ceil(retry_after))} if retry_after else {}


def status_of(error: Exception) -> int:
    """Return an error's status. A `ChimeraError` that is not the caller's doing is the model's."""
    if isinstance(error, Refusal):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def json_response(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    # In ASCII, since a model's text may hold half a surrogate pair.
    body = json.dumps(content, default=str, separators=(",", ":"))
    return Response(body, status, headers, "application/json")


def is_loopback(host: str) -> bool:
    """Say whether a name or address can only mean this machine. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_local_host(request: Request) -> None:
    """Refuse a request for another name, as after DNS rebinding, or one that a proxy passed on."""
    try:
        name = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        name = ""
    if not is_loopback(name):
        raise Refusal(403, "The Host header does not name this machine. Use 127.0.0.1.")
    if any(header in request.headers for header in ("forwarded", "x-forwarded-for", "x-real-ip")):
        raise Refusal(403, "A proxy passed this request on, and only local ones are taken.")


def require_own_origin(request: Request) -> None:
    """Refuse a request that another site's page made, or a page on another port."""
    origin, host = request.headers.get("origin"), request.headers.get("host", "")
    if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
        raise Refusal(403, "A web page of another Origin cannot use this server.")


async def read_body(request: Request, limit: int) -> bytes:
    """Return the body, refusing one over `limit` bytes without reading the rest."""
    too_large = Refusal(413, f"The body is larger than the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, "The body did not arrive whole.") from None
    return bytes(body)


async def read_json(request: Request, shape: type[_Model], limit: int) -> _Model:
    """Return a JSON body as `shape`, or raise a `UsageError` that names what is wrong."""
    text = formats.decode(await read_body(request, limit))
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(data, dict):
        raise UsageError("The body must be one JSON object.")
    return formats.validate(shape, data, "The body")


class Feed:
    """Carries items to one event stream. `put` may be called on any thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[str | None] = asyncio.Queue()
        self.begun = asyncio.Event()
        """Set by the first item, or by the end."""

    def put(self, data: Mapping[str, Any] | str, event: str = "") -> None:
        text = data if isinstance(data, str) else json.dumps(data, default=str)
        name = f"event: {event}\n" if event else ""
        self._loop.call_soon_threadsafe(self._add, f"{name}data: {text}\n\n")

    def end(self) -> None:
        self._loop.call_soon_threadsafe(self._add, None)

    def response(self, cancel: asyncio.Task[Any] | None = None) -> Response:
        """Stream the items as server-sent events. If the client leaves, `cancel` is cancelled."""
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(self._lines(cancel), 200, headers, "text/event-stream")

    def _add(self, item: str | None) -> None:
        self._queue.put_nowait(item)
        self.begun.set()

    async def _lines(self, cancel: asyncio.Task[Any] | None) -> AsyncIterator[str]:
        try:
            while True:
                try:
                    async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                        item = await self._queue.get()
                except TimeoutError:
                    item = ": working\n\n"  # Proxies close a silent connection.
                if item is None:
                    return
                yield item
        finally:
            if cancel:
                cancel.cancel()


def bind(host: str, port: int) -> socket.socket:
    """Take a port (0: any that is free), or raise `UsageError`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise UsageError(f"Cannot listen on {host} port {port}: {cause}. Choose another.") from None
    # Connections inherit it. asyncio would not set it, as this socket names no protocol.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The command handles them.


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Answer requests while the block runs. At its end, open responses get a moment to finish."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
    )
    server = _Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await running
