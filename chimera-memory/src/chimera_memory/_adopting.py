"""A chat that turns out to be the owner's own brings its facts and its history."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import blocking
from chimera.contracts import Capability
from chimera_memory import _history
from chimera_memory._database import scope_of
from chimera_memory._facts import SCHEMA, Fact, Facts
from chimera_memory._memory import Memory

if TYPE_CHECKING:
    from chimera.runtime import Runtime


async def adopt(runtime: Runtime, chat: str) -> None:
    """Move the facts and turns of a chat to the owner, if that chat is theirs."""
    earlier = runtime.derive(scope=chat)
    has_facts, has_turns = await blocking.in_thread(lambda: _holdings(earlier))
    if not (has_facts or has_turns):
        return
    from chimera.capabilities import CHAT_STANDING

    # The owner's job may deliver to a group, or to someone else.
    if CHAT_STANDING.name not in runtime.all(Capability):
        return
    if (await CHAT_STANDING.invoke(runtime, {"chat": chat})).data["standing"] != "me":
        return
    if has_facts:
        await blocking.in_thread(lambda: _move(earlier, runtime))
    if has_turns:
        await blocking.in_thread(lambda: _history.History(runtime).take_over(scope_of(earlier)))


def _holdings(chat: Runtime) -> tuple[bool, bool]:
    """Whether the chat has facts of its own, and whether it has turns."""
    facts = SCHEMA.exists(chat) and Facts(chat).all()
    turns = _history.SCHEMA.exists(chat) and _history.History(chat).search("", 1, everywhere=True)
    return bool(facts), bool(turns)


def _move(earlier: Runtime, runtime: Runtime) -> None:
    """A fact that is outdated arrives as pruned, so that `memory restore` can bring it back."""
    chat, owner, stores = Facts(earlier), Facts(runtime), Memory(runtime).stores()
    with owner.database.writing():
        facts = chat.all()
        standing = [fact for fact in facts if not _is_outdated(fact, stores)]
        chat.retire(facts)
        sql = "UPDATE facts SET scope = ? WHERE scope = ?"
        owner.database.query(sql, scope_of(runtime), scope_of(earlier))
        for fact in standing:
            owner.restore(fact.id)


def _is_outdated(fact: Fact, stores: list[Facts]) -> bool:
    """Whether the owner's memory repeats it, or has a later or better word on the matter."""
    return any(
        other.text == fact.text or other.created >= fact.created or not fact.trusted
        for store in stores
        for other in store.related(fact.text, fact.kind, "")
    )
