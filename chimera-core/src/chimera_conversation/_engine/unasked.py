"""A turn that nobody asked for, such as a reminder."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from chimera.governance import fence
from chimera.models import Message
from chimera.prompts import UNASKED
from chimera_conversation._engine.thread import Thread


async def tell(thread: Thread, text: str, sent: float, sources: Sequence[str]) -> None:
    text = thread.runtime.settings.redact(text)
    when = datetime.fromtimestamp(sent).astimezone().isoformat(timespec="minutes")
    async with thread.held():
        if any(turn.kind == "sent" and turn.time == sent for turn in thread.turns):
            return
        for source in sources:
            thread.ledger.taint(source)
        thread.add("turn", kind="sent", time=sent, request=f"{UNASKED}{when}.)")
        message = Message("assistant", fence(text) if sources else text)
        thread.add("message", message=message.to_dict())
        thread.add("end", stop="done")
