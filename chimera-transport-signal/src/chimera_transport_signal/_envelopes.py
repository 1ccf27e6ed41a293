"""Reading signal-cli's envelopes."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from chimera.transports import Attachment, Incoming, Quote, Sender


def incoming(envelope: Mapping[str, Any], own_number: str) -> Incoming | None:
    """Return None for receipts, typing, reactions and what the account itself sent."""
    data, number = envelope.get("dataMessage") or {}, envelope.get("sourceNumber")
    if not (data.get("message") or data.get("attachments")) or number == own_number:
        return None
    person = envelope.get("sourceUuid") or envelope["source"]
    group = (data.get("groupInfo") or {}).get("groupId")
    mentions = sorted(data.get("mentions") or (), key=lambda mention: mention["start"])
    # Each mention stands in the text as one placeholder.
    names = ("" if m.get("number") == own_number else f"@{m.get('name', '')}" for m in mentions)
    text = re.sub("\ufffc", lambda _: next(names, ""), data.get("message") or "")
    addressed = [m.get("number") for m in mentions] + [
        (data.get("quote") or {}).get("authorNumber")
    ]
    return Incoming(
        id=f"{person}:{envelope['timestamp']}",
        chat_id=f"group.{base64.b64encode(group.encode()).decode()}" if group else person,
        sender=Sender(person, envelope.get("sourceName") or "", (number,) if number else ()),
        text=text.strip(),
        attachments=[
            Attachment(
                reference=file["id"],
                name=file.get("filename") or "",
                media_type=file.get("contentType") or "",
                size=file.get("size"),
                voice=_is_voice_note(file),
            )
            for file in data.get("attachments") or ()
        ],
        direct=not group,
        mentioned=own_number in addressed,
        quotes=[_quote(data["quote"], person, own_number)] if data.get("quote") else [],
    )


def _is_voice_note(file: Mapping[str, Any]) -> bool:
    if "isVoiceNote" in file:
        return bool(file["isVoiceNote"])
    # An older signal-cli does not say. A recording that was picked from the disk has a name.
    return (file.get("contentType") or "").startswith("audio/") and not file.get("filename")


def _quote(quoted: Mapping[str, Any], speaker: str, own_number: str) -> Quote:
    """A quote holds only thumbnails of its files, so they are left out."""
    quote = Quote(text=(quoted.get("text") or "").replace("\ufffc", "@someone"))
    if quoted.get("authorNumber") == own_number:
        return replace(quote, by="bot")
    if speaker in (quoted.get("authorUuid"), quoted.get("authorNumber")):
        return replace(quote, by="sender")
    return quote
