"""`/threads` and `/fork`."""

from __future__ import annotations

import time
from contextlib import suppress

from chimera.chat import greeting
from chimera.conversation import Conversation
from chimera.errors import UsageError
from chimera.text import one_line
from chimera.threads import thread_store

_LISTED = 9
_SEARCHED = 200


async def fork(chat: Conversation, argument: str) -> str:
    """Go on in a copy of this thread."""
    original = chat.thread
    await chat.fork()
    return f"Forked into {chat.thread}. The original stays as {original}. Both share the files."


async def pick(chat: Conversation, argument: str) -> str:
    """Pick another thread, or find one by its id or words."""
    if not chat.options.saved:
        raise UsageError("This conversation keeps no threads. Start it with --session ID.")
    found = await _find(chat, argument)
    if not found and argument:
        raise UsageError(f"No other thread matches {one_line(argument, 80)}.")
    if not found:
        return "There is no other thread."
    approver = chat.runtime.approver
    if argument in found.values():
        return await _go_to(chat, argument)
    if not approver.takes_inquiries:
        return "\n".join([*found, "/threads ID opens one."])
    answer = await approver.inquire("Which thread? Pick one, or type words to search.", list(found))
    if not answer:
        return f"Staying in {chat.thread}."
    if answer in found:
        return await _go_to(chat, found[answer])
    return await pick(chat, answer)


async def _go_to(chat: Conversation, thread: str) -> str:
    await chat.switch(thread)
    lines = [greeting(chat)]
    for turn in chat.turns[-1:]:
        lines.append(f"You last asked: {one_line(turn.typed)}")
    return "\n".join(lines)


async def _find(chat: Conversation, wanted: str) -> dict[str, str]:
    """Map a line about each of the newest threads that match to its id."""
    runtime, found = chat.runtime, {}
    others = [
        stored
        async for stored in thread_store(runtime).threads()
        if stored.id != chat.thread and stored.first.get("scope") == runtime.scope
    ]
    named = [stored for stored in others if stored.id == wanted]
    for stored in named or others[:_SEARCHED]:
        with suppress(UsageError):  # One thread from a later release must not hide the others.
            turns = (await Conversation.open(runtime, stored.id)).turns
            said = " ".join([stored.id, *(turn.request for turn in turns)]).lower()
            if turns and all(word in said for word in wanted.lower().split()):
                when = time.strftime("%b %d %H:%M", time.localtime(stored.updated))
                found[f"{stored.id}  {when}  {one_line(turns[0].typed, 40)}"] = stored.id
        if len(found) == _LISTED:
            break
    return found
