"""Tells other plugins whose a chat is, and which chat is the owner's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from chimera.capabilities import ChatData
from chimera.contracts import Capability, Outcome
from chimera_server import _sending

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class ChatStanding(Capability):
    name = "chat_standing"
    description = (
        "Say whether a chat is the owner's own (me), admitted or a stranger's, as of now. "
        "Without a chat, find the owner's. data: chat and standing."
    )
    parameters = {
        "type": "object",
        "properties": {"chat": {"type": "string"}},
        "required": [],
        "additionalProperties": False,
    }

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_server._access import Access, Role

        if not (chat := arguments.get("chat")):
            return Outcome(True, data=ChatData(chat=await _owners_chat(runtime), standing="me"))
        platform, _, chat_id = chat.partition(":")
        role = await Access(runtime, platform).standing(chat_id)
        data = ChatData(chat=chat, standing="admitted")
        if role is Role.ME:
            data["standing"] = "me"
        elif role is Role.STRANGER:
            data["standing"] = "stranger"
        return Outcome(True, data=data)


async def _owners_chat(runtime: Runtime) -> str:
    from chimera_server._access import Access

    chats = []
    for platform in _sending.ready(runtime):
        access = Access(runtime, platform)
        chats += await access.own_chats()
        if access.me and _sending.transports(runtime)[platform].writes_to_people:
            chats.append((0.0, f"{platform}:{access.me[0]}"))
    return max(chats)[1] if chats else ""
