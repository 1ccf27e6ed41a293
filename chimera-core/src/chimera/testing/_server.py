"""A model's server on loopback."""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from chimera.testing._protocols import chat, gemini, messages, responses
from chimera.testing._protocols.rules import Refused
from chimera.testing._script import Received, Reply, Script

_PROTOCOLS: dict[str, Any] = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}


class ScriptedServer(Script[Received]):
    """Serves a script at `url` inside a `with` block.

    It speaks Chat Completions, Responses, Anthropic's Messages and Gemini's generateContent, by
    the request's path. Like the real ones, it rejects a chat whose tool calls and results do not
    pair up.
    """

    pages: Mapping[str, Any] = {}
    """JSON bodies for GET requests, by path."""

    strict = False
    """See `StrictServer`."""
    provider = ""
    """Whose Chat Completions it is, such as "groq". That adds the provider's own rules."""

    def __enter__(self) -> Self:
        self.refusals: list[str] = []
        """Why it refused each request that never reached the script."""
        if self.strict:
            chat.request_type()  # Importing takes a second, which is not the first reply's delay.
        self._stopping = threading.Event()
        self._http = _Server(("127.0.0.1", 0), type("Handler", (_Handler,), {"script": self}))
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._http.server_port}/v1"

    @property
    def env(self) -> dict[str, str]:
        """The settings that make this server the default model, at $1 and $2 per million."""
        return {
            "CHIMERA_DEFAULT_MODEL": "openai/scripted",
            "CHIMERA_API_BASE": self.url,
            "CHIMERA_PRICES": "openai/scripted=1/2/0.1",
            "OPENAI_API_KEY": "sk-scripted-0000",
        }

    def _answer(self, request: Received, protocol: Any) -> Reply:
        if protocol is None:
            return Reply("not found", status=404)
        try:
            if self.strict:
                protocol.check(request, self.provider)
            if protocol is chat:
                chat.check_pairs(request.body["messages"])
        except Refused as refusal:
            self.refusals.append(str(refusal))
            return Reply(str(refusal), status=400)
        return self._next(request)


class StrictServer(ScriptedServer):
    """Also refuses what the official SDK's types or the provider's published rules forbid.

    It needs the package `openai`, and `anthropic` for Messages.
    """

    strict = True


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    script: ScriptedServer

    def handle(self) -> None:
        with suppress(ConnectionError):  # Clients hang up when they are cancelled.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""

    def do_GET(self) -> None:
        page = self.script.pages.get(self.path)
        self._send(404 if page is None else 200, json.dumps(page or {}))

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, json.loads(raw), len(raw))
        route = self.path.partition("?")[0]
        protocol = next((found for end, found in _PROTOCOLS.items() if route.endswith(end)), None)
        reply = self.script._answer(request, protocol)
        self.script._stopping.wait(reply.delay)
        if reply.status != 200 or not protocol:
            error = {"type": "error", "error": {"message": reply.text}}
            self._send(reply.status, json.dumps(error), reply.headers)
        elif request.body.get("stream") or ":stream" in route:
            events = protocol.events(reply, request, self.script.provider)
            headers = {"Content-Type": "text/event-stream", **reply.headers}
            self._send(200, "".join(map(_framed, events)), headers)
        else:
            self._send(200, json.dumps(protocol.whole(reply, request)))

    def _send(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        body = text.encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in {**usual, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _framed(event: Mapping[str, Any] | str) -> str:
    if isinstance(event, str):
        return f"{event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
