"""Reading signal-cli's envelopes."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from typing import Any

from chimera.transports import Attachment, Incoming, Sender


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
            )
            for file in data.get("attachments") or ()
        ],
        direct=not group,
        mentioned=own_number in addressed,
    )
