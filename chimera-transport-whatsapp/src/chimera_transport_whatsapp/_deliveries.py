"""Reading the Cloud API's webhook."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from chimera.transports import Attachment, Incoming, Quote, Sender

_ADVICE = {
    131030: "A test number writes only to the recipients listed under API Setup.",
    131047: "WhatsApp takes a message only within 24 hours of the person's last one.",
}
_REMEMBERED = 2000


class Recent:
    """The latest messages of all chats, since a reply names only the id of what it quotes."""

    def __init__(self) -> None:
        self._quotes: dict[str, Quote] = {}

    def add(self, id: str, quote: Quote) -> None:
        self._quotes[id] = replace(quote, forwarded=False)
        if len(self._quotes) > _REMEMBERED:
            del self._quotes[next(iter(self._quotes))]

    def get(self, id: str) -> Quote:
        return self._quotes.get(id, Quote())


@dataclass
class Delivery:
    messages: list[tuple[Incoming, str | None]] = field(default_factory=list)
    """Each with the value of the button that it presses, if it does."""
    failures: list[str] = field(default_factory=list)


def read(body: bytes, number_id: str, recent: Recent) -> Delivery:
    """Keep what concerns one number: an app's webhook gets the messages of all its numbers."""
    delivery = Delivery()
    changes = (change for entry in json.loads(body)["entry"] for change in entry.get("changes", ()))
    for value in (change["value"] for change in changes if change.get("field") == "messages"):
        if value["metadata"]["phone_number_id"] != number_id:
            continue
        for message in value.get("messages", ()):
            incoming = _incoming(message, value)
            said = incoming.text or incoming.attachments
            press = message.get("interactive", {}).get("button_reply", {}).get("id")
            if (said or press) and "group_id" not in message:
                incoming = _with_context(incoming, message.get("context", {}), recent)
                delivery.messages.append((incoming, press))
        for status in value.get("statuses", ()):
            to = status.get("recipient_id") or status.get("recipient_user_id")
            for error in status.get("errors", ()):
                delivery.failures.append(f"a message to {to} did not arrive: {explain(error)}")
    return delivery


def explain(error: Mapping[str, Any]) -> str:
    said = error.get("error_data", {}).get("details") or error.get("message") or error.get("title")
    return f"{_ADVICE.get(error.get('code', 0), said)} (error {error.get('code')})"


def _with_context(incoming: Incoming, context: Mapping[str, Any], recent: Recent) -> Incoming:
    content = Quote(text=incoming.text, attachments=incoming.attachments)
    if context.get("forwarded") or context.get("frequently_forwarded"):
        recent.add(incoming.id, content)
        return replace(incoming, text="", attachments=(), quotes=[replace(content, forwarded=True)])
    recent.add(incoming.id, replace(content, by="sender"))
    if "id" in context:
        return replace(incoming, quotes=[recent.get(context["id"])])
    return incoming


def _incoming(message: Mapping[str, Any], value: Mapping[str, Any]) -> Incoming:
    # Someone who has a username may come without a phone number.
    phone, user = message.get("from", ""), message.get("from_user_id", "")
    names = (
        contact.get("profile", {}).get("name", "")
        for contact in value.get("contacts", ())
        if {contact.get("wa_id"), contact.get("user_id")} & {phone, user}
    )
    kind, text, files = message["type"], "", []
    if kind == "text":
        text = message["text"]["body"]
    elif kind in ("image", "document", "audio", "video"):
        file = message[kind]
        text, media_type = file.get("caption", ""), file.get("mime_type", "").partition(";")[0]
        files = [
            Attachment(
                reference=file["id"],
                name=file.get("filename", ""),
                media_type=media_type,
                voice=bool(file.get("voice")),
            )
        ]
    return Incoming(
        id=message["id"],
        chat_id=phone or message["from_user_id"],
        sender=Sender(user or phone, next(names, ""), (phone, f"+{phone}") if phone else ()),
        text=text,
        attachments=files,
    )
