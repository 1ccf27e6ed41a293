"""Putting the routes and the page together, behind the guards that every request passes."""

from __future__ import annotations

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chimera.conversation import Options
from chimera.runtime import Runtime
from chimera_server import _web
from chimera_server._app import cost, settings, threads, work
from chimera_server._app.access import Access
from chimera_server._app.first_run import FirstRun
from chimera_server._app.routing import Body, Handler, Routes, explained
from chimera_server._app.sessions import Sessions

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types markdown"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class _Entry(Body):
    ticket: str


@asynccontextmanager
async def running(
    runtime: Runtime, options: Options, listener: socket.socket
) -> AsyncIterator[Callable[[], str]]:
    """Serve the app while the block runs, and give the function that makes a one-time link."""
    access, sessions, first_run = Access(), Sessions(runtime, options), FirstRun(runtime, options)
    routes = {
        **first_run.routes(),
        **threads.routes(sessions),
        **cost.routes(sessions),
        **work.routes(runtime),
        **settings.routes(runtime, options),
    }
    address = _web.address_of(listener)
    async with _web.serving(_guarded(_site(runtime, access, routes)), listener):
        try:
            # After the "#", the ticket stays out of requests, and so out of logs and previews.
            yield lambda: f"{address}/#ticket={access.ticket()}"
        finally:
            await first_run.cancel()
            await sessions.close()


def _site(runtime: Runtime, access: Access, routes: Routes) -> ASGIApp:
    async def enter(request: Request) -> object:
        return {"key": access.redeem((await _Entry.of(request)).ticket)}

    def route(line: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                if handler is not enter:
                    access.require(request)
                if not path.startswith("/api/thread"):  # A turn does it, and shows the warnings.
                    runtime.refresh_settings()
                result, status = await handler(request), 200
            except Exception as error:
                result, status = {"error": explained(error)}, _web.status_of(error)
            if isinstance(result, Response):
                return result
            return _web.json_response(runtime.settings.redact_all(result), status)

        method, path = line.split()
        return Route(path, endpoint, methods=[method])

    api = [route(*pair) for pair in {**routes, "POST /api/enter": enter}.items()]
    page = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    return Starlette(routes=[*api, Mount("/", page)])


def _guarded(site: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = site
        try:
            _web.require_local_host(Request(scope))
            _web.require_own_origin(Request(scope))
        except _web.Refusal as refusal:
            answer = _web.json_response({"error": str(refusal)}, refusal.status)
        await answer(scope, receive, with_headers)

    return guarded
