"""The HTTP API: who may call it, `/health`, `/chat`, and the transports' own paths."""

from __future__ import annotations

import asyncio
import hmac
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict
from functools import partial

from pydantic import BaseModel, ConfigDict, Field
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from chimera.errors import UsageError
from chimera.events import Event
from chimera.governance import Question
from chimera.transports import WebRequest
from chimera_server import _openai, _options, _web
from chimera_server._chat_commands import urgent_command
from chimera_server._chats import LONGEST_ID, Chats, Said, chat_key, explain
from chimera_server._inbox import PlatformInbox
from chimera_server._web import Feed, Refusal, json_response
from chimera_server._webhooks import Webhooks

_Endpoint = Callable[[Request], Awaitable[Response]]


class _ChatBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(strict=True)
    chat_id: str = Field("default", min_length=1, max_length=LONGEST_ID, coerce_numbers_to_str=True)
    images: list[_openai.ImageUrl] = []
    stream: bool = False


def application(chats: Chats, inboxes: Sequence[PlatformInbox]) -> ASGIApp:
    api = _Api(chats)
    models = _openai.Models(chats)
    routes = [
        api.route("/health", api.health, "GET", guarded=False),
        api.route("/chat", api.chat, "POST"),
        api.route("/v1/models", models.listing, "GET"),
        api.route("/v1/models/{model}", models.one, "GET"),
        api.route("/v1/chat/completions", models.complete, "POST"),
        # These guard themselves, since a signature stands in for the token.
        api.route(
            "/webhook/{hook}", Webhooks(chats.runtime, api.guard).receive, "POST", guarded=False
        ),
    ]
    for inbox in inboxes:
        for path in inbox.transport.paths:
            if any(route.path == path for route in routes):
                raise UsageError(f"{inbox.transport.name} wants the path {path}, which is taken.")
            routes.append(api.route(path, partial(api.relay, inbox), "GET", "POST", guarded=False))
    app = Starlette(routes=routes, exception_handlers={HTTPException: api.unrouted})
    if not api.origins:
        return app
    return CORSMiddleware(app, api.origins, allow_methods=("GET", "POST"), allow_headers=("*",))


class _Api:
    def __init__(self, chats: Chats) -> None:
        settings = chats.runtime.settings
        self.origins = [origin.rstrip("/") for origin in settings[_options.ORIGINS]]
        self._chats = chats
        self._token = settings[_options.TOKEN].encode()
        self._max_body = settings[_options.MAX_BODY]
        if self.origins and not self._token:
            raise UsageError(f"{_options.ORIGINS.name} needs {_options.TOKEN.name} too.")

    def route(self, path: str, endpoint: _Endpoint, *methods: str, guarded: bool = True) -> Route:
        async def respond(request: Request) -> Response:
            try:
                if guarded:
                    self.guard(request)
                return await endpoint(request)
            except Exception as error:
                return self._failure(request, error)

        return Route(path, respond, methods=methods)

    def guard(self, request: Request) -> None:
        """Raise a `Refusal` unless the caller has the token or, with none set, is local."""
        if request.headers.get("origin") not in self.origins:
            _web.require_own_origin(request)
        if not self._token:
            try:
                return _web.require_local_host(request)
            except Refusal as refusal:
                raise Refusal(403, f"{refusal} {_options.TOKEN.name} lifts this rule.") from None
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode("latin-1"), self._token)
        if scheme.lower() != "bearer" or not matches:
            refused = Refusal(401, f"Send {_options.TOKEN.name} as `Authorization: Bearer TOKEN`.")
            refused.headers["WWW-Authenticate"] = "Bearer"
            raise refused
        return None

    async def unrouted(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        allowed = (error.headers or {}).get("Allow")
        known = "/health, /chat, /webhook/HOOK, /v1/models and /v1/chat/completions"
        text = f"This path takes {allowed}." if allowed else f"No such path. There are {known}."
        refusal = Refusal(error.status_code, text)
        refusal.headers.update(error.headers or {})
        return self._failure(request, refusal)

    def _failure(self, request: Request, error: Exception) -> Response:
        status, text = _web.status_of(error), explain(self._chats.runtime, error)
        # Some clients repeat a failed request by themselves, and the turn may have acted.
        headers = error.headers if isinstance(error, Refusal) else {"x-should-retry": "false"}
        if request.scope["path"].startswith("/v1/"):
            return json_response(_openai.error_body(status, text), status, headers)
        return json_response({"error": text}, status, headers)

    async def health(self, request: Request) -> Response:
        if not self._token:  # With a token it is open, for probes that cannot send one.
            self.guard(request)
        state = {"status": "ok", "active_chats": self._chats.active}
        if self._chats.turns.draining:
            return json_response({**state, "status": "draining"}, 503, {"Retry-After": "5"})
        return json_response(state)

    async def chat(self, request: Request) -> Response:
        body, chats = await _web.read_json(request, _ChatBody, self._max_body), self._chats
        if not body.text.strip():
            raise UsageError("The body: text is empty. Say what to do.")
        chat = chat_key("http", body.chat_id)
        streamed = body.stream or "text/event-stream" in request.headers.get("accept", "")
        feed = Feed() if streamed else None
        if command := urgent_command(body.text):
            task = asyncio.create_task(chats.urgent(chat, *command, owner=True))
        else:
            chats.admit(chat)
            said = Said(body.text, body.images)
            task = chats.enqueue(chat, partial(self._answer, chat, said, feed))
        if feed:
            task.add_done_callback(partial(self._end, feed, body.chat_id))
            return feed.response()
        await asyncio.wait([task])
        return json_response(self._result(task, body.chat_id))

    async def _answer(self, chat: str, said: Said, feed: Feed | None) -> str:
        if not feed:
            return await self._chats.answer(chat, said)

        def sink(event: Event) -> None:
            feed.put(event.to_dict(), event.kind)

        async def show(question: Question, code: str) -> bool:
            feed.put({"kind": "question", "code": code, **asdict(question)}, "question")
            return True

        return await self._chats.answer(chat, said, sink=sink, show=show)

    def _result(self, task: asyncio.Task[str], chat_id: str) -> dict[str, str]:
        if task.cancelled() and self._chats.turns.draining:
            raise Refusal(503, "The gateway stopped before this turn ended.", retry_after=5)
        return {"reply": "Stopped." if task.cancelled() else task.result(), "chat_id": chat_id}

    def _end(self, feed: Feed, chat_id: str, task: asyncio.Task[str]) -> None:
        try:
            feed.put({"kind": "reply", **self._result(task, chat_id)}, "reply")
        except Exception as error:
            text, status = explain(self._chats.runtime, error), _web.status_of(error)
            feed.put({"kind": "error", "error": text, "status": status}, "error")
        feed.end()

    async def relay(self, inbox: PlatformInbox, request: Request) -> Response:
        given = WebRequest(
            method=request.method,
            path=request.scope["path"],
            query=dict(request.query_params),
            headers=dict(request.headers),
            body=await _web.read_body(request, self._max_body),
        )
        answer = await inbox.transport.webhook(given, inbox)
        return PlainTextResponse(answer.text, answer.status, {"X-Content-Type-Options": "nosniff"})
