"""The protocol's methods. A session is a thread, in the folder that the editor names."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent

from chimera.conversation import Conversation, Options
from chimera.errors import ChimeraError, UsageError
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.text import one_line
from chimera.threads import thread_store
from chimera_acp._messages import MAX_BYTES, Messages
from chimera_acp._session import Session

_PAGE = 50
_INVALID, _FAILED, _NOT_FOUND = -32602, -32603, -32002


async def serve(runtime: Runtime, options: Options) -> None:
    """Answer the editor until it closes standard input."""
    source, writer = await acp.stdio_streams(MAX_BYTES)
    reader = Messages(source)
    agent = EditorAgent(runtime, options)
    try:
        with redirect_stdout(sys.stderr):  # A plugin's stray print would break the protocol.
            await acp.run_agent(cast(acp.Agent, agent), writer, reader, observers=[agent.observe])
    finally:
        await agent.close()
    if reader.met_too_long_a_line:
        raise UsageError(f"The editor sent a message of over {MAX_BYTES:,} bytes.")


class EditorAgent:
    """The SDK calls these methods by name, and answers "method not found" for the others."""

    def __init__(self, runtime: Runtime, options: Options) -> None:
        self._runtime = runtime
        self._options = options
        self._sessions: dict[str, Session] = {}
        self._has_forms = False

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    def observe(self, event: StreamEvent) -> None:
        """An editor drops updates for a session that it has not heard of, so they wait for that."""
        result = event.message.get("result")
        if event.direction is StreamDirection.OUTGOING and isinstance(result, dict):
            session = self._sessions.get(result.get("sessionId", ""))
            if session:
                session.outbox.start()

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        elicitation = client_capabilities and client_capabilities.elicitation
        self._has_forms = bool(elicitation and elicitation.form)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(
                name="chimera", title="Chimera", version=version("chimera-acp").partition("!")[2]
            ),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
            auth_methods=[],
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        session = await self._open(cwd, None, mcp_servers or ())
        return schema.NewSessionResponse(session_id=session.id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        await self.close_session(session_id)
        session = await self._open(cwd, session_id, mcp_servers or ())
        session.outbox.start()
        await session.outbox.flush()
        return schema.LoadSessionResponse()

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise acp.RequestError(_INVALID, "That cursor did not come from this agent.")
        start, found = int(cursor or 0), []
        with self._explained():
            async with self._runtime_in(cwd or str(self._runtime.workspace)) as runtime:
                threads = thread_store(runtime).threads()
                own = [stored async for stored in threads if stored.first.get("scope") is None]
                for stored in own[start : start + _PAGE]:
                    with suppress(UsageError):  # One from a later release must not hide the rest.
                        found.append(await _described(runtime, stored.id, stored.updated))
        more = str(start + _PAGE) if len(own) > start + _PAGE else None
        return schema.ListSessionsResponse(sessions=found, next_cursor=more)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if session_id not in self._sessions:
            raise acp.RequestError(_NOT_FOUND, f"No session {one_line(session_id)} is open.")
        session = self._sessions[session_id]
        with self._explained(session.conversation.runtime.settings):
            return schema.PromptResponse(stop_reason=await session.prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if session := self._sessions.pop(session_id, None):
            await session.close()
        return schema.CloseSessionResponse()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._sessions)))

    async def _open(self, cwd: str, thread: str | None, servers: Sequence[Any]) -> Session:
        with self._explained():
            session = Session(self._client, self._runtime_in(cwd), has_forms=self._has_forms)
            try:
                await session.open(thread, self._options, like=self._runtime)
                if thread is not None and not session.conversation.turns:
                    raise acp.RequestError(_NOT_FOUND, f"There is no thread {thread} in {cwd}.")
                await session.mount(servers)
            except BaseException:
                await session.close()
                raise
        self._sessions[session.id] = session
        return session

    def _runtime_in(self, cwd: str) -> Runtime:
        """Give a folder the `.env` and the home that `chimera chat` would find there."""
        folder = Path(cwd)
        if not (folder.is_absolute() and os.path.isdir(folder)):
            raise UsageError(f"{one_line(cwd)} is not the absolute path of a folder.")
        return Runtime(Settings(self._runtime.settings.environ, folder), workspace=folder)

    @contextmanager
    def _explained(self, settings: Settings | None = None) -> Iterator[None]:
        """Put an error's own words where an editor shows them."""
        try:
            yield
        except ChimeraError as error:
            code = _INVALID if isinstance(error, UsageError) else _FAILED
            message = (settings or self._runtime.settings).redact(str(error))
            raise acp.RequestError(code, message) from None


async def _described(runtime: Runtime, thread: str, updated: float) -> schema.SessionInfo:
    turns = (await Conversation.open(runtime, thread)).turns
    return schema.SessionInfo(
        session_id=thread,
        cwd=str(runtime.workspace),
        title=one_line(turns[0].typed, 80) if turns else None,
        updated_at=datetime.fromtimestamp(updated, UTC).isoformat(timespec="seconds"),
    )
