"""What Chimera sends to a chat by itself becomes part of that chat's thread.

The thread may be in a turn, and two turns that wrote to each other's chats would wait for ever.
So a message is stored first, and whoever next has the thread moves it there.
"""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from chimera.conversation import Conversation
from chimera.errors import ChimeraError
from chimera.governance import Ledger
from chimera_server._store import Store

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_JOIN_SECONDS = 0.5
_DELETE = "DELETE FROM chimera_sent WHERE chat = ? AND sent = ?"


async def thread_of(store: Store, chat: str) -> str:
    """Return the id of a chat's present thread."""
    rows = await store.look_up("SELECT thread FROM chimera_chats WHERE chat = ?", chat)
    return rows[0][0] if rows else chat


@asynccontextmanager
async def recorded(runtime: Runtime, chat: str, text: str) -> AsyncIterator[None]:
    """Put what the block sends into the chat's thread, unless the block fails."""
    store, sent = Store.of(runtime), time.time()
    thread = await thread_of(store, chat)
    if runtime.thread == thread:  # The call that sends it is in the thread already.
        yield
        return
    sources = list(runtime.ledger.sources)
    if runtime.scope not in (None, chat):
        sources.append("a message from another chat")
    content = json.dumps({"text": text, "sources": sources})
    sql = "INSERT INTO chimera_sent VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    await store.query(sql, chat, sent, content)
    try:
        yield
    except BaseException:
        await store.query(_DELETE, chat, sent)
        raise
    view = runtime.derive(quiet=True, scope=chat, chat=chat, ledger=Ledger())
    with suppress(TimeoutError, ChimeraError):  # Then the chat's next turn moves it.
        async with asyncio.timeout(_JOIN_SECONDS):
            await join(store, chat, await Conversation.open(view, thread))


async def join(store: Store, chat: str, conversation: Conversation) -> None:
    """Move the stored messages of a chat into its thread."""
    sql = "SELECT sent, content FROM chimera_sent WHERE chat = ? ORDER BY sent"
    for sent, content in await store.look_up(sql, chat):
        message = json.loads(content)
        await conversation.tell(message["text"], sent=sent, sources=message["sources"])
        await store.query(_DELETE, chat, sent)
