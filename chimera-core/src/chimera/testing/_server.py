"""An OpenAI-compatible server on loopback."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from chimera.testing._script import Reply, Script, pieces


@dataclass(frozen=True)
class Received:
    """One request as it arrived. Header names are in lower case."""

    path: str
    headers: Mapping[str, str]
    body: Mapping[str, Any]
    size: int

    @property
    def text(self) -> str:
        """The text of every message."""
        return "\n".join(str(m.get("content") or "") for m in self.body.get("messages", ()))


class ScriptedServer(Script[Received]):
    """Serves a script at `url` inside a `with` block.

    Like the real ones, it rejects a conversation whose tool calls and results do not pair up.
    """

    pages: Mapping[str, Any] = {}
    """JSON bodies for GET requests, by path."""

    def __enter__(self) -> Self:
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
        if not self.path.endswith("/chat/completions"):
            reply = Reply("not found", status=404)
        elif not _paired(request.body["messages"]):
            reply = Reply("every tool call needs exactly one result, right after it", status=400)
        else:
            reply = self.script._next(request)
        self.script._stopping.wait(reply.delay)
        head: dict[str, Any] = {
            "id": "chatcmpl-scripted",
            "created": 0,
            "model": request.body.get("model"),
        }
        if reply.status != 200:
            self._send(reply.status, json.dumps({"error": {"message": reply.text}}), reply.headers)
        elif not request.body.get("stream"):
            self._send(200, json.dumps({**head, "object": "chat.completion", **_whole(reply)}))
        else:
            head["object"] = "chat.completion.chunk"
            lines = (
                chunk if isinstance(chunk, str) else f"data: {json.dumps({**head, **chunk})}"
                for chunk in (_chunks(reply) if reply.chunks is None else reply.chunks)
            )
            kind = {"Content-Type": "text/event-stream"}
            self._send(200, "".join(f"{line}\n\n" for line in lines), kind)

    def _send(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        body = text.encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in {**usual, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _paired(messages: list[dict[str, Any]]) -> bool:
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return False
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return False
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
    return not waiting


def _ending(reply: Reply) -> dict[str, Any]:
    finish = "tool_calls" if reply.calls and reply.finish == "stop" else reply.finish
    tokens: list[dict[str, Any]] = []
    for candidates in reply.logprobs:
        top = [{"token": t, "logprob": p, "bytes": None} for t, p in candidates.items()]
        tokens.append({**top[0], "top_logprobs": top})
    return {
        "index": 0,
        "finish_reason": finish,
        "logprobs": {"content": tokens} if tokens else None,
    }


def _usage(reply: Reply) -> dict[str, Any] | None:
    if not (usage := reply.usage):
        return None
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        **({} if usage.usd is None else {"cost": usage.usd}),
    }


def _whole(reply: Reply) -> dict[str, Any]:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None}
    return {"choices": [{**_ending(reply), "message": message}], "usage": _usage(reply)}


def _chunks(reply: Reply) -> Iterator[Mapping[str, Any] | str]:
    deltas: list[dict[str, Any]] = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": piece} for piece in pieces(reply.reasoning)]
    deltas += [{"content": piece} for piece in pieces(reply.text)]
    for index, call in enumerate(reply.calls):
        opening = {"id": call.id, "type": "function", "function": {"name": call.name}}
        parts: list[dict[str, Any]] = [opening]
        parts += [{"function": {"arguments": piece}} for piece in pieces(call.arguments)]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
    for delta in deltas:
        yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {"choices": [{**_ending(reply), "delta": {}}]}
    if reply.usage:
        yield {"choices": [], "usage": _usage(reply)}
    yield "data: [DONE]"
