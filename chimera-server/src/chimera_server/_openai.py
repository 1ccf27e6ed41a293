"""The agent and the routers as models, in OpenAI's chat completions protocol."""

from __future__ import annotations

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from chimera import models
from chimera.agent import Agent
from chimera.contracts import Router
from chimera.errors import UsageError
from chimera.events import Event, MessageAdded, ReplyDiscarded, TextDelta
from chimera.governance import Approver, Ledger
from chimera.models import Message, ToolCall, ToolSpec
from chimera.runtime import Runtime, Sink
from chimera.spending import Tally
from chimera_server import _options
from chimera_server._chats import Chats, chat_key, explain, reply_of
from chimera_server._web import Feed, Refusal, json_response, read_json, status_of

ImageUrl = Annotated[str, Field(pattern=r"^(https://|data:image/)")]

_AGENT = "chimera"
_PATIENCE_SECONDS = 10.0
_FINISHES = {"done": "stop", "stop": "stop", "filtered": "content_filter"}
_ERROR_TYPES = {401: "authentication_error", 402: "insufficient_quota", 429: "rate_limit_error"}


class _Image(BaseModel):
    url: ImageUrl


class _Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: _Image | None = None


class _Function(BaseModel):
    name: str
    description: str | None = None
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    arguments: str = "{}"


class _Tool(BaseModel):
    """A tool on offer, or a call to one."""

    id: str = ""
    function: _Function


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    tool_calls: list[_Tool] | None = None
    tool_call_id: str | None = None

    def converted(self) -> Message:
        parts = self.content if isinstance(self.content, list) else []
        text = "\n".join(part.text for part in parts if part.text)
        calls = self.tool_calls or ()
        return Message(
            "system" if self.role == "developer" else self.role,
            self.content if isinstance(self.content, str) else text,
            images=tuple(part.image_url.url for part in parts if part.image_url),
            tool_calls=tuple(ToolCall(c.id, c.function.name, c.function.arguments) for c in calls),
            tool_call_id=self.tool_call_id,
        )


class _Body(BaseModel):
    """Clients send many more fields, which are ignored."""

    model: str
    messages: list[_Message] = Field(min_length=1)
    tools: list[_Tool] | None = None
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = None
    user: str | None = None


@dataclass(frozen=True)
class _Answer:
    message: Message
    finish: str
    total: Tally
    footer: str = ""
    """What the reply adds to the text that the model streamed."""

    @property
    def calls(self) -> list[dict[str, Any]]:
        return [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in self.message.tool_calls
        ]

    @property
    def finish_reason(self) -> str:
        return "tool_calls" if self.calls else _FINISHES.get(self.finish, "length")

    @property
    def usage(self) -> dict[str, Any]:
        total = self.total
        return {
            "prompt_tokens": total.input_tokens,
            "completion_tokens": total.output_tokens,
            "total_tokens": total.input_tokens + total.output_tokens,
            "prompt_tokens_details": {"cached_tokens": total.cached_tokens},
            **({} if total.unpriced_calls else {"cost": total.usd}),
        }


def error_body(status: int, text: str) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    return {"error": {"message": text, "type": kind, "param": None, "code": None}}


class Models:
    def __init__(self, chats: Chats) -> None:
        self._chats = chats
        self._created = int(time.time())

    async def listing(self, request: Request) -> Response:
        return json_response({"object": "list", "data": list(map(self._describe, self._names()))})

    async def one(self, request: Request) -> Response:
        return json_response(self._describe(request.path_params["model"]))

    async def complete(self, request: Request) -> Response:
        chats = self._chats
        body = await read_json(request, _Body, chats.runtime.settings[_options.MAX_BODY])
        self._describe(body.model)
        chat = chat_key("openai", body.user or "")
        if body.user:
            chats.admit(chat)
        else:  # Callers who name no user are not one chat, so no rate applies to them together.
            chats.turns.require_room()
        id = f"chatcmpl-{os.urandom(12).hex()}"
        head = {"id": id, "created": int(time.time()), "model": body.model}
        if body.stream:
            return await self._streamed(body, chat, head)
        task = chats.turns.start(self._run(body, chat, None))
        # Nothing keeps this answer, so work for a client that has left would be money lost.
        gone = asyncio.ensure_future(request.receive())
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        gone.cancel()
        task.cancel()
        await asyncio.wait([task])
        answer = _result(task)
        message: dict[str, Any] = {"role": "assistant", "content": answer.message.content}
        if answer.calls:
            message["tool_calls"] = answer.calls
        choice = {"index": 0, "message": message, "finish_reason": answer.finish_reason}
        whole = {"object": "chat.completion", "choices": [choice], "usage": answer.usage}
        return json_response(head | whole)

    async def _streamed(self, body: _Body, chat: str, head: dict[str, Any]) -> Response:
        with_usage = bool((body.stream_options or {}).get("include_usage"))
        stream = _Stream(self._chats.runtime, head, with_usage)
        task = self._chats.turns.start(self._run(body, chat, stream.show))
        task.add_done_callback(stream.end)
        # A failure before the first word can still have its own status.
        with suppress(TimeoutError):
            await asyncio.wait_for(stream.feed.begun.wait(), _PATIENCE_SECONDS)
        if task.done():
            _result(task)
        return stream.feed.response(cancel=task)

    async def _run(self, body: _Body, chat: str, sink: Sink | None) -> _Answer:
        root = self._chats.runtime
        async with self._chats.view(
            chat,
            sink=sink,
            max_usd=self._chats.options.max_usd,
            approver=Approver(),
            ledger=Ledger(),
            memory=root.memory and bool(body.user),
        ) as runtime:
            given = [each.converted() for each in body.messages]
            messages = [replace(m, content=root.settings.redact(m.content)) for m in given]
            if body.model == _AGENT:
                return await self._act(runtime, body, messages)
            functions = [tool.function for tool in body.tools or ()]
            request = models.Request(
                messages,
                tools=[ToolSpec(f.name, f.description or "", f.parameters) for f in functions],
                max_tokens=body.max_completion_tokens or body.max_tokens,
                temperature=body.temperature,
            )
            reply = await runtime.complete(request, router=body.model, stream=bool(body.stream))
            return _Answer(reply.message, reply.finish, runtime.budget.total)

    async def _act(self, runtime: Runtime, body: _Body, messages: list[Message]) -> _Answer:
        if body.tools:
            raise UsageError(f"The model {_AGENT} runs its own tools. For yours, use fusion.")
        turns = [message for message in messages if message.role != "system"]
        if not turns or turns[-1].role != "user" or not (turns[-1].content or turns[-1].images):
            raise UsageError("The last message must be the user's, and not empty.")
        *history, last = turns
        runtime.ledger.requests += [m.content for m in history if m.role == "user"]
        if any(message.role != "user" for message in history):
            # They may quote a page that an earlier turn read, and no ledger came with them.
            runtime.ledger.taint("earlier replies that the client sent")
        options = self._chats.options
        turn = await Agent(
            runtime,
            model=options.model,
            router=options.router,
            max_steps=options.max_steps,
            role="\n\n".join(m.content for m in messages if m.role == "system"),
            temperature=body.temperature,
            stream=bool(body.stream),
        ).run(last.content, history=history, images=last.images)
        reply, footer = Message("assistant", reply_of(turn)), "\n".join(turn.summary())
        return _Answer(reply, turn.stop, runtime.budget.total, footer)

    def _names(self) -> list[str]:
        return [_AGENT, *self._chats.runtime.all(Router)]

    def _describe(self, name: str) -> dict[str, Any]:
        if name not in (names := self._names()):
            raise Refusal(404, f"There is no model {name[:80]}. There are: {', '.join(names)}.")
        return {"id": name, "object": "model", "created": self._created, "owned_by": "chimera"}


def _result(task: asyncio.Task[_Answer]) -> _Answer:
    if task.cancelled():
        raise Refusal(503, "The gateway stopped before this answer ended.", retry_after=5)
    return task.result()


class _Stream:
    """Turns events into chunks. The protocol cannot take text back, so a void reply is marked."""

    def __init__(self, runtime: Runtime, head: dict[str, Any], with_usage: bool) -> None:
        self.feed = Feed()
        self._runtime, self._with_usage = runtime, with_usage
        self._head = {**head, "object": "chat.completion.chunk"}
        self._begun = False
        self._gap = ""

    def show(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self._text(event.text)
        elif self._begun and isinstance(event, MessageAdded):
            self._gap = "\n\n"
        elif self._begun and isinstance(event, ReplyDiscarded):
            self._gap = "\n\n(That reply broke off. Here is another.)\n\n"

    def end(self, task: asyncio.Task[_Answer]) -> None:
        try:
            answer = _result(task)
        except Exception as error:
            self.feed.put(error_body(status_of(error), explain(self._runtime, error)))
        else:
            if answer.footer:
                self._text(answer.footer)
            for index, call in enumerate(answer.calls):
                self._chunk({"tool_calls": [{"index": index, **call}]})
            self._chunk({}, answer.finish_reason)
            if self._with_usage:
                self.feed.put({**self._head, "choices": [], "usage": answer.usage})
            self.feed.put("[DONE]")
        self.feed.end()

    def _text(self, text: str) -> None:
        self._chunk({"content": self._gap + text})
        self._gap = ""

    def _chunk(self, delta: dict[str, Any], finish: str | None = None) -> None:
        if not self._begun:
            self._begun, delta = True, {"role": "assistant", **delta}
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        self.feed.put({**self._head, "choices": [choice]})
