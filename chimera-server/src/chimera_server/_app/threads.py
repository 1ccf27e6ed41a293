"""The routes of the Code screen. Each names its thread in the query, as an id may hold a slash."""

from __future__ import annotations

import re
from functools import partial
from typing import Literal

from pydantic import Field
from starlette.requests import Request

from chimera import chat
from chimera_server._app import live, processes
from chimera_server._app.routing import Body, Routes
from chimera_server._app.session import Session
from chimera_server._app.sessions import Sessions
from chimera_server._web import Refusal, read_body

_MOST_LISTED = 100
_MAX_FILE_BYTES = 20_000_000


class _Message(Body):
    text: str = Field(max_length=1_000_000)
    verify: str | None = Field(None, max_length=10_000)
    router: Literal["", "fusion", "fusion-full", "cascade"] = ""


class _Answer(Body):
    question: str
    answer: Literal["no", "once", "thread", "project"]


class _Words(Body):
    text: str = Field(max_length=1_000_000)


class _Reply(_Words):
    question: str


class _Place(Body):
    place: int = Field(ge=0)


class _Threads:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions

    async def search(self, request: Request) -> object:
        wanted, found = request.query_params.get("query", "").casefold(), []
        async for thread in self._sessions.listing():
            if wanted in f"{thread['title']}\n{thread['id']}".casefold():
                found.append(thread)
            if len(found) > _MOST_LISTED:
                break
        return {"threads": found[:_MOST_LISTED], "more": len(found) > _MOST_LISTED}

    async def create(self, request: Request) -> object:
        conversation = (await self._sessions.get(None)).conversation
        await chat.warm_up(conversation)
        return {"thread": conversation.thread}

    async def delete(self, request: Request) -> object:
        await self._sessions.delete((await self._session(request)).conversation.thread)
        return {}

    async def events(self, request: Request) -> object:
        session = await self._session(request)
        await session.catch_up()
        return live.stream(self._sessions, session)

    async def commands(self, request: Request) -> object:
        offered = (await self._session(request)).conversation.commands().items()
        own = [command for name, command in offered if name == command.name]
        return {"commands": [{"name": c.name, "usage": c.usage, "help": c.help} for c in own]}

    async def send(self, request: Request) -> object:
        message = await _Message.of(request)
        session = await self._session(request)
        await session.send(message.text, verify=message.verify, router=message.router or None)
        return {}

    async def stop(self, request: Request) -> object:
        return {"unheard": await (await self._session(request)).stop()}

    async def steer(self, request: Request) -> object:
        words = await _Words.of(request)
        return {"steered": await (await self._session(request)).steer(words.text)}

    async def answer(self, request: Request) -> object:
        given = await _Answer.of(request)
        questions = (await self._session(request)).questions
        questions.answer(given.question, given.answer, in_words=False)
        return {}

    async def reply(self, request: Request) -> object:
        given = await _Reply.of(request)
        (await self._session(request)).questions.answer(given.question, given.text, in_words=True)
        return {}

    async def attach(self, request: Request) -> object:
        content = await read_body(request, _MAX_FILE_BYTES)
        name = re.sub(r"[^\w .()-]+", "_", request.query_params.get("name", ""))[-60:].strip(". ")
        await (await self._session(request)).attach(name or "document", content)
        return {}

    async def detach(self, request: Request) -> object:
        place = (await _Place.of(request)).place
        (await self._session(request)).detach(place)
        return {}

    async def _session(self, request: Request) -> Session:
        if self._sessions.closed:
            raise Refusal(503, "The app is stopping.")
        return await self._sessions.get(request.query_params.get("thread", ""))


def routes(sessions: Sessions) -> Routes:
    threads = _Threads(sessions)
    return {
        "GET /api/threads": threads.search,
        "POST /api/threads": threads.create,
        "GET /api/thread/events": threads.events,
        "GET /api/thread/commands": threads.commands,
        "POST /api/thread/send": threads.send,
        "POST /api/thread/stop": threads.stop,
        "POST /api/thread/answer": threads.answer,
        "POST /api/thread/reply": threads.reply,
        "POST /api/thread/steer": threads.steer,
        "POST /api/thread/attach": threads.attach,
        "POST /api/thread/detach": threads.detach,
        "POST /api/thread/delete": threads.delete,
        "POST /api/processes/stop": partial(processes.stop, sessions.runtime),
    }
